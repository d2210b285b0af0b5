//! What buffered reads and negotiations hold, and what they cost.

use std::task::Poll;

use sansmux::negotiate::Plan;
use sansmux::{ErrorKind, StreamKey};
use sansmux_tests::by_hand::ready;
use sansmux_tests::on_every_pure_wire;

use crate::cost::{assert_bounded, assert_linear, cost};
use crate::formula::{Bounded, KIB, Limits, MIB, WINDOW, with_entries};
use crate::scripted_client::{FILLER, PAYLOAD, ScriptedClient};

on_every_pure_wire!(
    a_read_that_waits_holds_its_limit_and_then_its_answer,
    skipping_an_endless_line_holds_nothing,
    reads_that_fail_at_a_small_limit_search_only_once,
    endless_requests_for_the_list_of_protocols_end_at_their_limit,
);

fn a_read_that_waits_holds_its_limit_and_then_its_answer<W: Bounded>() {
    let [small, large] = [MIB / 2, 5 * MIB].map(|limit| {
        let cost = cost::<W>(Limits::streams(1), |peer| {
            let (key, id) = peer.stream();
            for _ in 0..limit / PAYLOAD {
                peer.feed_data(id, PAYLOAD);
                assert!(peer.server.recv_line(key, limit).is_pending());
                peer.drain();
            }
            peer.feed(&W::data_frame(id, b"\n"));
            assert_eq!(
                ready(peer.server.recv_line(key, limit))
                    .unwrap()
                    .unwrap()
                    .len(),
                limit
            );
        });
        assert!(
            cost.peak <= with_entries(limit) + limit + WINDOW,
            "{cost:?}"
        );
        cost
    });
    assert_linear(&small, &large);
}

fn skipping_an_endless_line_holds_nothing<W: Bounded>() {
    assert_bounded::<W>(
        50,
        |_| Limits::streams(1),
        |peer, frames| {
            let (key, id) = peer.stream();
            let mut left = usize::MAX;
            for _ in 0..frames {
                peer.feed_data(id, PAYLOAD);
                assert!(peer.server.skip_through(key, b"xy", &mut left).is_pending());
                peer.drain();
            }
        },
    );
}

/// Each new search allocates a table for its delimiter, so the bytes show how many there were.
fn reads_that_fail_at_a_small_limit_search_only_once<W: Bounded>() {
    static DELIMITER: [u8; 4 * KIB] = [b'-'; 4 * KIB];
    const STEP: usize = 1000;
    let skip =
        |server: &mut W, key| ready(server.skip_through(key, &DELIMITER, &mut { STEP })).is_ok();
    let read = |server: &mut W, key| {
        ready(server.recv_until(key, &DELIMITER, STEP))
            .inspect_err(|_| server.consume(key, STEP))
            .is_ok()
    };
    let passes: [fn(&mut W, StreamKey) -> bool; 2] = [skip, read];
    for pass in passes {
        let steps = 200;
        let cost = cost::<W>(Limits::streams(1), |peer| {
            let (key, id) = peer.stream();
            peer.feed_data(id, steps * STEP + 1);
            peer.feed(&W::data_frame(id, &DELIMITER));
            assert_eq!(
                (0..=steps).position(|_| pass(&mut peer.server, key)),
                Some(steps)
            );
            assert!(peer.server.recv(key).is_pending());
        });
        assert!(cost.allocated < 10 * steps * STEP, "{cost:?}");
    }
}

fn endless_requests_for_the_list_of_protocols_end_at_their_limit<W: Bounded>() {
    let name = format!("/{}", String::from_utf8_lossy(&FILLER[..1000]));
    let flood = |peer: &mut ScriptedClient<W>, proposals| {
        let (key, id) = peer.stream();
        let plan = Plan::listen([&name]).unwrap().max_proposals(proposals);
        peer.server.negotiate(key, &plan).unwrap();
        peer.feed(&W::data_frame(id, b"\x13/multistream/1.0.0\n"));
        (0..2 * proposals).for_each(|_| peer.feed(&W::data_frame(id, b"\x03ls\n")));
        let step = peer
            .server
            .negotiation_step(key)
            .map_err(|error| error.kind());
        assert_eq!(step, Poll::Ready(Err(ErrorKind::LimitExceeded)));
    };
    let [small, large] = [100, 1000].map(|proposals| {
        let cost = cost(Limits::streams(1), |peer| flood(peer, proposals));
        assert!(
            cost.peak <= 3 * proposals as usize * name.len() + 64 * KIB,
            "{cost:?}"
        );
        cost
    });
    assert_linear(&small, &large);
}
