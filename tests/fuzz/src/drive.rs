//! The transport side of a machine.

use std::iter;

use sansmux::bytes::{Buf, Bytes};
use sansmux::{Action, Machine, Time};

/// More rounds than any input of a fuzzer's size can ask for.
pub const ENDLESS: usize = 100_000;

/// Carries out actions until there is none, and gives what was written.
pub fn drain(machine: &mut impl Machine, now: Time) -> Vec<u8> {
    let mut output = Vec::new();
    for _ in 0..ENDLESS {
        let Some(action) = machine.poll_action(now) else {
            return output;
        };
        carry_out(machine, now, action, usize::MAX, &mut output);
    }
    panic!("the actions never end");
}

/// Does what `action` asks, writing at most `most` bytes.
pub fn carry_out(
    machine: &mut impl Machine,
    now: Time,
    action: Action,
    most: usize,
    output: &mut Vec<u8>,
) {
    match action {
        Action::NeedWrite(mut batch) => {
            assert!(batch.has_remaining(), "a batch is empty");
            output.extend_from_slice(&batch.copy_to_bytes(most.min(batch.remaining())));
            machine.write_done(now, batch);
        }
        Action::NeedFlush => machine.flush_done(now),
        Action::NeedShutdown => machine.shutdown_done(now),
    }
}

/// Hands over `bytes` in pieces whose lengths come from `cuts` in turn, or whole if there are none.
pub fn feed(machine: &mut impl Machine, now: Time, bytes: &[u8], cuts: &[u8]) {
    let mut rest = Bytes::copy_from_slice(bytes);
    let lengths = cuts.iter().map(|cut| 1 + usize::from(*cut).pow(2) / 16);
    // Only the start of a long input is cut, which keeps a run short.
    let lengths = lengths.cycle().take(256).chain(iter::once(usize::MAX));
    for (index, len) in lengths.enumerate() {
        let piece = rest.split_to(len.min(rest.len()));
        if index % 2 == 0 {
            machine.receive(now, &piece);
        } else {
            machine.receive_shared(now, piece, bytes.len());
        }
        if rest.is_empty() {
            return;
        }
    }
}

/// Lets each deadline come, with a silent peer, until the machine has its outcome.
pub fn run_out(machine: &mut impl Machine, mut now: Time) {
    for _ in 0..ENDLESS {
        drain(machine, now);
        if machine.outcome().is_some() {
            return;
        }
        now = now.max(machine.deadline().expect("the machine waits for ever"));
        machine.tick(now);
    }
    panic!("the deadlines never end");
}
