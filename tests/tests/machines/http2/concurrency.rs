//! SETTINGS_MAX_CONCURRENT_STREAMS (RFC 9113, 5.1.2).

use crate::http2::support::*;

fn limit(streams: u32) -> Frame {
    Frame::settings(&[(MAX_CONCURRENT_STREAMS, streams)])
}

fn limited_client(streams: u32) -> Client {
    Client::with(Config::default(), &[(MAX_CONCURRENT_STREAMS, streams)])
}

fn queue(client: &mut Client, name: &str) -> StreamKey {
    let key = client.open(headers(GET).with("x-name", name)).unwrap();
    client.finish(key).unwrap();
    key
}

fn queue_all(client: &mut Client, names: &[&str]) {
    for name in names {
        queue(client, name);
    }
}

/// The id and the name of each request.
fn started(frames: &[Frame]) -> Vec<(u32, &str)> {
    let heads = of_kind(frames, HEADERS);
    heads
        .map(|f| (f.stream, f.field("x-name").unwrap()))
        .collect()
}

fn respond(id: u32) -> Frame {
    Frame::headers(id, OK).end_stream()
}

#[test]
fn requests_behind_a_blocked_transport_obey_a_limit_that_is_lowered_meanwhile() {
    for lowered in [0, 1, 2] {
        let mut client = limited_client(10);
        queue_all(&mut client, &["a", "b"]);
        let blocked = client.hold_batch();
        queue_all(&mut client, &["c", "d", "e"]);
        client.feed(&[limit(lowered)]);
        assert_eq!(started(&client.write_out(blocked)), [(1, "a"), (3, "b")]);
        assert_eq!(client.output(), [Frame::settings_ack()]);

        let mut frames = client.exchange(&[respond(1), respond(3)]);
        assert_eq!(started(&frames).len(), lowered as usize);
        queue(&mut client, "f");
        frames.extend(client.exchange(&[limit(10)]));
        assert_eq!(started(&frames), [(5, "c"), (7, "d"), (9, "e"), (11, "f")]);
    }
}

#[test]
fn a_request_that_is_cancelled_while_it_waits_sends_nothing() {
    let mut client = limited_client(1);
    let [reserved, reset, dropped, _] = ["a", "b", "c", "d"].map(|name| queue(&mut client, name));
    client.reset(reserved, None);
    client.reset(reset, None);
    assert!(failure(client.response(reset)).is_retry_safe());
    client.reset(dropped, None);
    client.release(dropped);
    let unfinished = client.open(headers(POST)).unwrap();
    client.release(unfinished);
    let frames = client.output();
    assert_eq!((frames.len(), started(&frames)), (1, vec![(1, "d")]));
    assert_eq!(client.exchange(&[respond(1)]), []);
}

#[test]
fn a_client_assumes_a_limit_of_100_until_settings_come() {
    let mut client = Client::silent(Config::default());
    queue_all(&mut client, &["a"; 150]);
    assert_eq!(started(&client.output()).len(), 100);
    assert_eq!(started(&client.exchange(&[Frame::settings(&[])])).len(), 50);
}

#[test]
fn a_half_closed_stream_keeps_its_place_and_a_reset_frees_it_first() {
    let mut client = limited_client(1);
    let first = client.request(POST);
    let error = client.try_open(headers(GET)).unwrap_err();
    assert!(error.kind() == ErrorKind::LimitExceeded && error.is_retry_safe());
    let second = queue(&mut client, "a");
    assert_eq!(client.exchange(&[respond(1)]), []);
    assert!(client.admitted(second).is_pending());
    client.reset(first, None);
    assert_eq!(outline(&client.output()), [(RST_STREAM, 1), (HEADERS, 3)]);
    assert!(client.events().contains(&Event::Admitted(second)));
}

#[test]
fn a_stream_over_the_limit_is_refused_and_the_others_live() {
    let mut server = Server::with(Config::default().max_peer_streams(2), &[]);
    let [first, _] = [(); 2].map(|()| server.request(POST));
    let excess = [Frame::headers(5, POST), Frame::data(5, "x").end_stream()];
    let refusal = StreamError(REFUSED_STREAM, "max_peer_streams");
    server.judge_message(&excess, refusal).unwrap();
    assert_eq!(server.stats().refused_streams, 1);
    server.feed(&[Frame::reset(1, CANCEL)]);
    server.release(first);
    server
        .judge_message(&[Frame::headers(7, GET)], Tolerated)
        .unwrap();
}

