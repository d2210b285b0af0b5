//! Frames that achieve nothing. Where a limit stops the flood, the limit grows with the size.

use sansmux::http2::{self, ClientSession, Headers, ServerSession};
use sansmux::{ErrorKind, Machine, Streams, Time, yamux};
use sansmux_tests::on_every_pure_wire;
use sansmux_tests::pure_wire::{POST, PureWire};
use sansmux_tests::raw_http2::FrameExt;
use sansmux_tests::raw_http2::flag::END_HEADERS;
use sansmux_tests::raw_http2::kind::{CONTINUATION, HEADERS};
use sansmux_tests::raw_http2::{Frame, MAX_FRAME, block, encoded, literal};
use sansmux_tests::raw_yamux::{self, Kind, SYN};

use crate::cost::{assert_bounded, assert_linear, cost};
use crate::formula::{Bounded, HEADER_LIST, KIB, Limits, Terms, WINDOW};
use crate::scripted_client::{FILLER, ScriptedClient};

on_every_pure_wire!(
    pings_that_are_never_read_back_end_at_their_limit,
    one_byte_frames_cost_their_bytes
);

fn pings_that_are_never_read_back_end_at_their_limit<W: Bounded>() {
    assert_flood_stops::<W>(owed_replies, "max_owed_replies", |peer| {
        peer.feed(&W::ping_frame())
    });
}

fn one_byte_frames_cost_their_bytes<W: Bounded>() {
    let [small, large] = [5_000, 50_000].map(|frames| {
        let cost = cost::<W>(Limits::streams(1), |peer| {
            let frame = W::data_frame(peer.open(), b"x");
            (0..frames).for_each(|_| peer.feed(&frame));
            assert_eq!(peer.server.stats().queued_to_read, frames as u64);
        });
        assert!(cost.peak < frames + 64 * KIB, "{cost:?}");
        cost
    });
    assert_linear(&small, &large);
}

fn owed_replies(replies: u32) -> Limits {
    Limits {
        replies,
        frames: u32::MAX,
        ..Limits::streams(1)
    }
}

fn budgets(frames: u32) -> Limits {
    Limits {
        frames,
        ..Limits::streams(2)
    }
}

/// With one stream open, repeats `round` until it is well past the limit.
#[track_caller]
fn assert_flood_stops<W: Bounded>(
    limits: fn(u32) -> Limits,
    setting: &str,
    round: impl Fn(&mut ScriptedClient<W>),
) {
    assert_bounded::<W>(500, limits, |peer, limit| {
        peer.open();
        (0..2 * limit).for_each(|_| round(peer));
        peer.assert_stopped_by(setting);
    });
}

fn open_and_reset<W: Bounded>(peer: &mut ScriptedClient<W>) {
    let id = peer.open();
    peer.feed(&W::reset_frame(id));
}

#[test]
fn yamux_refusals_that_are_never_read_end_at_their_limit() {
    assert_flood_stops::<yamux::Session>(owed_replies, "max_owed_replies", |peer| {
        peer.open();
    });
}

#[test]
fn yamux_resets_and_empty_frames_leave_nothing() {
    assert_bounded::<yamux::Session>(
        1000,
        |_| Limits::streams(2),
        |peer, rounds| {
            let empty = yamux::Session::data_frame(peer.open(), &[]);
            for _ in 0..rounds {
                open_and_reset(peer);
                peer.feed(&empty);
            }
            peer.assert_lives();
        },
    );
}

#[test]
fn a_first_yamux_frame_beyond_the_window_is_never_buffered() {
    assert_bounded::<yamux::Session>(
        2,
        |_| Limits::streams(1),
        |peer, windows| {
            let header = raw_yamux::Frame::header(Kind::Data, SYN, 1, windows * WINDOW as u32);
            peer.feed(&raw_yamux::encoded(&[header]));
            assert_eq!(peer.server.stats().peer_streams, 0);
            (0..windows).for_each(|_| peer.feed(&FILLER));
            peer.assert_ended(ErrorKind::Protocol, "credit");
        },
    );
}

#[test]
fn an_oversized_http2_frame_is_never_buffered() {
    assert_bounded::<ServerSession>(
        2,
        |_| Limits::streams(1),
        |peer, windows| {
            let len = (windows * WINDOW as u32).to_be_bytes();
            peer.feed(&[&len[1..], &[HEADERS, 0, 0, 0, 0, 1]].concat());
            (0..windows).for_each(|_| peer.feed(&FILLER));
            peer.assert_ended(ErrorKind::Protocol, "FRAME_SIZE");
        },
    );
}

#[test]
fn http2_settings_that_are_never_read_back_end_at_their_limit() {
    let settings = encoded(&[Frame::settings(&[])]);
    assert_flood_stops::<ServerSession>(owed_replies, "max_owed_replies", |peer| {
        peer.feed(&settings)
    });
}

