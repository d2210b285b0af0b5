//! A wrong call is an error or does nothing, and harms no stream.

use sansmux::bytes::Buf;
use sansmux::{Action, ErrorKind, Machine, Streams};

use crate::yamux::support::*;

#[test]
fn a_stale_or_foreign_key_is_an_error_and_touches_no_stream() {
    let (mut session, mut other) = (client(), client());
    let (stale, foreign) = (session.open().unwrap(), other.open().unwrap());
    assert_eq!(
        ready(session.write(foreign, b"x")).unwrap_err().kind(),
        ErrorKind::Misuse
    );
    session.release_send(stale);
    session.release_recv(stale);
    let live = session.open().unwrap();
    assert_eq!(live.index(), stale.index());
    for key in [stale, foreign] {
        assert_eq!(
            ready(session.recv(key)).unwrap_err().kind(),
            ErrorKind::Misuse
        );
        assert_eq!(session.finish(key).unwrap_err().kind(), ErrorKind::Misuse);
        session.reset(key, None);
        session.release_send(key);
    }
    assert_eq!(ready(session.write(live, b"x")).unwrap(), 1);
}

#[test]
fn misplaced_reports_and_foreign_batches_do_nothing() {
    let (mut session, mut other) = (client(), client());
    let key = session.open().unwrap();
    let (Some(Action::NeedWrite(own)), Some(Action::NeedWrite(mut foreign))) =
        (session.poll_action(NOW), other.poll_action(NOW))
    else {
        panic!("both have frames");
    };
    foreign.advance(usize::MAX);
    session.write_done(NOW, foreign);
    session.flush_done(NOW);
    session.shutdown_done(NOW);
    assert!(session.poll_action(NOW).is_none() && session.flush(key).is_pending());

    let len = own.remaining();
    session.write_done(NOW, own);
    assert_eq!(output_at(&mut session, NOW).len(), len);
    ready(session.flush(key)).unwrap();
}

#[test]
fn a_write_after_the_finish_is_an_error_and_a_second_finish_is_not() {
    let mut session = client();
    let key = session.open().unwrap();
    session.finish(key).unwrap();
    session.finish(key).unwrap();
    assert_eq!(
        ready(session.write(key, b"x")).unwrap_err().kind(),
        ErrorKind::Misuse
    );
}
