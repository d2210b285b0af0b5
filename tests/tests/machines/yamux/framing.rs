//! yamux's frames and rules, in each dialect.

use sansmux::negotiate::Plan;
use sansmux::yamux::{Config, Session};
use sansmux::{ErrorCode, ErrorKind, Machine, Origin, Streams, Time};
use sansmux_tests::raw_yamux::{ACK, FIN, Frame, INITIAL_WINDOW, Kind, RST, SYN};

use crate::yamux::support::*;

fn data(flags: u16, payload: &[u8]) -> Frame {
    Frame {
        flags,
        ..Frame::data(1, payload)
    }
}

#[test]
fn a_stream_is_opened_written_and_finished_with_the_specified_bytes() {
    let mut session = client();
    sent(&mut session);
    let key = session.open().unwrap();
    ready(session.write(key, b"hi")).unwrap();
    session.finish(key).unwrap();
    let expected = [
        &[0, 1, 0, 1, 0, 0, 0, 1, 0, 0, 0, 0][..],
        &[0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 2, b'h', b'i'],
        &[0, 0, 0, 4, 0, 0, 0, 1, 0, 0, 0, 0],
    ];
    assert_eq!(output_at(&mut session, NOW), expected.concat());
}

#[test]
fn every_dialect_at_every_split_reads_the_same() {
    let (syn, fin) = (Frame::signal(1, SYN), Frame::signal(1, FIN));
    let stray_pong = Frame::header(Kind::Ping, ACK, 0, 77);
    let dialects = [
        vec![syn.clone(), data(0, b"hello"), fin.clone()],
        vec![data(SYN | FIN, b"hello")],
        vec![
            data(SYN, b"he"),
            data(0, b""),
            data(0, b"llo"),
            data(FIN, b""),
        ],
        vec![
            Frame::ping(1),
            stray_pong,
            data(SYN | 0x40, b"hello"),
            fin.clone(),
            fin.clone(),
        ],
        vec![
            Frame::data(9, b"unknown"),
            syn.clone(),
            Frame::window_update(7, 1),
            data(ACK | FIN, b"hello"),
        ],
        vec![syn, Frame::go_away(0), data(0, b"hello"), fin],
    ];
    for frames in dialects {
        let bytes = encoded(&frames);
        for step in 1..=bytes.len() {
            let mut session = server();
            bytes
                .chunks(step)
                .for_each(|piece| session.receive(NOW, piece));
            let key = accept(&mut session);
            assert_eq!(sent(&mut session), [Frame::signal(1, ACK)]);
            let (read, end) = read_all(&mut session, key);
            assert_eq!(read, b"hello", "{frames:?} in steps of {step}");
            ready(end).unwrap();
        }
    }
}

#[test]
fn syn_ids_may_come_in_any_order() {
    let mut session = server();
    feed(
        &mut session,
        &[Frame::signal(7, SYN), Frame::signal(3, SYN)],
    );
    for id in [7, 3] {
        let key = accept(&mut session);
        assert_eq!(session.stream_stats(key).unwrap().id.unwrap().get(), id);
    }
}

#[test]
fn each_broken_rule_ends_the_connection_with_go_away_and_its_name() {
    let too_long = |id| encoded(&[Frame::header(Kind::Data, 0, id, INITIAL_WINDOW as u32)]);
    let cases = [
        (b"GET / HTTP/1.1\r\n".to_vec(), "version 71"),
        (vec![0, 4, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0], "unknown type 4"),
        (encoded(&[Frame::signal(2, SYN)]), "not one of its own"),
        (encoded(&[Frame::signal(0, SYN)]), "not one of its own"),
        (encoded(&[Frame::signal(1, SYN)]), "already open"),
        (too_long(1), "exceeds its credit"),
        (
            encoded(&[Frame::header(Kind::Data, 0, 5, u32::MAX)]),
            "exceeds its credit",
        ),
        (encoded(&[Frame::window_update(1, u32::MAX)]), "overflow"),
    ];
    for (bytes, rule) in cases {
        let mut session = server();
        feed(&mut session, &[data(SYN, b"kept")]);
        let key = accept(&mut session);
        session.receive(NOW, &bytes);
        assert_eq!(sent(&mut session), [Frame::go_away(1)], "{rule}");
        session.receive_eof();

        let (read, end) = read_all(&mut session, key);
        assert_eq!(read, b"kept");
        for error in [
            ready(end).unwrap_err(),
            session.outcome().unwrap().unwrap_err(),
        ] {
            assert_eq!(
                (error.kind(), error.origin()),
                (ErrorKind::Protocol, Origin::Peer)
            );
            assert!(error.to_string().contains(rule), "{error}");
        }
    }
}

