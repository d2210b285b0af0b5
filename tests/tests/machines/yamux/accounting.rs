//! Counts and budgets follow their streams, and limits hold at their exact edge.

use std::time::Duration;

use sansmux::yamux::{Config, Session};
use sansmux::{Machine, StreamKey, Streams, Time};
use sansmux_tests::raw_yamux::{Frame, INITIAL_WINDOW, Kind, RST, SYN};

use crate::yamux::support::*;

fn at(millis: u64) -> Time {
    NOW + Duration::from_millis(millis)
}

/// A server with one stream, whose first pings are answered at these times.
fn with_round_trips(millis: [u64; 2]) -> (Session, StreamKey) {
    let mut session = server();
    sent(&mut session);
    for (ping, millis) in (1..).zip(millis) {
        session.receive(at(millis), &encoded(&[Frame::ping(ping).answer().unwrap()]));
    }
    feed(&mut session, &[Frame::signal(1, SYN)]);
    let key = accept(&mut session);
    sent(&mut session);
    (session, key)
}

/// Reads a whole window, and says whether the session then sends a ping.
fn read_a_window(session: &mut Session, key: StreamKey, now: Time) -> bool {
    session.receive(now, &encoded(&[Frame::data(1, &vec![0; INITIAL_WINDOW])]));
    assert_eq!(read_all(session, key).0.len(), INITIAL_WINDOW);
    let mut bytes = output_at(session, now);
    std::iter::from_fn(|| Frame::parse(&mut bytes).unwrap()).any(|frame| frame.kind == Kind::Ping)
}

#[test]
fn growth_asks_for_another_sample_and_returns_to_the_budget_with_its_stream() {
    let (mut session, key) = with_round_trips([100, 100]);
    assert!(read_a_window(&mut session, key, at(110)));
    assert_eq!(session.stats().window_growth, INITIAL_WINDOW as u64);
    feed(&mut session, &[Frame::signal(1, RST)]);
    session.release_send(key);
    session.release_recv(key);
    assert_eq!(session.stats().window_growth, 0);
}

#[test]
fn a_pong_that_waited_in_a_queue_grows_no_window() {
    let (mut session, key) = with_round_trips([10, 1000]);
    assert!(!read_a_window(&mut session, key, at(1100)));
    assert_eq!(session.stats().window_growth, 0);
}

#[test]
fn a_stream_counts_as_open_from_its_admission() {
    let mut session = Session::client(Config::default().max_own_streams(1));
    let counts = |session: &Session| (session.stats().own_streams, session.stats().waiting_to_open);
    for _ in 0..3 {
        session.open().unwrap();
    }
    assert_eq!(counts(&session), (1, 2));
    sent(&mut session);
    session.set_max_own_streams(2);
    assert_eq!(counts(&session), (2, 1));
}

#[test]
fn a_stream_at_the_high_mark_takes_one_byte_more() {
    let mut session = Session::client(Config::default().watermarks(10, 100).unwrap());
    let key = session.open().unwrap();
    assert_eq!(ready(session.write(key, &[0; 100])).unwrap(), 100);
    assert_eq!(ready(session.write(key, &[0; 100])).unwrap(), 1);
    assert!(session.write(key, &[0]).is_pending());
}

#[test]
fn a_reset_stream_waits_for_accept_until_a_live_one_needs_its_slot() {
    let mut session = Session::server(Config::default().max_peer_streams(2));
    let short_lived = |id| {
        [
            Frame::signal(id, SYN),
            Frame::data(id, &[id as u8]),
            Frame::signal(id, RST),
        ]
    };
    feed(&mut session, &[1, 3, 5].map(short_lived).concat());
    for id in [3, 5] {
        let key = accept(&mut session);
        assert_eq!(read_all(&mut session, key).0, [id]);
    }
    assert!(session.accept().is_pending());
}
