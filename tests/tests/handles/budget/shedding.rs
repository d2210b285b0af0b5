//! Who goes when there is no room, and who is told.

use sansmux::testing::Sim;
use sansmux::{Budget, ErrorKind, Origin};
use sansmux_tests::handle_wire::{HandleWire, Http, Incoming, post};
use sansmux_tests::harness::*;
use sansmux_tests::{on_every_wire, scenarios};

use super::{Untrusting, assert_names_the_budget, connect};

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

on_every_wire! {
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
