//! The end of a connection, and which requests are then safe to retry (RFC 9113, 6.8 and 8.7).

use sansmux::Action;

use crate::http2::support::*;

#[track_caller]
fn assert_ends_cleanly<S: Role>(peer: &mut Peer<S>) {
    assert!(peer.is_shut_down);
    peer.receive_eof();
    peer.outcome().unwrap().unwrap();
}

#[test]
fn a_server_closes_in_two_stages_and_serves_what_was_in_flight() {
    let mut server = Server::new();
    server.close(30 * SECOND);
    assert_eq!(server.output(), [Frame::go_away(MAX_31_BITS, NO_ERROR)]);
    assert!(server.accept().is_pending());
    server.feed(&[Frame::headers(1, GET).end_stream()]);
    assert_eq!(server.answer_pings(), [Frame::go_away(1, NO_ERROR)]);

    let late = server.exchange(&[Frame::headers(3, POST), Frame::data(3, "x").end_stream()]);
    assert!(late.iter().all(|f| *f == Frame::reset(3, REFUSED_STREAM)));
    let (key, _) = ready(server.accept()).unwrap().unwrap();
    assert!(ready(server.accept()).unwrap().is_none());
    server.respond(key, headers(OK)).unwrap();
    server.finish(key).unwrap();
    assert!(server.output()[0].ends_stream());
    assert_ends_cleanly(&mut server);
}

#[test]
fn the_second_stage_does_not_wait_long_for_the_pong() {
    let mut server = Server::new();
    server.close(30 * SECOND);
    assert_eq!(
        server.wait(SECOND / 2),
        [Frame::go_away(MAX_31_BITS, NO_ERROR)]
    );
    assert_eq!(server.wait(SECOND / 2), [Frame::go_away(0, NO_ERROR)]);
    assert_ends_cleanly(&mut server);
}

#[test]
fn the_pong_of_an_earlier_ping_does_not_start_the_second_stage() {
    let mut server = Server::new();
    server.ping();
    server.output();
    let pong = server.pings.remove(0).with(ACK);
    server.close(30 * SECOND);
    server.output();
    assert_eq!(server.exchange(&[pong]), []);
}

#[test]
fn the_last_id_covers_what_was_accepted_and_never_rises() {
    let mut server = Server::new();
    server.request(POST);
    server.close(30 * SECOND);
    let mut frames = server.wait(SECOND);
    frames.extend(server.exchange(&[Frame::headers(3, GET), Frame::data(0, "x")]));
    let seen = of_kind(&frames, GOAWAY).map(|frame| (frame.word(0), frame.word(1)));
    let expected = [(MAX_31_BITS, NO_ERROR), (1, NO_ERROR), (1, PROTOCOL_ERROR)];
    assert_eq!(seen.collect::<Vec<_>>(), expected);
}

#[test]
fn a_request_whose_block_straddles_the_second_stage_is_served_only_if_it_is_covered() {
    let mut server = Server::new();
    server.request(POST);
    server.close(30 * SECOND);
    let fragments = Frame::headers(3, GET).fragments(20);
    server.feed(&fragments[..1]);
    let last_id = server.wait(SECOND).last().unwrap().word(0);
    server.exchange(&fragments[1..]);
    assert_eq!(ready(server.accept()).unwrap().is_some(), last_id == 3);
}

#[test]
fn accept_is_woken_when_the_last_waiting_request_of_a_closing_server_goes() {
    let mut server = Server::with(Config::default().max_peer_streams(2), &[]);
    for _ in 0..2 {
        server.stream();
    }
    server.feed(&[Frame::reset(1, CANCEL), Frame::headers(5, GET)]);
    server.close(30 * SECOND);
    server.output();
    server.answer_pings();
    server.events();
    assert!(server.accept().is_pending());
    assert_eq!(server.wait(SECOND), [Frame::reset(5, REFUSED_STREAM)]);
    assert!(server.events().contains(&Event::Incoming));
    assert!(ready(server.accept()).unwrap().is_none());
}

