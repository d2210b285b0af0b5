//! The valid conversation that an input starts with, so that even a short one reaches deep states.

use arbitrary::Arbitrary;
use fastrand::Rng;

use crate::application::{Call, Size, StreamCall};
use crate::subject::{ACCEPT, FINISH_WITH_TRAILERS, INFORMATIONAL, OPEN, RESPONSE};

/// Picks one conversation between two of our machines, and where it breaks off.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub struct Opening {
    seed: u16,
    len: u8,
}

/// One end's call, after which both ends exchange what they have.
pub struct Turn {
    pub is_client: bool,
    pub call: Call,
}

impl Opening {
    pub fn rng(self) -> Rng {
        Rng::with_seed(self.seed.into())
    }

    /// How many parts of the conversation are kept, below `bound`.
    pub fn len_below(self, bound: usize) -> usize {
        usize::from(self.len) % bound
    }

    /// Requests and their answers, with the streams interleaved at random.
    pub fn turns(self) -> Vec<Turn> {
        let mut rng = self.rng();
        let mut streams: Vec<_> = (0..3).map(|it| exchange(it, &mut rng)).collect();
        // The streams start in order, so that their numbers mean the same at both ends.
        let mut turns: Vec<_> = streams.iter_mut().flat_map(|it| it.drain(..2)).collect();
        while !streams.is_empty() {
            let index = rng.usize(..streams.len());
            turns.push(streams[index].remove(0));
            if rng.u8(..8) == 0 {
                let calls = [Call::Ping, Call::MaxPeerStreams(1), Call::Close(30)];
                let (is_client, call) = (rng.bool(), calls[rng.usize(..calls.len())]);
                turns.push(Turn { is_client, call });
            }
            streams.retain(|rest| !rest.is_empty());
        }
        turns.truncate(self.len_below(turns.len() + 1));
        turns
    }
}

fn exchange(stream: u8, rng: &mut Rng) -> Vec<Turn> {
    let turn = |is_client, call| Turn { is_client, call };
    let mut turns = vec![
        turn(true, Call::Start(OPEN)),
        turn(false, Call::Start(ACCEPT)),
    ];
    let mut call = |is_client, call| turns.push(turn(is_client, Call::Stream(stream, call)));
    if rng.bool() {
        call(false, StreamCall::Head(INFORMATIONAL));
    }
    call(false, StreamCall::Head(RESPONSE));
    for _ in 0..rng.u8(..4) {
        let (is_client, size) = (rng.bool(), Size(rng.u8(..245)));
        call(is_client, StreamCall::Send(size));
        call(!is_client, StreamCall::Read(size));
    }
    let is_client_first = rng.bool();
    for is_client in [is_client_first, !is_client_first] {
        let end = match rng.u8(..8) {
            0 => StreamCall::Reset(None),
            1 => StreamCall::Head(FINISH_WITH_TRAILERS),
            _ => StreamCall::Finish,
        };
        call(is_client, end);
        if rng.bool() {
            call(is_client, StreamCall::ReleaseSend);
            call(is_client, StreamCall::ReleaseRecv);
        }
    }
    turns
}

/// Bytes to write over a message, each with its place.
#[derive(Arbitrary, Debug)]
pub struct Damage(Vec<(u8, u8)>);

impl Damage {
    pub fn apply(&self, mut message: Vec<u8>) -> Vec<u8> {
        for (place, byte) in &self.0 {
            if let Some(place) = usize::from(*place).checked_rem(message.len()) {
                message[place] = *byte;
            }
        }
        message
    }
}
