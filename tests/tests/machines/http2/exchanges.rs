//! The course of a request and its response (RFC 9113, 8.1).

use crate::http2::support::*;

const SUM: &Fields = &[("x-sum", "1")];

fn a_message_without_a_body_is_one_frame<S: Role>() {
    let mut peer = Peer::<S>::new();
    let key = S::give_head(&mut peer, headers(S::OUTBOUND)).unwrap();
    peer.finish(key).unwrap();
    let frames = peer.output();
    assert_eq!(outline(&frames), [(HEADERS, 1)]);
    assert!(frames[0].ends_stream());
}

fn trailers_wait_behind_data_that_has_no_credit<S: Role>() {
    let mut peer = Peer::<S>::with(Config::default(), &[(INITIAL_WINDOW_SIZE, 2)]);
    let key = S::give_head(&mut peer, headers(S::OUTBOUND)).unwrap();
    peer.put(key, "abcd");
    peer.send_trailers(key, headers(SUM)).unwrap();
    assert_eq!(outline(&peer.output()), [(HEADERS, 1), (DATA, 1)]);
    assert!(peer.flush(key).is_pending());
    let frames = peer.exchange(&[Frame::window_update(1, 2)]);
    assert_eq!(frames[0], Frame::data(1, "cd"));
    assert!(frames[1].ends_stream() && frames[1].field("x-sum") == Some("1"));
    ready(peer.flush(key)).unwrap();
}

fn trailers_straight_after_the_head_are_a_block_of_their_own<S: Role>() {
    let mut peer = Peer::<S>::new();
    let key = S::give_head(&mut peer, headers(S::OUTBOUND)).unwrap();
    peer.send_trailers(key, headers(SUM)).unwrap();
    assert_misuse(peer.send_trailers(key, headers(&[("x-sum", "2")])));
    let frames = peer.output();
    let shape = frames.iter().map(|f| (f.ends_stream(), f.field("x-sum")));
    assert_eq!(
        shape.collect::<Vec<_>>(),
        [(false, None), (true, Some("1"))]
    );
}

fn trailers_are_there_once_the_peer_has_finished<S: Role>() {
    let mut peer = Peer::<S>::new();
    let [with, without] = [peer.stream().0, peer.stream().0];
    peer.feed(&[Frame::data(1, "body")]);
    assert_misuse(peer.peer_trailers(with));
    peer.feed(&[
        Frame::headers(1, SUM).end_stream(),
        Frame::data(3, "").end_stream(),
    ]);
    assert_eq!(peer.read_to_end(with), b"body");
    assert_eq!(peer.peer_trailers(with).unwrap(), Some(&headers(SUM)));
    assert_eq!(peer.peer_trailers(without).unwrap(), None);
}

fn an_abandoned_body_ends_in_a_reset_behind_its_bytes<S: Role>() {
    let mut peer = Peer::<S>::new();
    let key = S::give_head(&mut peer, headers(S::OUTBOUND)).unwrap();
    peer.put(key, "part");
    peer.release(key);
    let frames = peer.output();
    assert!(frames[0].kind == HEADERS && !frames[0].ends_stream());
    assert_eq!(
        frames[1..],
        [Frame::data(1, "part"), Frame::reset(1, CANCEL)]
    );
}

fn a_head_that_a_reset_overtook_is_not_reported_as_flushed<S: Role>() {
    let mut peer = Peer::<S>::new();
    let key = S::give_head(&mut peer, headers(S::OUTBOUND)).unwrap();
    peer.reset(key, None);
    assert_eq!(failure(peer.flush(key)).kind(), ErrorKind::Reset);
}

in_both_roles! {
    a_head_that_a_reset_overtook_is_not_reported_as_flushed,
    a_message_without_a_body_is_one_frame,
    trailers_wait_behind_data_that_has_no_credit,
    trailers_straight_after_the_head_are_a_block_of_their_own,
    trailers_are_there_once_the_peer_has_finished,
    an_abandoned_body_ends_in_a_reset_behind_its_bytes,
}