#[test]
fn an_http2_open_and_reset_loop_ends_at_its_limit() {
    assert_flood_stops::<ServerSession>(budgets, "max_peer_resets", open_and_reset);
}

#[test]
fn http2_resets_that_the_server_is_made_to_send_end_at_their_limit() {
    assert_flood_stops::<ServerSession>(budgets, "max_provoked_resets", |peer| {
        let id = peer.open();
        peer.feed(&encoded(&[Frame::window_update(id, 0)]));
        peer.drain();
    });
}

#[test]
fn empty_http2_data_ends_at_its_limit() {
    let empty = ServerSession::data_frame(1, &[]);
    assert_flood_stops::<ServerSession>(budgets, "max_empty_frames", |peer| peer.feed(&empty));
}

#[test]
fn endless_continuations_end_at_their_limits() {
    for (fragment, setting) in [(0, "max_continuations"), (KIB, "max_header_list_size")] {
        let [first, next] = [HEADERS, CONTINUATION]
            .map(|kind| encoded(&[Frame::new(kind, 0, 1, &FILLER[..fragment])]));
        assert_bounded::<ServerSession>(500, budgets, |peer, limit| {
            peer.feed(&first);
            (0..2 * limit).for_each(|_| peer.feed(&next));
            peer.assert_stopped_by(setting);
        });
    }
}

/// A request with a field whose name and value have `len` bytes each, and then `repeats` times that field in one byte.
fn expanding(id: u32, len: usize, repeats: usize) -> Vec<u8> {
    let fields = [
        block(POST),
        literal(0x40, &FILLER[..len], &FILLER[..len]),
        vec![0x80 | 62; repeats],
    ];
    encoded(&[Frame::new(HEADERS, END_HEADERS, id, fields.concat())])
}

#[test]
fn a_header_block_that_expands_hugely_ends_at_its_limit() {
    let blocks = [1000, 10_000].map(|repeats| expanding(1, 2000, repeats));
    assert_bounded::<ServerSession>(
        1000,
        |_| Limits::streams(1),
        |peer, repeats| {
            peer.feed(&blocks[usize::from(repeats > 1000)]);
            peer.assert_stopped_by("max_header_list_size");
        },
    );
}

/// The fields are the longest that a list copies.
#[test]
fn the_largest_heads_and_trailers_of_every_request_fit_in_their_term() {
    let limits = Limits::streams(100);
    let cost = cost::<ServerSession>(limits, |peer| {
        for _ in 0..limits.streams {
            let id = peer.fresh_id();
            peer.feed(&expanding(id, 63, 410));
            let trailers = Frame::new(HEADERS, END_HEADERS, id, [0x80 | 62; 414]);
            peer.feed(&encoded(&[trailers.end_stream()]));
        }
        assert_eq!(peer.server.stats().waiting_for_accept, limits.streams);
    });
    let least = limits.streams as usize * HEADER_LIST;
    assert!(
        (least..Terms::http2_server(limits).headers / 2).contains(&cost.peak),
        "{cost:?}"
    );
}

#[test]
fn a_clients_untaken_heads_fit_in_their_term() {
    const STREAMS: u32 = 50;
    let interim = [(":status", "103")];
    let most_interim = HEADER_LIST / (":status103".len() + 32);
    let value = "x".repeat(HEADER_LIST - 200);
    let counts = allocation_counter::measure(|| {
        let mut client = ClientSession::new(http2::Config::default().max_empty_frames(u32::MAX));
        let get = Headers::request("GET", "http", "a", "/");
        let keys = [(); STREAMS as usize].map(|()| client.open(get.clone()).unwrap());
        let _unwritten = client.poll_action(Time::ZERO);
        client.receive(Time::ZERO, &encoded(&[Frame::settings(&[])]));
        for id in (1..2 * STREAMS).step_by(2) {
            let mut frames = encoded(&[Frame::headers(id, &interim)]).repeat(most_interim);
            let head = Frame::headers(id, &[(":status", "200"), ("a", &value), ("b", "")]);
            let trailers = Frame::headers(id, &[("a", &value), ("b", "")]).end_stream();
            for list in [head, trailers] {
                frames.extend(encoded(&list.fragments(MAX_FRAME)));
            }
            client.receive(Time::ZERO, &frames);
        }
        assert!(
            keys.iter()
                .all(|key| client.trailers(*key).unwrap().is_some())
        );
        assert_eq!(client.stats().own_streams, STREAMS);
    });
    let bound = Terms::http2_client(Limits::streams(STREAMS)).headers;
    assert!(
        counts.bytes_max as usize <= bound,
        "{counts:?} is over {bound}"
    );
}
