//! Who goes when there is no room, and who is told.

use sansmux::testing::{Faults, Sim};
use sansmux::{Budget, Connection, ErrorKind, Origin};
use sansmux_tests::handle_wire::{HandleWire, Http, Incoming, post};
use sansmux_tests::harness::*;
use sansmux_tests::{on_every_wire, scenarios};

use super::{Limits, Untrusting, assert_names_the_budget, connect, connect_over};

const LEN: usize = 200 * KIB;

/// Both ends of uploads that the server's application does not read. Each is whole and finished if it gets through.
async fn hoard<W: HandleWire>(pair: &HandlePair<W>, streams: usize) -> Vec<(Incoming, Halves)> {
    let start = |(near, far): (Halves, Halves)| {
        let mut tx = near.tx;
        pair.sim
            .spawn(async move { send(&mut tx, 1, LEN).await.and_then(|()| tx.finish()) });
        (near.rx, far)
    };
    let uploads = pair.streams(streams).await.into_iter().map(start).collect();
    pair.sim.sleep(10 * SECOND).await;
    uploads
}

/// How many of the uploads were shed. The others have to be whole.
async fn count_shed(uploads: Vec<(Incoming, Halves)>) -> u64 {
    let mut shed = 0;
    for (mut near, mut far) in uploads {
        match receive(&mut far.rx, 1).await {
            (len, Ok(())) => assert_eq!(len, LEN),
            (_, Err(error)) => {
                assert_cause(&error, ErrorKind::LimitExceeded, Origin::Local);
                assert_names_the_budget(&error);
                assert_names_the_budget(&far.tx.send("x".into()).await.unwrap_err());
                assert_eq!(near.recv().await.unwrap_err().kind(), ErrorKind::Reset);
                shed += 1;
            }
        }
    }
    shed
}

async fn a_stream_is_whole_or_else_both_of_its_ends_are_told<W: Untrusting>(sim: Sim) {
    let budget = Budget::new(2 * MIB);
    let (hoarder, other) = (
        connect::<W>(&sim, &budget).await,
        connect::<W>(&sim, &budget).await,
    );
    let uploads = hoard(&hoarder, 30).await;
    other.assert_alive().await;
    let shed = count_shed(uploads).await;
    let stats = budget.stats();
    assert!(shed > 0, "{stats:?}");
    assert_eq!((stats.reset_streams, stats.ended_connections), (shed, 0));
}

async fn the_largest_hoarder_goes_and_one_within_its_share_stays<W: Untrusting>(sim: Sim) {
    let budget = Budget::new(8 * MIB);
    let (small, large) = (
        connect::<W>(&sim, &budget).await,
        connect::<W>(&sim, &budget).await,
    );
    let of_small = hoard(&small, 6).await;
    let of_large = hoard(&large, 28).await;
    let newcomer = connect::<W>(&sim, &budget).await;
    newcomer.assert_alive().await;
    assert_eq!(count_shed(of_small).await, 0);
    let shed = count_shed(of_large).await;
    assert_eq!(shed, budget.stats().reset_streams);
    assert!((1..28).contains(&shed), "{shed}");
}

async fn the_loss_of_a_dropped_stream_is_the_outcome<W: Untrusting>(sim: Sim) {
    let budget = Budget::new(2 * MIB);
    let (hoarder, _other) = (
        connect::<W>(&sim, &budget).await,
        connect::<W>(&sim, &budget).await,
    );
    let mut unread = Vec::new();
    for (mut near, mut far) in hoarder.streams(40).await {
        near.tx.finish().unwrap();
        // It is one window and a little more, so the end stays at the server.
        sim.spawn(async move {
            send(&mut far.tx, 1, 300 * KIB)
                .await
                .and_then(|()| far.tx.finish())
        });
        unread.push(near.rx);
        sim.sleep(SECOND).await;
    }
    assert!(budget.stats().reset_streams > 0, "{:?}", budget.stats());
    let mut cut = 0;
    for rx in &mut unread {
        let (len, ending) = receive(rx, 1).await;
        assert_eq!(ending.is_ok(), len == 300 * KIB);
        cut += u64::from(ending.is_err());
    }
    assert_eq!(cut, budget.stats().reset_streams);
    let error = hoarder.server.close(SECOND).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::CutOff);
    assert_names_the_budget(&error);
}

