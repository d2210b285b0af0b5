//! One connection with one stream, on the least budget.

use std::time::Duration;

use sansmux::testing::Sim;
use sansmux::{Budget, ErrorKind, http2, yamux};
use sansmux_tests::hoarder::Trick;
use sansmux_tests::pure_wire::POST;
use sansmux_tests::raw_http2::FrameExt;
use sansmux_tests::raw_http2::flag::END_HEADERS;
use sansmux_tests::raw_http2::kind::{GOAWAY, HEADERS, SETTINGS};
use sansmux_tests::raw_http2::{Frame, MAX_FRAME, PREFACE, block, encoded, literal};

use super::honest::Honest;
use super::host::Host;
use crate::formula::KIB;

const LEAST_HTTP2: usize = 16 * KIB;
const LEAST_YAMUX: usize = 1024 * KIB;

#[test]
fn a_budget_that_is_too_small_is_an_error_that_gives_the_least() {
    let for_http2 = |bytes| {
        http2::Config::default()
            .untrusted(&Budget::new(bytes))
            .map(drop)
    };
    let for_yamux = |bytes| {
        yamux::Config::default()
            .budget(&Budget::new(bytes))
            .map(drop)
    };
    for (least, try_with) in [
        (LEAST_HTTP2, &for_http2 as &dyn Fn(_) -> _),
        (LEAST_YAMUX, &for_yamux),
    ] {
        try_with(least).unwrap();
        let error = try_with(least - 1).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidSetting);
        assert!(error.to_string().contains(&least.to_string()), "{error}");
    }
}

#[test]
fn an_echo_works_on_the_least_budget() {
    for (is_http2, limit) in [(true, LEAST_HTTP2), (false, LEAST_YAMUX)] {
        let mut host = Host::new(limit);
        let mut honest = Honest::new(&mut host, is_http2, 1, 2_000_000);
        while !honest.turn(&mut host, usize::MAX).unwrap() {
            host.now += Duration::from_millis(1);
            assert!(host.now.as_secs() < 5);
        }
        assert!(!is_http2 || host.peak <= 32 * KIB, "{}", host.peak);
    }
}

#[test]
fn no_trick_takes_an_http2_connection_past_32_kib() {
    for trick in Trick::all(true) {
        let mut host = Host::new(LEAST_HTTP2);
        let mut victim = host.victim(true, *trick, 100);
        for _ in 0..100 {
            host.now += Duration::from_millis(50);
            host.turn(&mut victim, 128 * KIB);
        }
        assert!(host.peak <= 32 * KIB, "{trick:?}: {}", host.peak);
    }
}

#[test]
fn no_random_frames_take_an_http2_connection_past_32_kib() {
    for seed in 0..1500 {
        let (sim, mut host) = (Sim::new(seed), Host::new(LEAST_HTTP2));
        let mut served = host.serve(true);
        let mut input = [PREFACE, &encoded(&[Frame::settings(&[])])].concat();
        let mut id = 1;
        input.extend(encoded(&[Frame::headers(id, POST)]));
        for _ in 0..30 {
            input.extend(encoded(&random_frames(&sim, &mut id)));
            let cut = sim.random(input.len() + 1);
            host.exchange(&mut *served, &input[..cut], sim.random(3) > 0);
            input.drain(..cut);
            host.now += Duration::from_millis(sim.random(60) as u64);
        }
        assert!(host.peak <= 32 * KIB, "seed {seed}: {}", host.peak);
    }
}

/// Frames that break no rule, on the stream `id` or on a new one.
fn random_frames(sim: &Sim, id: &mut u32) -> Vec<Frame> {
    let len = |most: usize| sim.random((most >> sim.random(8)) + 1);
    match sim.random(9) {
        0..3 => {
            *id += 2;
            let mut fields = block(&[(":method", "POST"), (":scheme", "http"), (":path", "/echo")]);
            for _ in 0..len(40) {
                // Five bytes of the shortest Huffman code stand for eight digits.
                let mut field = literal([0, 0x40][sim.random(2)], "a", vec![0; 5 * len(25)]);
                field[3] |= 0x80;
                fields.extend(match sim.random(2) {
                    0 => field,
                    _ => literal([0, 0x40][sim.random(2)], "b", vec![b'x'; len(1000)]),
                });
            }
            Frame::new(HEADERS, END_HEADERS, *id, fields).fragments(1 + len(MAX_FRAME - 1).max(200))
        }
        3 | 4 => vec![Frame::data(*id, vec![0; len(8000)])],
        5 => vec![Frame::data(*id, vec![0; len(8000)]).padded(200)],
        6 => vec![Frame::ping(1); len(2000)],
        7 => (0..len(90) as u32)
            .map(|n| Frame::priority_update(*id + 2 + 2 * n, "u=1"))
            .collect(),
        _ => {
            let kind = [SETTINGS, GOAWAY, 0xf0][sim.random(3)];
            vec![Frame::new(kind, 0, 0, vec![0; 6 * (2 + len(2000))])]
        }
    }
}