#[test]
fn a_server_goes_on_after_a_clients_go_away() {
    let mut server = Server::new();
    let (key, id) = server.stream();
    server.feed(&[Frame::go_away(0, NO_ERROR)]);
    server.assert_unharmed();
    server.put(key, "rest");
    assert_eq!(server.output(), [Frame::data(id, "rest")]);
}

#[test]
fn a_client_finishes_the_covered_requests_and_may_retry_the_others() {
    let mut client = Client::with(Config::default(), &[(MAX_CONCURRENT_STREAMS, 3)]);
    let [covered, second, third, waiting] = [(); 4].map(|()| client.request(POST));
    client.exchange(&[Frame::go_away(MAX_31_BITS, NO_ERROR)]);
    assert!(failure(client.response(waiting)).is_retry_safe());
    assert!(client.open(headers(GET)).unwrap_err().is_retry_safe());
    for (last_id, cut) in [(3, third), (1, second)] {
        assert!(client.response(cut).is_pending());
        client.exchange(&[Frame::go_away(last_id, NO_ERROR)]);
        assert!(failure(client.response(cut)).is_retry_safe());
    }
    client.put(covered, "up");
    client.finish(covered).unwrap();
    assert_eq!(data_len(&client.output()), 2);
    client.exchange(&[Frame::headers(1, OK), Frame::data(1, "down").end_stream()]);
    assert_eq!(client.read_to_end(covered), b"down");
    assert_ends_cleanly(&mut client);
}

#[test]
fn requests_below_a_go_away_with_an_error_finish_if_their_answers_come() {
    let mut client = Client::new();
    let [answered, unanswered, beyond] = [(); 3].map(|()| client.request(POST));
    client.exchange(&[Frame::go_away(3, ENHANCE_YOUR_CALM)]);
    assert!(failure(client.response(beyond)).is_retry_safe());
    assert!(client.open(headers(GET)).unwrap_err().is_retry_safe());
    client.finish(answered).unwrap();
    client.output();
    client.exchange(&[Frame::headers(1, OK), Frame::data(1, "whole").end_stream()]);
    assert_eq!(client.read_to_end(answered), b"whole");
    ready(client.ended(answered)).unwrap();

    assert!(client.response(unanswered).is_pending());
    client.read_failed(sansmux::Cause::new("reset"));
    for error in [
        failure(client.response(unanswered)),
        client.outcome().unwrap().unwrap_err(),
    ] {
        let calm = Some(ErrorCode::new(ENHANCE_YOUR_CALM));
        assert_eq!((error.kind(), error.code()), (ErrorKind::Aborted, calm));
    }
}

/// At an earlier GOAWAY nghttp2 hangs up with the end of the response unsent, and a window update destroys that.
#[test]
fn a_closing_client_sends_its_go_away_only_after_its_last_response() {
    let mut client = Client::new();
    let key = client.request(GET);
    client.finish(key).unwrap();
    client.close(30 * SECOND);
    assert_eq!(of_kind(&client.wait(5 * SECOND), GOAWAY).count(), 0);
    assert!(!client.is_shut_down);
    let frames = client.exchange(&[Frame::headers(1, OK).end_stream()]);
    assert!(frames.contains(&Frame::go_away(0, NO_ERROR)));
    assert_ends_cleanly(&mut client);
    assert_eq!(ready(client.response(key)).unwrap().status(), Some(200));
}

