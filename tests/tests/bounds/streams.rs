//! What streams and their queues hold.

use std::time::Duration;

use bytes::Bytes;
use sansmux::Streams;
use sansmux_tests::by_hand::ready;
use sansmux_tests::on_every_pure_wire;

use crate::cost::{assert_bounded, cost};
use crate::formula::{BLOCK, Bounded, HIGH_MARK, KIB, Limits, MIB, PINNED, WINDOW, with_entries};
use crate::scripted_client::FILLER;

on_every_pure_wire!(
    a_huge_window_and_a_slow_reader_hold_no_more_than_the_watermark,
    streams_that_end_by_any_route_leave_nothing,
    streams_that_are_filled_and_reset_unaccepted_stay_within_the_stream_limit,
    dropped_streams_without_credit_are_freed_at_the_stall_deadline,
    every_queue_of_every_stream_can_be_full,
    all_streams_together_pin_a_limited_number_of_read_blocks,
    copies_between_slices_waste_no_room,
    a_relay_to_a_stalled_stream_pins_a_limited_number_of_read_blocks,
);

/// The shortest payload that is kept as a slice of its read block.
const SLICE: usize = 4 * KIB;

fn a_huge_window_and_a_slow_reader_hold_no_more_than_the_watermark<W: Bounded>() {
    assert_bounded::<W>(
        200,
        |_| Limits::streams(1),
        |peer, reads| {
            let (key, id) = peer.stream();
            peer.feed(&W::huge_credit(id));
            for _ in 0..reads {
                peer.write_until_blocked(key);
                assert_ne!(peer.read(10_000), 0);
            }
        },
    );
}

fn streams_that_end_by_any_route_leave_nothing<W: Bounded>() {
    assert_bounded::<W>(
        300,
        |_| Limits::streams(1),
        |peer, streams| {
            for route in (0..6).cycle().take(streams as usize) {
                let (key, id) = peer.stream();
                peer.feed_data(id, 100);
                ready(peer.server.write(key, b"reply")).unwrap();
                match route {
                    0 => {
                        peer.feed(&W::finish_frame(id));
                        peer.server.finish(key).unwrap();
                    }
                    1 => {
                        peer.server.finish(key).unwrap();
                        peer.drain();
                        peer.feed(&W::finish_frame(id));
                    }
                    2 => peer.feed(&W::reset_frame(id)),
                    3 => peer.server.reset(key, None),
                    4 => peer.server.finish(key).unwrap(),
                    _ => {}
                }
                peer.release(key);
                peer.drain();
                if route == 4 {
                    peer.wait(Duration::from_secs(11));
                }
                assert_eq!(peer.server.stats().peer_streams, 0, "route {route}");
            }
        },
    );
}

fn streams_that_are_filled_and_reset_unaccepted_stay_within_the_stream_limit<W: Bounded>() {
    assert_bounded::<W>(
        10,
        |_| Limits::streams(4),
        |peer, streams| {
            for _ in 0..streams {
                let id = peer.open();
                peer.feed_data(id, WINDOW);
                peer.feed(&W::reset_frame(id));
                peer.drain();
            }
            peer.assert_lives();
        },
    );
}

fn dropped_streams_without_credit_are_freed_at_the_stall_deadline<W: Bounded>() {
    assert_bounded::<W>(
        5,
        |_| Limits::streams(1),
        |peer, streams| {
            for _ in 0..streams {
                let (key, _) = peer.stream();
                for _ in 0..2 {
                    peer.write_until_blocked(key);
                    peer.drain();
                }
                peer.release(key);
                peer.wait(Duration::from_secs(61));
                assert_eq!(peer.server.stats().peer_streams, 0);
            }
            assert_eq!(peer.server.stats().stalled_streams, u64::from(streams));
        },
    );
}

fn every_queue_of_every_stream_can_be_full<W: Bounded>() {
    assert_bounded::<W>(5, Limits::streams, |peer, streams| {
        for _ in 0..streams {
            let (key, id) = peer.stream();
            peer.feed_data(id, WINDOW);
            peer.write_until_blocked(key);
        }
        assert_eq!(
            peer.server.stats().queued_to_read,
            u64::from(streams) * WINDOW as u64
        );
    });
}

fn all_streams_together_pin_a_limited_number_of_read_blocks<W: Bounded>() {
    const STREAMS: u32 = 200;
    let cost = cost::<W>(Limits::streams(STREAMS), |peer| {
        let streams: Vec<_> = (0..STREAMS).map(|_| peer.stream()).collect();
        for (_, id) in streams.repeat(3) {
            peer.feed_in_a_block(&W::data_frame(id, &FILLER[..SLICE]));
        }
        peer.wait(Duration::from_secs(1));
        for (key, _) in &streams {
            ready(peer.server.recv_exact(*key, 3 * SLICE)).unwrap();
        }
        // The limit is free again, so a read is shared again.
        let (key, id) = streams[0];
        let input = Bytes::from(W::data_frame(id, &FILLER[..SLICE]));
        peer.server.receive_shared(peer.now, input.clone(), PINNED);
        let piece = ready(peer.server.recv(key)).unwrap().unwrap();
        assert!(input.as_ptr_range().contains(&piece.as_ptr()));
    });
    assert!((PINNED..PINNED + 5 * MIB).contains(&cost.peak), "{cost:?}");
}

/// Each copy would fill just over half of a new buffer.
fn copies_between_slices_waste_no_room<W: Bounded>() {
    const COPY: usize = 33 * KIB;
    const ROUNDS: usize = 7;
    let cost = cost::<W>(Limits::streams(1), |peer| {
        let (key, _) = peer.stream();
        for _ in 0..ROUNDS {
            ready(peer.server.write(key, &FILLER[..COPY])).unwrap();
            ready(
                peer.server
                    .send(key, &mut Bytes::from_static(&FILLER[..KIB])),
            )
            .unwrap();
        }
    });
    assert!(
        cost.peak < with_entries(ROUNDS * COPY) + 64 * KIB,
        "{cost:?}"
    );
}

fn a_relay_to_a_stalled_stream_pins_a_limited_number_of_read_blocks<W: Bounded>() {
    let cost = cost::<W>(Limits::streams(1), |peer| {
        let (key, id) = peer.stream();
        for _ in 0..HIGH_MARK / SLICE {
            peer.feed_in_a_block(&W::data_frame(id, &FILLER[..SLICE]));
            let mut piece = ready(peer.server.recv(key)).unwrap().unwrap();
            ready(peer.server.send(key, &mut piece)).unwrap();
        }
    });
    let blocks = 33 + HIGH_MARK / (64 * KIB);
    assert!(
        (blocks / 2 * BLOCK..blocks * BLOCK).contains(&cost.peak),
        "{cost:?}"
    );
}

#[test]
fn streams_that_the_peer_never_finishes_fit_into_the_formulas_stream_state() {
    const STREAM_STATE: usize = 8 * KIB;
    const STREAMS: u32 = 500;
    let cost = cost::<sansmux::yamux::Session>(Limits::streams(STREAMS), |peer| {
        peer.server.set_max_own_streams(0);
        for _ in 0..100 {
            for _ in 0..STREAMS {
                let (key, _) = peer.stream();
                peer.server.finish(key).unwrap();
                peer.release(key);
            }
            peer.drain();
            peer.wait(Duration::from_secs(10));
        }
        assert_eq!(peer.server.stats().refused_streams, 0);
    });
    assert!(cost.peak <= STREAMS as usize * STREAM_STATE, "{cost:?}");
}