#[test]
fn informational_heads_come_in_order_before_the_response() {
    let mut client = Client::new();
    let key = client.request(POST);
    assert!(client.informational(key).is_pending());
    client.events();
    client.feed(&["100", "103"].map(|status| Frame::headers(1, &[(":status", status)])));
    assert_eq!(client.events(), [Event::Readable(key)]);
    assert!(client.response(key).is_pending());
    for status in [100, 103] {
        let head = ready(client.informational(key)).unwrap().unwrap();
        assert_eq!(head.status(), Some(status));
    }
    client.feed(&[Frame::headers(1, OK)]);
    assert_eq!(client.events(), [Event::Readable(key)]);
    assert_eq!(ready(client.informational(key)).unwrap(), None);
    assert_eq!(ready(client.response(key)).unwrap().status(), Some(200));
    assert_misuse(ready(client.response(key)));
}

#[test]
fn a_server_sends_its_heads_in_order_and_no_body_before_the_final_one() {
    let mut server = Server::new();
    let key = server.request(POST);
    for status in [100, 103, 200] {
        assert_misuse(ready(server.write(key, b"x")));
        assert_misuse(server.finish(key));
        assert_misuse(server.finish_with_trailers(key, headers(SUM)));
        server.respond(key, Headers::response(status)).unwrap();
    }
    assert_misuse(server.respond(key, Headers::response(200)));
    assert_misuse(server.respond(key, Headers::response(100)));
    server.finish(key).unwrap();
    let frames = server.output();
    let heads = frames
        .iter()
        .map(|f| (f.field(":status").unwrap(), f.ends_stream()));
    assert_eq!(
        heads.collect::<Vec<_>>(),
        [("100", false), ("103", false), ("200", true)]
    );
}

#[test]
fn an_early_response_is_sent_whole_before_the_upload_is_stopped() {
    let mut server = Server::with(Config::default(), &[(INITIAL_WINDOW_SIZE, 2)]);
    let (key, id) = server.stream();
    server.put(key, "full");
    server.finish(key).unwrap();
    server.release(key);
    assert_eq!(server.exchange(&body(id, 10)), [Frame::data(id, "fu")]);
    let expected = [
        Frame::data(id, "ll").end_stream(),
        Frame::reset(id, NO_ERROR),
    ];
    assert_eq!(server.exchange(&[Frame::window_update(id, 2)]), expected);
    assert_eq!(server.exchange(&body(id, 10)), []);
}

#[test]
fn an_early_response_is_delivered_whole_and_stops_the_upload() {
    let mut client = Client::new();
    let key = client.request(POST);
    client.put(key, [0; 100_000]);
    let early = [
        Frame::headers(1, OK),
        Frame::data(1, "full"),
        Frame::headers(1, SUM).end_stream(),
        Frame::reset(1, NO_ERROR),
    ];
    assert_eq!(client.exchange(&early), []);
    assert_eq!(ready(client.response(key)).unwrap().status(), Some(200));
    assert_eq!(client.read_to_end(key), b"full");
    assert_eq!(client.trailers(key).unwrap(), Some(&headers(SUM)));
    assert_eq!(
        failure(client.write(key, b"x")).code(),
        Some(ErrorCode::new(NO_ERROR))
    );
}

#[test]
fn an_upload_goes_on_after_the_response_has_ended() {
    let mut client = Client::new();
    let key = client.request(POST);
    client.feed(&[Frame::headers(1, OK).end_stream()]);
    client.release_recv(key);
    client.put(key, "more");
    client.finish(key).unwrap();
    assert_eq!(client.output(), [Frame::data(1, "more").end_stream()]);
}

#[test]
fn a_stream_that_is_dropped_before_its_response_is_cancelled() {
    let mut server = Server::new();
    let key = server.request(GET);
    server.release(key);
    assert_eq!(server.output(), [Frame::reset(1, CANCEL)]);

    let mut client = Client::new();
    let key = client.request(GET);
    client.finish(key).unwrap();
    client.release(key);
    assert_eq!(
        client.output(),
        [Frame::data(1, "").end_stream(), Frame::reset(1, CANCEL)]
    );
}