#[test]
fn data_after_fin_costs_only_its_stream() {
    let mut session = server();
    feed(&mut session, &[data(SYN | FIN, b"whole")]);
    let key = accept(&mut session);
    feed(&mut session, &[data(0, b"late")]);
    assert_eq!(
        sent(&mut session),
        [Frame::signal(1, ACK), Frame::signal(1, RST)]
    );
    assert_eq!(read_all(&mut session, key).0, b"whole");
    assert!(session.open().is_ok());
}

#[test]
fn reset_codes_are_always_read_and_never_taken_for_credit() {
    let mut session = client();
    let key = session.open().unwrap();
    sent(&mut session);
    let reset = Frame::header(Kind::WindowUpdate, RST | FIN, 1, u32::MAX);
    feed(&mut session, &[Frame::signal(1, ACK), reset]);
    let error = ready(session.recv(key)).unwrap_err();
    assert_eq!(
        (error.kind(), error.code()),
        (ErrorKind::Reset, Some(ErrorCode::new(u32::MAX)))
    );
    assert!(session.open().is_ok());
}

#[test]
fn reset_codes_are_sent_only_when_switched_on() {
    for (switch, length) in [(false, 0), (true, 42)] {
        let mut session = Session::client(Config::default().send_reset_codes(switch));
        let key = session.open().unwrap();
        sent(&mut session);
        session.reset(key, Some(ErrorCode::new(42)));
        assert_eq!(
            sent(&mut session),
            [Frame::header(Kind::WindowUpdate, RST, 1, length)]
        );
    }
}

#[test]
fn a_refusal_is_a_reset_with_no_acknowledgement_before_it() {
    let mut listener = server();
    feed(&mut listener, &[Frame::signal(1, SYN)]);
    assert!(ready(listener.refuse()).unwrap());
    assert_eq!(sent(&mut listener), [Frame::signal(1, RST)]);

    for flags in [RST, ACK | RST] {
        let mut dialer = client();
        let key = dialer.open().unwrap();
        sent(&mut dialer);
        feed(&mut dialer, &[Frame::signal(1, flags)]);
        assert_eq!(
            ready(dialer.recv(key)).unwrap_err().kind(),
            ErrorKind::Refused
        );
    }
}

#[test]
fn flags_behind_a_payload_that_resets_its_stream_do_the_same_at_every_split() {
    for flag in [RST, FIN] {
        let bytes = encoded(&[data(flag, b"\x03no\n and more")]);
        let answers = (0..bytes.len()).map(|split| {
            let mut session = server();
            feed(&mut session, &[Frame::signal(1, SYN)]);
            let key = accept(&mut session);
            let plan = Plan::listen(["/a"]).unwrap();
            session.negotiate(key, &plan).unwrap();
            sent(&mut session);
            session.receive(Time::ZERO, &bytes[..split]);
            session.receive(Time::ZERO, &bytes[split..]);
            let has_finished = session.stream_stats(key).unwrap().has_peer_finished;
            (sent(&mut session), has_finished)
        });
        for answer in answers {
            assert_eq!(answer, (vec![Frame::signal(1, RST)], false));
        }
    }
}

#[test]
fn an_ack_that_only_precedes_a_reset_grants_no_credit() {
    let config = Config::default().stream_window(1 << 20, 1 << 20).unwrap();
    let mut session = Session::server(config);
    feed(
        &mut session,
        &[Frame::signal(1, SYN), Frame::data(1, b"unread")],
    );
    let key = accept(&mut session);
    session.reset(key, None);
    assert_eq!(
        sent(&mut session),
        [Frame::signal(1, ACK), Frame::signal(1, RST)]
    );
}

#[test]
fn a_larger_initial_window_rides_on_syn_and_ack() {
    let config = Config::default().stream_window(1 << 20, 1 << 20).unwrap();
    let mut session = Session::server(config);
    feed(&mut session, &[Frame::signal(1, SYN)]);
    accept(&mut session);
    session.open().unwrap();
    let extra = (1 << 20) - INITIAL_WINDOW as u32;
    let window = |flags, id| Frame::header(Kind::WindowUpdate, flags, id, extra);
    assert_eq!(sent(&mut session), [window(SYN, 2), window(ACK, 1)]);
}

#[test]
fn a_go_away_with_a_code_fails_the_connection_with_that_code() {
    let mut session = client();
    feed(&mut session, &[Frame::go_away(4097)]);
    let error = session.open().unwrap_err();
    assert_eq!(
        (error.origin(), error.code()),
        (Origin::Peer, Some(ErrorCode::new(4097)))
    );
}
