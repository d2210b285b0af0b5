//! What a close, the end of input and a released half do to the streams that they find.

use std::time::Duration;

use sansmux::negotiate::Plan;
use sansmux::{Action, Cause, ErrorKind, Event, Machine, Origin, Streams};
use sansmux_tests::harness::assert_fails;
use sansmux_tests::raw_yamux::{FIN, Frame, RST, SYN};

use crate::yamux::support::*;

#[test]
fn a_close_refuses_the_streams_that_wait_for_accept() {
    let mut session = server();
    feed(&mut session, &[Frame::signal(1, SYN)]);
    session.close(Duration::from_secs(1));
    assert_eq!(
        sent(&mut session),
        [Frame::signal(1, RST), Frame::go_away(0)]
    );
}

#[test]
fn a_whole_reply_is_still_sent_after_the_end_of_input() {
    let mut session = server();
    feed(&mut session, &[Frame::signal(1, SYN | FIN)]);
    let key = accept(&mut session);
    ready(session.write(key, b"reply")).unwrap();
    session.finish(key).unwrap();
    session.receive_eof();
    assert!(sent(&mut session).contains(&Frame::data(1, b"reply")));
    session.outcome().unwrap().unwrap();
}

#[test]
fn the_end_of_input_fails_a_reader_before_anything_more_is_written() {
    let mut session = client();
    let key = session.open().unwrap();
    session.finish(key).unwrap();
    sent(&mut session);
    session.receive_eof();
    assert_eq!(
        ready(session.recv(key)).unwrap_err().kind(),
        ErrorKind::ConnectionLost
    );
}

#[test]
fn a_released_send_half_cannot_be_flushed() {
    let mut session = client();
    let key = session.open().unwrap();
    sent(&mut session);
    session.release_send(key);
    assert_eq!(
        ready(session.flush(key)).unwrap_err().kind(),
        ErrorKind::Misuse
    );
}

#[test]
fn a_stream_that_is_not_accepted_has_no_events() {
    let mut session = server();
    feed(
        &mut session,
        &[
            Frame::signal(1, SYN),
            Frame::data(1, b"x"),
            Frame::signal(1, RST),
        ],
    );
    assert!(matches!(session.poll_event(), Some(Event::Incoming)));
    assert!(session.poll_event().is_none());
}

#[test]
fn an_agreed_stream_with_unsent_bytes_outlives_the_negotiations_timeout() {
    let timeout = Duration::from_secs(1);
    let mut session = client();
    let key = session.open().unwrap();
    let plan = Plan::dial(["/a"]).unwrap().timeout(timeout).unwrap();
    session.negotiate(key, &plan).unwrap();
    sent(&mut session);
    feed(
        &mut session,
        &[Frame::data(1, b"\x13/multistream/1.0.0\n\x03/a\n")],
    );
    ready(session.write(key, b"unsent")).unwrap();
    session.tick(NOW + timeout);
    assert_eq!(sent(&mut session), [Frame::data(1, b"unsent")]);
}

#[test]
fn bytes_that_follow_the_peers_close_and_meet_a_reset_are_reported() {
    let mut session = client();
    let key = session.open().unwrap();
    output_at(&mut session, NOW);
    ready(session.write(key, b"late")).unwrap();
    session.finish(key).unwrap();
    session.release_send(key);
    session.release_recv(key);
    session.receive_eof();
    while let Some(action) = session.poll_action(NOW) {
        if matches!(action, Action::NeedShutdown) {
            session.write_failed(Cause::new("not connected"));
        } else {
            carry_out(&mut session, NOW, action, usize::MAX);
        }
    }
    assert_fails(
        session.outcome().unwrap(),
        ErrorKind::CutOff,
        Origin::Transport,
    );
}
