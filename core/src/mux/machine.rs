//! The calls of [`Machine`](crate::Machine) that take more than the engine.

use bytes::Bytes;

use super::{Input, Wire};
use crate::batch::Batch;
use crate::engine::{Block, Start};
use crate::machine::Action;
use crate::time::{Time, earliest};

#[inline]
pub(crate) fn poll_action(wire: &mut impl Wire, now: Time) -> Option<Action> {
    advance(wire, now);
    settle(wire);
    let mut batch = match wire.mux().engine.start_action() {
        Start::Fill(batch) => batch,
        Start::Answer(answer) => return answer,
    };
    if wire.engine().is_out_of_frames() {
        debug_assert!(makes_no_frame(wire, now, &mut batch));
        return wire.mux().engine.finish_action(batch);
    }
    if wire.engine().makes_frames() {
        wire.write_frames(&mut batch);
    }
    let has_frames = batch.len() > 0;
    let action = wire.mux().engine.finish_action(batch);
    // Making frames can start timers, which the driver is about to ask for.
    advance(wire, now);
    if has_frames || wire.engine().is_closed() {
        settle(wire);
    }
    action
}

fn makes_no_frame(wire: &mut impl Wire, now: Time, batch: &mut Batch) -> bool {
    wire.write_frames(batch);
    advance(wire, now);
    batch.len() == 0
}

/// `shared` is set if slices of `bytes` may be kept, with the size of the allocation behind them. Gives how many
/// bytes are left when `work` is spent.
pub(crate) fn receive(
    wire: &mut impl Wire,
    now: Time,
    bytes: &[u8],
    shared: Option<(&Bytes, usize)>,
    work: &mut usize,
) -> usize {
    advance(wire, now);
    if bytes.is_empty() {
        return 0;
    }
    let Some(number) = wire.mux().engine.note_input(bytes.len()) else {
        return 0;
    };
    let block = shared.map(|(bytes, backing)| Block {
        bytes,
        backing: backing.max(bytes.len()),
        number,
    });
    let mut input = Input {
        rest: bytes,
        block,
        work_left: *work,
    };
    if let Err(error) = wire.read_frames(&mut input) {
        input.rest = &[];
        wire.mux().engine.fail_input(error);
    }
    *work = input.work_left;
    let (left, is_within_frame) = (input.rest.len(), wire.is_within_frame());
    let engine = wire.mux().engine;
    engine.note_decoded(bytes.len() - left, left, is_within_frame);
    advance(wire, now);
    settle(wire);
    left
}

/// Like [`receive`], as far as a budget has room.
#[cfg(any(feature = "driver", feature = "handles"))]
#[inline]
pub(crate) fn receive_some(
    wire: &mut impl Wire,
    now: Time,
    bytes: &[u8],
    shared: Option<(&Bytes, usize)>,
    work: &mut usize,
) -> usize {
    if !wire.engine().streams.has_budget() {
        return receive(wire, now, bytes, shared, work);
    }
    advance(wire, now);
    let allowed = wire.mux().engine.room_to_decode(bytes.len()).min(*work);
    if allowed == 0 {
        return bytes.len();
    }
    let mut unspent = allowed;
    let left = receive(wire, now, bytes, shared, &mut unspent);
    *work -= allowed - unspent;
    left
}

pub(crate) fn receive_eof(wire: &mut impl Wire) {
    wire.note_end_of_input();
    let is_within_frame = wire.is_within_frame();
    wire.mux().engine.receive_eof(is_within_frame);
}

#[inline]
pub(crate) fn write_done(wire: &mut impl Wire, now: Time, batch: Batch) {
    advance_for_transport(wire, now);
    wire.mux().engine.write_done(batch);
}

#[inline]
pub(crate) fn flush_done(wire: &mut impl Wire, now: Time) {
    advance_for_transport(wire, now);
    wire.mux().engine.flush_done();
}

pub(crate) fn shutdown_done(wire: &mut impl Wire, now: Time) {
    advance(wire, now);
    wire.mux().engine.shutdown_done();
    advance(wire, now);
}

pub(crate) fn tick(wire: &mut impl Wire, now: Time) {
    advance(wire, now);
    if !wire.engine().is_closed() {
        wire.expire();
        wire.mux().expire_negotiations();
        wire.mux().engine.expire();
        if let Some(timeout) = wire.mux().engine.take_due_close() {
            wire.begin_close(timeout);
        }
        advance(wire, now);
    }
    if wire.mux().engine.release_memory_if_idle() {
        wire.release_spare_memory();
    }
    settle(wire);
}

#[inline]
pub(crate) fn deadline(wire: &impl Wire) -> Option<Time> {
    if wire.engine().is_closed() {
        return None;
    }
    earliest([next_timeout(wire), wire.engine().idle_deadline()])
}

/// The next deadline but for the one that frees spare memory.
#[inline]
pub(crate) fn next_timeout(wire: &impl Wire) -> Option<Time> {
    let engine = wire.engine();
    let negotiations = wire.layers().negotiations.deadline(engine.now());
    earliest([engine.next_timeout(), wire.next_timeout(), negotiations])
}

/// Takes the time, and starts the timeouts that were asked for without it.
#[inline]
fn advance(wire: &mut impl Wire, now: Time) {
    let mux = wire.mux();
    mux.engine.advance(now);
    mux.layers.negotiations.arm(mux.engine.now());
}

/// Keeps a connection that has a budget within it.
#[inline]
fn settle(wire: &mut impl Wire) {
    if wire.engine().streams.has_budget() {
        settle_budget(wire);
    }
}

#[inline(never)]
fn settle_budget(wire: &mut impl Wire) {
    if !wire.engine().is_closed() {
        let held = wire.footprint();
        wire.mux().engine.settle(held);
    }
    if wire.engine().is_closed() {
        wire.release_frame_memory();
        let held = wire.footprint();
        wire.mux().engine.note_wire_held(held);
        wire.mux().engine.settle_if_closed();
    }
}

/// A write that moves just as a deadline falls due is taken for the retry of a driver that came for its timer.
#[inline]
fn advance_for_transport(wire: &mut impl Wire, now: Time) {
    advance(wire, now);
    if wire.engine().is_write_held_up()
        && deadline(wire).is_some_and(|at| at <= wire.engine().now())
    {
        wire.mux().engine.note_driver_visit();
    }
}
