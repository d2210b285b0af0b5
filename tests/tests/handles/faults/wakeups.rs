//! Nobody sleeps through what they wait for.

use std::io;
use std::rc::Rc;

use futures::future::join_all;
use futures::{AsyncWriteExt, FutureExt};
use sansmux::testing::{Sim, Task};
use sansmux::{Error, ErrorKind, Origin};
use sansmux_tests::defaults::HIGH_WATERMARK;
use sansmux_tests::handle_wire::{HandleWire, Role};
use sansmux_tests::harness::*;
use sansmux_tests::on_every_wire;

use crate::faults::interrupt::Interrupt;

on_every_wire!(
    a_writer_that_refills_right_after_a_flush_is_told_to_write_again,
    a_reader_and_a_writer_in_two_tasks_are_each_woken,
    a_half_that_moves_to_another_task_wakes_that_task,
    a_task_that_never_reads_writes_eight_megabytes,
    a_reset_by_either_end_wakes_every_waiter,
    the_end_of_the_connection_wakes_every_waiter,
    a_dropped_driver_wakes_every_waiter,
    a_cancelled_accept_passes_its_wake_up_on,
    the_last_handle_dropped_at_any_point_of_a_poll_closes_the_connection,
);

async fn a_writer_that_refills_right_after_a_flush_is_told_to_write_again<W: HandleWire>(sim: Sim) {
    const BURST: usize = HIGH_WATERMARK + 1;
    let pair = HandlePair::<W>::over(&sim, faults(&sim).capacity(4 * MIB)).await;
    let (mut near, mut far) = pair.stream().await;
    sim.spawn(async move {
        for offset in (0..4 * (BURST + 1)).step_by(BURST + 1) {
            near.tx.flush().await.unwrap();
            near.tx.send(payload(1, offset, BURST)).await.unwrap();
            near.tx.send(payload(1, offset + BURST, 1)).await.unwrap();
        }
        near.tx.finish().unwrap();
    });
    expect_whole(&mut far.rx, 1, 4 * (BURST + 1)).await;
}

async fn a_reader_and_a_writer_in_two_tasks_are_each_woken<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let (mut near, mut far) = pair.stream().await;
    let writer = sim.spawn(send_and_finish(near.tx, 1, MIB));
    let reader = sim.spawn(async move { expect_whole(&mut near.rx, 2, 10).await });
    sim.settle().await;
    assert!(!writer.is_finished() && !reader.is_finished());

    send_and_finish(far.tx, 2, 10).await;
    reader.await;
    assert!(!writer.is_finished());
    expect_whole(&mut far.rx, 1, MIB).await;
}

async fn a_half_that_moves_to_another_task_wakes_that_task<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let (mut near, far) = pair.stream().await;
    assert!(sim.until_idle(near.rx.recv()).await.is_none());
    let reader = sim.spawn(async move { expect_whole(&mut near.rx, 1, 10).await });
    sim.settle().await;
    send_and_finish(far.tx, 1, 10).await;
    reader.await;
}

async fn a_task_that_never_reads_writes_eight_megabytes<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let (near, mut far) = pair.stream().await;
    send(&mut far.tx, 2, 1000).await.unwrap();
    sim.spawn(send_and_finish(near.tx, 1, 8_000_000));
    expect_whole(&mut far.rx, 1, 8_000_000).await;
}

type Waiters = Vec<Task<Error>>;

/// Leaves one task waiting to read and one for a reset, and returns the send half, full.
async fn block_stream(sim: &Sim, mut stream: Halves, waiters: &mut Waiters) -> sansmux::SendHalf {
    waiters.push(sim.spawn(stream.tx.wait_reset().map(Option::unwrap)));
    waiters.push(sim.spawn(async move { stream.rx.recv().await.unwrap_err() }));
    fill(sim, &mut stream.tx, 1).await;
    stream.tx
}

/// Leaves a writer on one stream and a flusher on the other, besides those of `block_stream`.
async fn block_streams(sim: &Sim, first: Halves, second: Halves) -> Waiters {
    let mut waiters = Vec::new();
    let mut writer = block_stream(sim, first, &mut waiters).await;
    let mut flusher = block_stream(sim, second, &mut waiters).await;
    waiters.push(sim.spawn(async move { send(&mut writer, 1, 1).await.unwrap_err() }));
    waiters.push(sim.spawn(async move { inner(flusher.flush().await.unwrap_err()) }));
    waiters
}

