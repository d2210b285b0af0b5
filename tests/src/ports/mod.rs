//! Ports to three styles of I/O, on the public API alone. `docs/porting.md` is their guide.

pub mod blocking;
pub mod completion;
pub mod local;

use std::io;

use sansmux::bytes::Buf;
use sansmux::{Batch, Machine, Time};

/// Tells a machine how one write of its batch went.
fn report_write(
    machine: &mut impl Machine,
    now: Time,
    mut batch: Batch,
    result: io::Result<usize>,
) {
    match result {
        Ok(0) => machine.write_failed(io::Error::from(io::ErrorKind::WriteZero).into()),
        Ok(count) => {
            batch.advance(count);
            machine.write_done(now, batch);
        }
        // The machine offers the same bytes again.
        Err(error) if error.kind() == io::ErrorKind::Interrupted => machine.write_done(now, batch),
        Err(error) => machine.write_failed(error.into()),
    }
}

/// Tells a machine how the shutdown went.
fn report_shutdown(machine: &mut impl Machine, now: Time, result: io::Result<()>) {
    match result {
        Ok(()) => machine.shutdown_done(now),
        Err(error) => machine.write_failed(error.into()),
    }
}

/// Acts on the machine's deadline if it has come.
fn tick_if_due(machine: &mut impl Machine, now: Time) {
    if machine.deadline().is_some_and(|deadline| deadline <= now) {
        machine.tick(now);
    }
}
