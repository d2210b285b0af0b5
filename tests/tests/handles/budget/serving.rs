//! What honest peers get of a budget.

use std::time::Duration;

use sansmux::Budget;
use sansmux::testing::{Faults, Sim};
use sansmux_tests::handle_wire::{HandleWire, Http, Role};
use sansmux_tests::harness::*;
use sansmux_tests::on_every_wire;

use super::{Limits, Untrusting, connect, connect_over};

#[track_caller]
fn assert_nothing_was_shed(budget: &Budget) {
    let stats = budget.stats();
    let shed = stats.refused_streams + stats.reset_streams + stats.ended_connections;
    assert_eq!(shed, 0, "{stats:?}");
}

async fn paused_readers_at_either_end_are_kept_while_there_is_room<W: Untrusting>(sim: Sim) {
    let budget = Budget::new(16 * MIB);
    let (paused, busy) = (
        connect::<W>(&sim, &budget).await,
        connect::<W>(&sim, &budget).await,
    );
    let mut readers = Vec::new();
    for (near, far) in paused.streams(4).await {
        sim.spawn(send_and_finish(near.tx, 1, MIB));
        sim.spawn(send_and_finish(far.tx, 1, MIB));
        readers.extend([near.rx, far.rx]);
    }
    for _ in 0..4 {
        sim.sleep(250 * SECOND).await;
        busy.assert_alive().await;
    }
    for reader in &mut readers {
        expect_whole(reader, 1, MIB).await;
    }
    assert_nothing_was_shed(&budget);
}

/// Their windows together are many times the budget.
async fn many_busy_streams_of_several_connections_are_exact<W: Untrusting>(sim: Sim) {
    let budget = Budget::new(8 * MIB);
    let mut pairs = Vec::new();
    for _ in 0..4 {
        pairs.push(connect::<W>(&sim, &budget).await);
    }
    futures::future::join_all(pairs.iter().map(|pair| echo_many(pair, 8, 600 * KIB))).await;
    assert_nothing_was_shed(&budget);
}

async fn a_message_larger_than_the_budget_is_sent<W: Untrusting>(sim: Sim) {
    let budget = Budget::new(MIB);
    let pair = connect::<W>(&sim, &budget).await;
    let (mut near, mut far) = pair.stream().await;
    sim.spawn(async move {
        far.tx.send(payload(1, 0, 3 * MIB)).await.unwrap();
        far.tx.finish().unwrap();
    });
    expect_whole(&mut near.rx, 1, 3 * MIB).await;
    assert_nothing_was_shed(&budget);
}

/// Unread input may take more of a budget than output may.
async fn handlers_that_write_before_they_read_do_not_wait_for_ever<W: Untrusting>(sim: Sim) {
    let budget = Budget::new(4 * MIB);
    let pair = connect::<W>(&sim, &budget).await;
    let len = [1, 30 * KIB, 250 * KIB][sim.random(3)];
    let mut handlers = Vec::new();
    for (mut near, far) in pair.streams(60).await {
        if budget.stats().used < budget.stats().limit / 32 * 29 {
            send(&mut near.tx, 1, 64 * KIB).await.unwrap();
            sim.sleep(SECOND).await;
        }
        sim.spawn(async move { (receive(&mut near.rx, 1).await, near.tx) });
        handlers.push(far);
    }
    assert_nothing_was_shed(&budget);
    let mut last = handlers.pop().unwrap();
    sim.set_time_limit(sim.elapsed() + 10 * SECOND);
    if let Err(error) = last.tx.send(payload(1, 0, len)).await {
        assert!(len > 64 * KIB, "it is not the largest stream: {error}");
        super::assert_names_the_budget(&error);
    }
    if len == 1 {
        assert_nothing_was_shed(&budget);
    }
}

async fn all_is_given_back_when_the_connections_end<W: Untrusting>(sim: Sim) {
    let budget = Budget::new(16 * MIB);
    let pair = connect::<W>(&sim, &budget).await;
    pair.assert_alive().await;
    assert_eq!(budget.stats().connections, 1);
    pair.client.abort();
    drop(pair);
    sim.sleep(60 * SECOND).await;
    let stats = budget.stats();
    assert!(
        stats.peak > 0 && (stats.used, stats.connections) == (0, 0),
        "{stats:?}"
    );
}

on_every_wire! {
    paused_readers_at_either_end_are_kept_while_there_is_room,
    many_busy_streams_of_several_connections_are_exact,
    a_message_larger_than_the_budget_is_sent,
    handlers_that_write_before_they_read_do_not_wait_for_ever,
    all_is_given_back_when_the_connections_end,
}

/// 200 Mbit/s and 200 ms, which hold 5 MB.
async fn long_link<W: Untrusting>(sim: Sim, is_upload: bool) {
    const RATE: usize = 25_000_000;
    let link = Faults::default()
        .delay(Duration::from_millis(100))
        .bandwidth(RATE as u32)
        .send_buffer(512 * KIB)
        .capacity(usize::MAX);
    let budget = Budget::new(32 * MIB);
    let pair = connect_over::<W>(&sim, &budget, Limits::default(), link).await;
    let (near, far) = pair.stream().await;
    let (mut from, mut to) = if is_upload { (near, far) } else { (far, near) };
    sim.spawn(async move { send(&mut from.tx, 1, usize::MAX).await });
    let (start, mut received) = (sim.elapsed() + 4 * SECOND, 0);
    while sim.elapsed() < start + 2 * SECOND {
        let len = to.rx.recv().await.unwrap().unwrap().len();
        received += if sim.elapsed() > start { len } else { 0 };
    }
    assert!(received >= 2 * RATE * 9 / 10, "{received}");
    assert_nothing_was_shed(&budget);
}

#[test]
fn one_connection_alone_fills_a_long_link() {
    for is_upload in [true, false] {
        sansmux::testing::explore(0..1, move |sim| {
            long_link::<sansmux::Connection>(sim, is_upload)
        });
        sansmux::testing::explore(0..1, move |sim| {
            long_link::<sansmux_tests::handle_wire::Http>(sim, is_upload)
        });
    }
}

#[test]
fn a_send_beyond_a_small_budget_does_not_wait_for_ever() {
    run(async |sim| {
        let config = sansmux::http2::Config::default()
            .stream_window(2048, 1 << 20)
            .unwrap();
        let config = config.budget(&Budget::new(32 * KIB)).unwrap();
        let pair = HandlePair::start(&sim, faults(&sim), |role, end| match role {
            Role::Client => Http::start(role, end, sim.clock()),
            Role::Server => Http::configured(role, end, sim.clock(), config.clone()),
        });
        let pair = pair.await;
        let (mut near, mut far) = pair.stream().await;
        far.tx.send(payload(1, 0, 64 * KIB)).await.unwrap();
        far.tx.finish().unwrap();
        expect_whole(&mut near.rx, 1, 64 * KIB).await;
    });
}