/// Leaves two openers and two pingers waiting. The peer's answers must be held up.
fn block_connection(sim: &Sim, connection: &impl HandleWire, waiters: &mut Waiters) {
    connection.set_max_own_streams(0);
    for _ in 0..2 {
        let (opener, pinger) = (connection.clone(), connection.clone());
        waiters.push(sim.spawn(async move { opener.open().await.unwrap_err() }));
        waiters.push(sim.spawn(async move { pinger.ping().await.unwrap_err() }));
    }
}

async fn expect_woken(sim: &Sim, waiters: Waiters, cause: impl FnOnce()) -> Vec<Error> {
    sim.settle().await;
    assert!(!waiters.iter().any(Task::is_finished), "{waiters:?}");
    cause();
    sim.settle().await;
    assert!(waiters.iter().all(Task::is_finished), "{waiters:?}");
    join_all(waiters).await
}

async fn a_reset_by_either_end_wakes_every_waiter<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let ((first, mut first_far), (second, mut second_far)) =
        (pair.stream().await, pair.stream().await);
    let waiters = block_streams(&sim, first, second).await;
    let reset = || {
        [&mut first_far, &mut second_far]
            .into_iter()
            .for_each(|far| far.tx.reset())
    };
    for error in expect_woken(&sim, waiters, reset).await {
        assert_cause(&error, ErrorKind::Reset, Origin::Peer);
    }

    let (near, _far) = pair.stream().await;
    let mut waiters = Vec::new();
    let tx = block_stream(&sim, near, &mut waiters).await;
    for error in expect_woken(&sim, waiters, || tx.reset()).await {
        assert_cause(&error, ErrorKind::Reset, Origin::Local);
    }
}

async fn the_end_of_the_connection_wakes_every_waiter<W: HandleWire>(sim: Sim) {
    for kind in [
        ErrorKind::Aborted,
        ErrorKind::Transport,
        ErrorKind::ConnectionLost,
    ] {
        let pair = HandlePair::<W>::new(&sim).await;
        let (first, second) = (pair.stream().await, pair.stream().await);
        let mut waiters = block_streams(&sim, first.0, second.0).await;
        pair.to_server.black_hole();
        block_connection(&sim, &pair.client, &mut waiters);
        let end = || match kind {
            ErrorKind::Aborted => pair.client.abort(),
            ErrorKind::Transport => pair.to_client.cut(Err(io::ErrorKind::ConnectionReset)),
            _ => pair.to_client.cut(Ok(())),
        };
        for error in expect_woken(&sim, waiters, end).await {
            assert_eq!(error.kind(), kind, "{error}");
        }
    }
}

async fn a_dropped_driver_wakes_every_waiter<W: HandleWire>(sim: Sim) {
    let (near, far) = sim.link(faults(&sim));
    let to_server = near.outgoing();
    let (client, driver) = W::start(Role::Client, near, sim.clock());
    let (_server, server_driver) = W::start(Role::Server, far, sim.clock());
    let (driver, drop_driver) = futures::future::abortable(driver);
    sim.spawn(driver);
    sim.spawn(server_driver);
    let (first, second) = (client.open().await.unwrap(), client.open().await.unwrap());
    let mut waiters = block_streams(&sim, first, second).await;
    to_server.black_hole();
    block_connection(&sim, &client, &mut waiters);
    for error in expect_woken(&sim, waiters, || drop_driver.abort()).await {
        assert!(error.to_string().contains("driver"), "{error}");
    }
}

async fn a_cancelled_accept_passes_its_wake_up_on<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let mut first = Box::pin(pair.server.accept());
    assert!(first.as_mut().now_or_never().is_none());
    let server = pair.server.clone();
    let second = sim.spawn(async move { accept(&server).await });
    sim.settle().await;
    let near = pair.client.open().await.unwrap();
    sim.settle().await;

    drop(first);
    sim.spawn(echo(second.await));
    round_trip(&sim, near, 1, 10).await;
}

async fn the_last_handle_dropped_at_any_point_of_a_poll_closes_the_connection<W: HandleWire>(
    sim: Sim,
) {
    for calls in 0.. {
        let interrupt = Rc::new(Interrupt::default());
        let (client, driver, server) = interrupt.connect::<W>(&sim).await;
        interrupt.after(calls, move || drop(client));
        // The ping gives the driver a poll to be interrupted in. The close may overtake its answer.
        let _ = server.ping().await;
        sim.settle().await;
        if !interrupt.has_run() {
            return assert!(calls > 3, "the driver made only {calls} calls");
        }
        driver.await.unwrap();
    }
}