#[test]
fn a_request_within_the_limit_waits_while_ended_streams_are_held() {
    let mut server = Server::with(Config::default().max_peer_streams(1), &[]);
    let (key, id) = server.stream();
    server.finish(key).unwrap();
    server.exchange(&[Frame::data(id, "").end_stream()]);
    assert_eq!(server.exchange(&[Frame::headers(3, GET)]), []);
    assert!(server.accept().is_pending());
    server.events();
    server.release(key);
    assert_eq!(server.events(), [Event::Incoming]);
    assert!(ready(server.accept()).unwrap().is_some());
}

#[test]
fn a_stream_that_both_ends_finished_frees_its_place_though_a_reset_was_owed() {
    for end in [Frame::data(1, "x"), Frame::headers(1, &[("a", "b")])] {
        let mut server = Server::with(Config::default().max_peer_streams(1), &[]);
        let (key, _) = server.stream();
        server.finish(key).unwrap();
        server.output();
        server.release(key);
        server
            .judge_message(&[end.end_stream(), Frame::headers(3, GET)], Tolerated)
            .unwrap();
    }
}

#[test]
fn a_server_takes_100_streams_until_its_limit_is_acknowledged() {
    let mut server = Server::greeted(Config::default().max_peer_streams(2), &[]);
    let requests: Vec<_> = (0..101).map(|n| Frame::headers(2 * n + 1, GET)).collect();
    assert_eq!(
        server.exchange(&requests),
        [Frame::reset(201, REFUSED_STREAM)]
    );
}

#[test]
fn a_lowered_limit_binds_a_client_from_its_acknowledgement() {
    let mut server = Server::new();
    server.set_max_peer_streams(0);
    assert_eq!(server.output(), [limit(0)]);
    let running = server.request(POST);
    let frames = server.exchange(&[Frame::settings_ack(), Frame::headers(3, GET)]);
    assert_eq!(frames, [Frame::reset(3, REFUSED_STREAM)]);
    server.set_max_peer_streams(2);
    assert_eq!(server.output(), [limit(2)]);
    server.request(GET);
    server.judge_stream(running, Tolerated).unwrap();
}

#[test]
fn a_first_flight_over_the_limit_is_handed_out_within_it_and_none_is_lost() {
    let mut server = Server::greeted(Config::default().max_peer_streams(4).no_keep_alive(), &[]);
    let flight = (0..100).map(|index| Frame::headers(2 * index + 1, GET).end_stream());
    server.exchange(&flight.collect::<Vec<_>>());
    server.exchange(&[Frame::settings_ack()]);
    for _ in 0..25 {
        let keys = [(); 4].map(|()| ready(server.accept()).unwrap().unwrap().0);
        assert!(server.accept().is_pending());
        // Handlers that take longer than the accept deadline.
        server.wait(100 * SECOND);
        server.events();
        for key in keys {
            server.respond(key, headers(OK)).unwrap();
            server.finish(key).unwrap();
            server.release(key);
        }
        server.wait(SECOND);
        let is_more = server.stats().waiting_for_accept > 0;
        assert_eq!(server.events().contains(&Event::Incoming), is_more);
    }
    assert_eq!(of_kind(&server.log, HEADERS).count(), 100);
    assert_eq!(of_kind(&server.log, RST_STREAM).count(), 0);
}

#[test]
fn requests_that_nobody_accepts_are_all_refused_at_once_or_when_they_block_the_others() {
    let flight = |server: &mut Server| {
        let heads = (0..20).map(|index| Frame::headers(2 * index + 1, POST));
        server.exchange(&heads.collect::<Vec<_>>());
    };
    let config = Config::default().max_peer_streams(4).no_keep_alive();
    let mut server = Server::greeted(config.clone(), &[]);
    flight(&mut server);
    assert_eq!(of_kind(&server.wait(31 * SECOND), RST_STREAM).count(), 20);

    let mut server = Server::greeted(config.receive_budget(65_535).unwrap(), &[]);
    flight(&mut server);
    let _running = [(); 4].map(|()| ready(server.accept()).unwrap());
    server.wait(100 * SECOND);
    server.feed(&body(39, INITIAL_WINDOW));
    assert_eq!(server.wait(29 * SECOND), []);
    assert_eq!(of_kind(&server.wait(2 * SECOND), RST_STREAM).count(), 16);
}

#[test]
fn a_stream_that_both_ends_have_finished_frees_its_place_though_our_reset_is_still_owed() {
    let mut server = Server::with(Config::default().max_peer_streams(1), &[]);
    let (key, id) = server.stream();
    server.finish(key).unwrap();
    server.output();
    server.reset(key, None);
    server.release(key);
    let next = Frame::headers(3, GET);
    assert_eq!(
        server.exchange(&[Frame::data(id, "").end_stream(), next]),
        []
    );
    assert!(ready(server.accept()).unwrap().is_some());
}
