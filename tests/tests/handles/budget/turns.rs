//! One poll of a driver does a bounded amount of work, with or without a budget.

use std::io::IoSlice;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use sansmux::Transport;
use sansmux::http::Server;
use sansmux::http2::{Config, ServerSession};
use sansmux::testing::{Faults, Sim};
use sansmux_tests::hoarder::REFERENCES;
use sansmux_tests::pure_wire::{POST, PureWire};
use sansmux_tests::raw_http2::flag::END_HEADERS;
use sansmux_tests::raw_http2::kind::HEADERS;
use sansmux_tests::raw_http2::{Frame, block, encoded, literal};

/// How many of 200 requests with these further fields each poll decodes. The first has made a long table entry.
fn requests_by_poll(fields: &[u8]) -> Vec<u64> {
    let entry = literal(0x40, "a", [b'x'; 4000]);
    let request = |index: u32| {
        let more = if index == 0 { &entry } else { fields };
        Frame::new(
            HEADERS,
            END_HEADERS,
            1 + 2 * index,
            [&block(POST), more].concat(),
        )
    };
    let requests: Vec<_> = (0..200).map(request).collect();
    let input = [ServerSession::greeting(), encoded(&requests)].concat();

    let sim = Sim::new(0);
    let (mut near, far) = sim.link(Faults::default());
    let cx = &mut Context::from_waker(Waker::noop());
    let written = near.poll_write(cx, &[IoSlice::new(&input)]);
    assert!(matches!(written, Poll::Ready(Ok(len)) if len == input.len()));
    assert!(near.poll_flush(cx).is_ready());
    let (server, driver) = Server::new(far, sim.clock(), Config::default());
    let (mut driver, mut counts) = (pin!(driver), Vec::new());
    while counts.iter().sum::<u64>() < 200 {
        assert!(driver.as_mut().poll(cx).is_pending() && counts.len() < 100);
        counts.push(u64::from(server.stats().peer_streams) - counts.iter().sum::<u64>());
    }
    counts
}

#[test]
fn a_poll_decodes_about_a_mebibyte_of_fields_however_few_bytes_carry_them() {
    let counts = requests_by_poll(&REFERENCES);
    assert!(
        counts.iter().all(|count| (1..=18).contains(count)),
        "{counts:?}"
    );
}

#[test]
fn ordinary_requests_are_all_decoded_in_one_poll() {
    assert_eq!(requests_by_poll(&literal(0, "cookie", [b'x'; 200])), [200]);
}