#[test]
fn a_request_is_safe_to_retry_only_if_the_server_cannot_have_acted_on_it() {
    let ok = || Frame::headers(1, OK);
    for (frames, is_safe) in [
        (vec![Frame::reset(1, REFUSED_STREAM)], true),
        (vec![Frame::go_away(0, NO_ERROR)], true),
        (vec![Frame::go_away(0, INTERNAL_ERROR)], true),
        (vec![Frame::go_away(1, NO_ERROR)], false),
        (vec![Frame::go_away(1, INTERNAL_ERROR)], false),
        (vec![Frame::reset(1, CANCEL)], false),
        (vec![Frame::reset(1, NO_ERROR)], false),
        (vec![Frame::data(0, "x")], false),
        (vec![ok(), Frame::reset(1, REFUSED_STREAM)], false),
        (vec![ok(), Frame::go_away(0, NO_ERROR)], false),
        (vec![], false),
    ] {
        let mut client = Client::new();
        let written = client.request(POST);
        let unwritten = client.open(headers(POST)).unwrap();
        client.feed(&frames);
        client.receive_eof();
        assert_eq!(
            failure(client.recv(written)).is_retry_safe(),
            is_safe,
            "{frames:?}"
        );
        assert!(
            failure(client.response(unwritten)).is_retry_safe(),
            "{frames:?}"
        );
    }
}

#[test]
fn a_request_that_the_application_has_seen_is_never_refused() {
    let mut server = Server::new();
    server.request(POST);
    server.close(2 * SECOND);
    let frames = server.wait(3 * SECOND);
    assert!(!frames.contains(&Frame::reset(1, REFUSED_STREAM)));
    assert!(of_kind(&frames, GOAWAY).all(|frame| frame.word(0) >= 1));
    assert_eq!(
        server.outcome().unwrap().unwrap_err().kind(),
        ErrorKind::CutOff
    );
}

fn a_go_away_with_an_error_gives_its_code_and_its_text<S: Role>() {
    for code in [ENHANCE_YOUR_CALM, 0xff] {
        let mut peer = Peer::<S>::new();
        let (key, id) = peer.stream();
        let mut go_away = Frame::go_away(u32::from(S::IS_CLIENT), code);
        go_away.payload.extend(b"too_many_pings\xff\n");
        peer.exchange(&[Frame::data(id, "part"), go_away]);
        peer.receive_eof();
        peer.output();
        let (bytes, end) = peer.read_all(key);
        assert_eq!(bytes, b"part");
        for error in [failure(end), peer.outcome().unwrap().unwrap_err()] {
            assert_eq!(error.code(), Some(ErrorCode::new(code)));
            assert!(error.to_string().contains("too_many_pings"), "{error}");
        }
    }
}

fn a_connection_error_wakes_every_stream_and_sends_no_more_data<S: Role>() {
    let mut peer = Peer::<S>::new();
    let (key, _) = peer.stream();
    peer.put(key, "unsent");
    peer.events();
    let frames = peer.exchange(&[Frame::data(0, "x")]);
    assert_eq!(outline(&frames), [(GOAWAY, 0)]);
    assert_eq!(frames[0].word(0), u32::from(!S::IS_CLIENT));
    assert!(peer.events().contains(&Event::Readable(key)));
    assert_eq!(
        failure(peer.recv(key)).code(),
        Some(ErrorCode::new(PROTOCOL_ERROR))
    );
}

in_both_roles! {
    a_go_away_with_an_error_gives_its_code_and_its_text,
    a_connection_error_wakes_every_stream_and_sends_no_more_data,
}

#[test]
fn a_close_with_no_timeout_that_is_repeated_during_the_shutdown_still_ends() {
    let mut client = Client::new();
    let key = client.request(POST);
    client.put(key, "body");
    client.finish(key).unwrap();
    client.output();
    client.feed(&[
        Frame::headers(1, OK).end_stream(),
        Frame::go_away(1, NO_ERROR),
    ]);
    let (batch, now) = (client.hold_batch(), client.now);
    client.write_out(batch);
    assert!(matches!(client.poll_action(now), Some(Action::NeedFlush)));
    client.flush_done(now);
    assert!(matches!(
        client.poll_action(now),
        Some(Action::NeedShutdown)
    ));
    client.close(Duration::MAX);
    client.shutdown_done(now);
    client.wait(400 * SECOND);
    assert_eq!(
        client.outcome().unwrap().unwrap_err().kind(),
        ErrorKind::CutOff
    );
}
