//! A request that refers to a long entry of the HPACK table shares it.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use allocation_counter::measure;
use http::HeaderValue;
use sansmux::http::Server;
use sansmux::http2::{Config, ServerSession};
use sansmux::testing::{Faults, Sim};
use sansmux::{Budget, Machine, Streams, Time, Transport};
use sansmux_tests::by_hand::ready;
use sansmux_tests::hoarder::REFERENCES;
use sansmux_tests::pure_wire::{POST, PureWire};
use sansmux_tests::raw_http2::flag::END_HEADERS;
use sansmux_tests::raw_http2::kind::HEADERS;
use sansmux_tests::raw_http2::{Frame, block, encoded, literal};

use crate::formula::KIB;

const REQUESTS: u32 = 256;

/// An entry of 4,000 bytes, as a value, as a cookie, with a blank to trim, and as a name.
fn entries() -> [(String, String); 4] {
    let long = "x".repeat(4000);
    [
        ("a".into(), long.clone()),
        ("cookie".into(), long.clone()),
        ("a".into(), format!(" {long}")),
        (long, "a".into()),
    ]
}

/// A client's bytes. The first request makes the entry, and each has it 16 times.
fn requests((name, value): &(String, String)) -> Vec<u8> {
    let first = [&literal(0x40, name, value), &REFERENCES[1..]].concat();
    let frames = (0..REQUESTS).map(|index| {
        let fields = [
            &block(POST)[..],
            if index == 0 {
                &first[..]
            } else {
                &REFERENCES[..]
            },
        ]
        .concat();
        Frame::new(HEADERS, END_HEADERS, 1 + 2 * index, fields)
    });
    [
        ServerSession::greeting(),
        encoded(&frames.collect::<Vec<_>>()),
    ]
    .concat()
}

#[track_caller]
fn assert_within(most: usize, heap: i64, (name, _): &(String, String)) {
    let each = heap as usize / REQUESTS as usize;
    assert!(each <= most, "{each} bytes for each request with {name:.8}");
}

#[test]
fn a_head_that_is_held_costs_little() {
    for entry in entries() {
        let (input, mut held) = (requests(&entry), None);
        let counts = measure(|| {
            let mut server = ServerSession::new(Config::default());
            server.receive(Time::ZERO, &input);
            let heads = (0..REQUESTS).map(|_| ready(server.accept()).unwrap().unwrap().1);
            held = Some((heads.collect::<Vec<_>>(), server));
        });
        assert_within(KIB + KIB / 2, counts.bytes_current, &entry);
        let (heads, _) = held.unwrap();
        let values = heads[255]
            .iter()
            .filter(|field| field.name == entry.0.as_bytes());
        assert!(
            values
                .map(|field| field.value)
                .eq([entry.1.trim().as_bytes(); 16])
        );
        assert_eq!(heads[0], heads[255]);
    }
}

#[test]
fn a_request_of_the_http_crate_that_is_held_costs_little() {
    for entry in entries() {
        let (sim, input) = (Sim::new(0), requests(&entry));
        let (mut near, far) = sim.link(Faults::default());
        let cx = &mut Context::from_waker(Waker::noop());
        let written = near.poll_write(cx, &[std::io::IoSlice::new(&input)]);
        assert!(matches!(written, Poll::Ready(Ok(len)) if len == input.len()));
        assert!(near.poll_flush(cx).is_ready());
        let (server, driver) = Server::new(far, sim.clock(), Config::default());
        let (mut driver, mut held) = (pin!(driver), Vec::new());
        let counts = measure(|| {
            while held.len() < REQUESTS as usize {
                assert!(driver.as_mut().poll(cx).is_pending());
                while let Poll::Ready(request) = pin!(server.accept()).poll(cx) {
                    held.push(request.unwrap().unwrap());
                }
            }
        });
        assert_within(3 * KIB, counts.bytes_current, &entry);
        let values = held[255].0.headers().get_all(&entry.0).iter();
        assert!(
            values
                .map(HeaderValue::as_bytes)
                .eq([entry.1.trim().as_bytes(); 16])
        );
    }
}

#[test]
fn a_budget_counts_the_blanks_that_a_trimmed_value_keeps_alive() {
    let field = literal(0x40, "a", format!("{:4000}", "x"));
    let fields = [block(POST), field.repeat(4)].concat();
    let request = |index: u32| Frame::new(HEADERS, END_HEADERS, 1 + 2 * index, &fields[..]);
    let frames: Vec<_> = (0..100).map(request).collect();
    let input = [ServerSession::greeting(), encoded(&frames)].concat();
    let (budget, mut held) = (Budget::new(64 << 20), None);
    let counts = measure(|| {
        let mut server = ServerSession::new(Config::default().budget(&budget).unwrap());
        server.receive(Time::ZERO, &input);
        assert_eq!(server.stats().waiting_for_accept, 100);
        held = Some(server);
    });
    let stats = budget.stats();
    assert!(
        counts.bytes_current as u64 <= stats.used,
        "{counts:?} {stats:?}"
    );
}

#[test]
fn an_entry_that_is_malformed_stays_so_for_each_reference() {
    for (name, value) in [
        ("a", "a line\nbreak"),
        ("A", "b"),
        ("connection", "close"),
        ("", "b"),
    ] {
        let mut server = ServerSession::new(Config::default());
        server.receive(Time::ZERO, &requests(&(name.into(), value.into())));
        assert!(server.accept().is_pending(), "{name}");
        assert_eq!(server.stats().rejected_requests, u64::from(REQUESTS));
    }
}