/// It holds more than its share only by a window that has grown and by its read buffer.
async fn the_quiet_streams_of_an_honest_connection_outlast_pressure<W: Untrusting>(sim: Sim) {
    let budget = Budget::new(64 * MIB);
    let link = Faults::default().delay(SECOND / 20).capacity(16 * MIB);
    let honest = connect_over::<W>(&sim, &budget, Limits::default(), link).await;
    let mut quiet = honest.streams(3).await;
    let (near, far) = &mut quiet[0];
    let read = async {
        let mut left = 20 * MIB;
        while left > 0 {
            left -= far.rx.recv().await.unwrap().unwrap().len();
        }
    };
    futures::join!(send(&mut near.tx, 1, 20 * MIB), read)
        .0
        .unwrap();
    assert!(honest.server.stats().window_growth > 2 * MIB as u64);
    let mut crowd = Vec::new();
    for _ in 0..64 {
        let pair = connect::<W>(&sim, &budget).await;
        crowd.push((hoard(&pair, 4).await, pair));
    }
    assert!(budget.stats().reset_streams > 0, "{:?}", budget.stats());
    for (near, far) in quiet {
        sim.spawn(echo(far));
        round_trip(&sim, near, 1, KIB).await;
    }
}

async fn a_hoard_does_not_outlive_its_connection_under_pressure<W: Untrusting>(sim: Sim) {
    let budget = Budget::new(8 * MIB);
    let (honest, mut left_behind) = (connect::<W>(&sim, &budget).await, Vec::new());
    for _ in 0..3 {
        let pair = connect_over::<W>(&sim, &budget, Limits::default(), Faults::default()).await;
        for (mut near, far) in pair.streams(40).await {
            let _ = send(&mut near.tx, 1, LEN).await;
            left_behind.push((near, far));
        }
        sim.sleep(SECOND / 20).await;
        pair.client.abort();
        sim.sleep(SECOND).await;
        let stats = budget.stats();
        assert!(stats.used < stats.limit / 4 * 3, "{stats:?}");
    }
    honest.assert_alive().await;
}

async fn large_read_buffers_are_given_back_under_pressure<W: Untrusting>(sim: Sim) {
    let budget = Budget::new(32 * MIB);
    for _ in 0..100 {
        let pair = connect_over::<W>(&sim, &budget, Limits::default(), Faults::default()).await;
        echo_many(&pair, 2, 512 * KIB).await;
        // A ping now and then keeps a connection from resting, which would free its buffers.
        sim.spawn(async move {
            while pair.client.ping().await.is_ok() {
                pair.sim.sleep(SECOND / 40).await;
            }
        });
    }
    sim.sleep(2 * SECOND).await;
    let stats = budget.stats();
    assert!(stats.used <= stats.limit / 16 * 10, "{stats:?}");
}

#[test]
fn what_only_buys_speed_goes_first() {
    fn once<F: Future<Output = ()> + 'static>(scenario: fn(Sim) -> F) {
        let sim = Sim::new(0);
        sim.run(scenario(sim.clone())).unwrap();
    }
    once(the_quiet_streams_of_an_honest_connection_outlast_pressure::<Connection>);
    once(the_quiet_streams_of_an_honest_connection_outlast_pressure::<Http>);
    once(large_read_buffers_are_given_back_under_pressure::<Connection>);
    once(large_read_buffers_are_given_back_under_pressure::<Http>);
}

on_every_wire! {
    a_hoard_does_not_outlive_its_connection_under_pressure,
    a_stream_is_whole_or_else_both_of_its_ends_are_told,
    the_largest_hoarder_goes_and_one_within_its_share_stays,
    the_loss_of_a_dropped_stream_is_the_outcome,
}

async fn a_refused_request_is_safe_to_retry(sim: Sim) {
    let budget = Budget::new(256 * KIB);
    let pair = connect::<Http>(&sim, &budget).await;
    let mut held = Vec::new();
    let refusal = loop {
        let mut request = post();
        let value = format!("{:x>10000}", held.len());
        request.headers_mut().insert("a", value.parse().unwrap());
        let (upload, mut response) = pair.client.client().open(request).await.unwrap();
        if let Some(answer) = sim.until_idle(&mut response).await {
            break answer.unwrap_err();
        }
        held.push((upload, response, pair.server.server().accept().await));
    };
    assert!(refusal.is_retry_safe(), "{refusal}");
    assert!((5..25).contains(&held.len()), "{}", held.len());
    assert!(sim.until_idle(pair.server.accept()).await.is_none());
    assert_names_the_budget(&pair.server.server().last_rejection().unwrap());
    assert_eq!(budget.stats().refused_streams, 1);
    drop(held);
    sim.sleep(SECOND).await;
    pair.assert_alive().await;
}

scenarios!(http2_only: a_refused_request_is_safe_to_retry = super::a_refused_request_is_safe_to_retry);
