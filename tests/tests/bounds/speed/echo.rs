//! Small flushed messages that go back and forth on many streams, with a task for each.

use std::cell::Cell;
use std::rc::Rc;

use bytes::Bytes;
use futures::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use sansmux::Stream;
use sansmux_tests::handle_wire::HandleWire;

use super::rig::{Counts, Rig};

pub static MESSAGE: [u8; 64] = [b'm'; 64];

#[derive(Clone, Copy)]
pub enum Calls {
    ReadAndWrite,
    SendAndRecv,
}

/// What the client and the server have spent on some repetitions, past the warm-up.
pub struct Steady {
    repetitions: usize,
    before: [Counts; 2],
    after: [Counts; 2],
}

impl Steady {
    /// Lets the tasks count `done` up by `repetitions`, after a quarter as many to warm up.
    pub fn measure<W: HandleWire>(
        rig: &mut Rig<W>,
        done: &Cell<usize>,
        repetitions: usize,
    ) -> Self {
        rig.run_until(|| done.get() >= repetitions / 4);
        let (start, before) = (done.get(), rig.counts());
        rig.run_until(|| done.get() >= start + repetitions);
        Self {
            repetitions: done.get() - start,
            before,
            after: rig.counts(),
        }
    }

    /// The client's and the server's mean for one repetition.
    pub fn mean(&self, count: fn(Counts) -> u64) -> [f64; 2] {
        [0, 1].map(|end| {
            (count(self.after[end]) - count(self.before[end])) as f64 / self.repetitions as f64
        })
    }
}

/// A repetition is one round trip on one stream.
pub fn round_trips<W: HandleWire>(mut rig: Rig<W>, streams: usize, calls: Calls) -> Steady {
    let done = Rc::new(Cell::new(0));
    for (mut near, mut far) in rig.streams(streams) {
        let done = Rc::clone(&done);
        rig.client.tasks.spawn(async move {
            loop {
                calls.say(&mut near).await;
                calls.hear(&mut near).await;
                done.set(done.get() + 1);
            }
        });
        rig.server.tasks.spawn(async move {
            loop {
                calls.hear(&mut far).await;
                calls.say(&mut far).await;
            }
        });
    }
    Steady::measure(&mut rig, &done, 20_000)
}

impl Calls {
    async fn say(self, stream: &mut Stream) {
        match self {
            Self::ReadAndWrite => stream.write_all(&MESSAGE).await.unwrap(),
            Self::SendAndRecv => stream.send(Bytes::from_static(&MESSAGE)).await.unwrap(),
        }
        stream.flush().await.unwrap();
    }

    async fn hear(self, stream: &mut Stream) {
        match self {
            Self::ReadAndWrite => read_message(stream).await,
            Self::SendAndRecv => {
                let mut rest = &MESSAGE[..];
                while !rest.is_empty() {
                    let piece = stream.recv().await.unwrap().unwrap();
                    rest = rest.strip_prefix(&piece[..]).unwrap();
                }
            }
        }
    }
}

pub async fn read_message(from: &mut (impl AsyncRead + Unpin)) {
    let mut message = [0; MESSAGE.len()];
    from.read_exact(&mut message).await.unwrap();
    assert_eq!(message, MESSAGE);
}
