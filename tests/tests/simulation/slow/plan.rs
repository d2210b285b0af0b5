//! What a seed decides for a slow run.

use std::time::Duration;

use sansmux::testing::{Faults, Pipe, Sim};
use sansmux_tests::defaults::ACCEPT_TIMEOUT;
use sansmux_tests::harness::{KIB, MIB, SECOND};

use crate::setup::{Dice, Wire};

/// Just under the 5 minutes that a peer may pause.
const LONGEST_PAUSE: Duration = Duration::from_secs(299);

#[derive(Debug)]
pub struct Plan {
    pub wire: Wire,
    /// The end that accepts the streams is the one that sends.
    pub is_download: bool,
    /// The length of each stream's message.
    pub messages: Vec<usize>,
    /// The length of a field in each request.
    pub head_len: usize,
    pub send_buffer: usize,
    pub capacity: usize,
    /// The sender flushes a stream's head before it writes.
    pub flushes_first: bool,
    /// The sender drops a stream as soon as it has finished it.
    pub drops: bool,
    /// Before the first accept, and after each.
    pub accept_pauses: [Duration; 2],
    pub reader: Reader,
    /// As Go peers do.
    pub reset_loses_unread: bool,
    /// How long the reader keeps its own half open after the message.
    pub finish_pause: Duration,
    pub ending: Ending,
}

#[derive(Clone, Copy, Debug)]
pub enum Reader {
    Prompt,
    /// It takes this many bytes, then pauses.
    Steady(usize, Duration),
    /// It pauses once, after this many bytes.
    Paused(usize, Duration),
}

/// What the sender does with its connection once it has handed everything over.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    CloseAfterTheReader,
    ClosePatiently,
    CloseWithin(Duration),
    Drop,
}

impl Plan {
    pub fn new(sim: &Sim) -> Self {
        let (count, least, most) = match sim.random(200) {
            0 => (20, 200 * KIB, 60 * KIB),
            1..8 => (sim.size(600), 0, 40),
            8..40 => (sim.size(2), 200 * KIB, 300 * KIB),
            40..70 => (sim.size(60), 0, 300),
            _ => (sim.size(3), 0, 120 * KIB),
        };
        let wire = sim.pick(&[Wire::Yamux, Wire::Http2]);
        let is_download = sim.one_in(2);
        let pause = || sim.pick(&[LONGEST_PAUSE, sim.millis(299_000)]);
        let seconds = |choices: &[u32]| sim.pick(choices) * SECOND;
        Self {
            wire,
            is_download,
            messages: (0..count).map(|_| least + sim.size(most)).collect(),
            head_len: if count < 100 && sim.one_in(4) {
                8000
            } else {
                1
            },
            send_buffer: sim.pick(&[8 * KIB, 128 * KIB, MIB, 4 * MIB]),
            capacity: sim.pick(&[8 * KIB, 64 * KIB, MIB]),
            flushes_first: sim.one_in(2),
            // Dropping the response would cancel an HTTP/2 upload.
            drops: !sim.one_in(4) && (wire == Wire::Yamux || is_download),
            accept_pauses: [
                seconds(&[0, 0, 0, 0, 3, 12, 29, 45]),
                seconds(&[0, 0, 1, 1, 20]),
            ],
            reader: match sim.random(4) {
                0 => Reader::Steady(most / 8 + sim.size(most / 4), pause()),
                1 => Reader::Paused(sim.size(least + most) - 1, pause()),
                _ => Reader::Prompt,
            },
            reset_loses_unread: wire == Wire::Yamux && sim.one_in(2),
            finish_pause: seconds(&[0, 0, 0, 15]),
            ending: match sim.random(6) {
                0 | 1 => Ending::CloseAfterTheReader,
                2 => Ending::CloseWithin(sim.millis(60_000)),
                3 => Ending::Drop,
                _ => Ending::ClosePatiently,
            },
        }
    }

    pub fn faults(&self) -> Faults {
        Faults::default()
            .send_buffer(self.send_buffer)
            .capacity(self.capacity)
    }

    pub fn hurries_close(&self) -> bool {
        matches!(self.ending, Ending::CloseWithin(_) | Ending::Drop)
    }

    pub fn stops_accepting(&self) -> bool {
        self.accept_pauses[0] >= ACCEPT_TIMEOUT
    }

    pub fn excuses_deadlines(&self) -> bool {
        self.hurries_close() || self.stops_accepting()
    }
}

/// Gives one direction a rate and a delay, and now and then others.
pub async fn vary(sim: Sim, pipe: Pipe) {
    for _ in 0..sim.size(4) {
        pipe.set_bandwidth(sim.pick(&[4_000, 8_000, 16_000, 125_000, 12_500_000]));
        pipe.set_delay(Duration::from_millis(sim.pick(&[0, 5, 300])));
        sim.sleep(sim.millis(100_000)).await;
    }
}
