//! The order of responses (RFC 9218).

use sansmux::Urgency;

use crate::http2::support::*;

/// The first three turns at most, when each request gets a long response. The responses are queued
/// last to first, after `updates`.
fn order(server: &mut Server, priorities: &[Option<&str>], updates: &[Frame]) -> Vec<u32> {
    let request = |priority: &Option<&str>| {
        let field = priority.map(|value| ("priority", value));
        server.request(&plus(GET, field.as_slice()))
    };
    let keys: Vec<_> = priorities.iter().map(request).collect();
    server.feed(&[0, 1, 3].map(|id| Frame::window_update(id, 1 << 20)));
    server.feed(updates);
    for key in keys.into_iter().rev() {
        server.respond(key, headers(OK)).unwrap();
        server.put(key, [0; 40_000]);
        server.finish(key).unwrap();
    }
    let mut turns = streams_of(&server.output(), DATA);
    turns.dedup();
    turns.truncate(3);
    turns
}

/// Two answered requests whose bodies go one at a time.
fn sequential_pair(server: &mut Server) -> [StreamKey; 2] {
    [(); 2].map(|()| {
        let head = Frame::headers(server.next_id, &plus(GET, &[("priority", "u=3")]));
        let (key, _) = server.head(&[head.end_stream()]).unwrap();
        server.respond(key, headers(OK)).unwrap();
        server.output();
        key
    })
}

fn client_of_a_server_with_new_priorities() -> Client {
    Client::with(Config::default(), &[(NO_RFC7540_PRIORITIES, 1)])
}

#[test]
fn the_priority_field_sets_the_order() {
    for (priorities, expected) in [
        ([Some("u=2"), None], &[1, 3][..]),
        ([Some("u=7"), Some("u=0")], &[3, 1]),
        ([Some("x=\"u=7, i\", u=1;y, z=(1 2)"), Some("u=2")], &[1, 3]),
        ([Some("u=7, u=0"), Some("u=1")], &[1, 3]),
        ([Some("u=3"), Some("i=?0")], &[1, 3]),
        ([Some("u=3, i"), Some("i=?1")], &[3, 1, 3]),
        ([None, None], &[3, 1, 3]),
        ([Some("u=8"), Some("u=4")], &[1, 3]),
        ([Some("u=-1"), Some("u=2")], &[3, 1]),
    ] {
        assert_eq!(
            order(&mut Server::new(), &priorities, &[]),
            expected,
            "{priorities:?}"
        );
    }
}

#[test]
fn an_update_overrides_the_field_whether_it_comes_after_or_before_the_request() {
    let (priorities, update) = (
        [Some("u=7"), Some("u=1")],
        [Frame::priority_update(1, "u=0")],
    );
    assert_eq!(order(&mut Server::new(), &priorities, &update), [1, 3]);
    let mut server = Server::new();
    server.feed(&update);
    assert_eq!(order(&mut server, &priorities, &[]), [1, 3]);
}

#[test]
fn a_sequential_response_without_credit_does_not_hold_up_the_next() {
    let mut server = Server::with(Config::default(), &[(INITIAL_WINDOW_SIZE, 0)]);
    for key in sequential_pair(&mut server) {
        server.put(key, "body");
    }
    assert_eq!(
        server.exchange(&[Frame::window_update(3, 4)]),
        [Frame::data(3, "body")]
    );
}

#[test]
fn a_dropped_response_waits_its_turn_for_as_long_as_the_one_ahead_moves() {
    for (credit, verdict) in [
        (1000, Frame::data(3, "body").end_stream()),
        (0, Frame::reset(3, CANCEL)),
    ] {
        let settings = [(INITIAL_WINDOW_SIZE, 1 << 20)];
        let mut server = Server::with(Config::default().no_keep_alive(), &settings);
        let [ahead, dropped] = sequential_pair(&mut server);
        server.put(ahead, [0; INITIAL_WINDOW + 9000]);
        server.put(dropped, "body");
        server.finish(dropped).unwrap();
        server.release(dropped);
        for _ in 0..16 {
            server.wait(25 * SECOND);
            server.exchange(&[if credit > 0 {
                Frame::window_update(0, credit)
            } else {
                Frame::ping(0)
            }]);
        }
        assert!(server.log.contains(&verdict), "credit {credit}");
    }
}

#[test]
fn a_flush_is_woken_when_the_stream_ends_before_its_update_is_sent() {
    let mut client = client_of_a_server_with_new_priorities();
    let key = client.request(GET);
    client.finish(key).unwrap();
    client.output();
    client.set_urgency(key, Urgency::LOWEST);
    assert!(client.flush(key).is_pending());
    client.exchange(&[Frame::headers(1, OK).end_stream()]);
    assert!(client.events().contains(&Event::Flushed(key)));
    ready(client.flush(key)).unwrap();
}

#[test]
fn updates_are_checked() {
    let bad = ConnectionError(PROTOCOL_ERROR, "PRIORITY_UPDATE");
    let short = Frame::new(PRIORITY_UPDATE, 0, 0, [0; 3]);
    check_on_open_stream::<ServerSession>([
        (vec![Frame::priority_update(0, "u=1")], bad),
        (vec![Frame::priority_update(2, "u=1")], bad),
        (
            vec![short],
            ConnectionError(FRAME_SIZE_ERROR, "PRIORITY_UPDATE"),
        ),
        (
            vec![
                Frame::priority_update(1, ""),
                Frame::priority_update(1, "\0="),
            ],
            Tolerated,
        ),
    ]);
    check_on_open_stream::<ClientSession>([(vec![Frame::priority_update(1, "u=1")], bad)]);
}

#[test]
fn a_client_tells_the_server_of_a_new_urgency() {
    let mut client = client_of_a_server_with_new_priorities();
    let key = client.request(GET);
    client.set_urgency(key, Urgency::HIGHEST);
    let frames = client.output();
    assert_eq!(outline(&frames), [(PRIORITY_UPDATE, 0)]);
    assert!(frames[0].payload.starts_with(b"\0\0\0\x01u=0"));
}

#[test]
fn an_urgency_that_is_set_before_the_head_is_sent_goes_in_its_priority_field() {
    for (given, sent) in [
        (None, "u=0, i=?1"),
        (Some("u=5, x=\"a,b\""), "u=0, i=?0, x=\"a,b\""),
        (Some("i"), "u=0, i=?1"),
    ] {
        let mut client = client_of_a_server_with_new_priorities();
        let field = given.map(|value| ("priority", value));
        let key = client.open(headers(&plus(GET, field.as_slice()))).unwrap();
        client.set_urgency(key, Urgency::LOWEST);
        client.set_urgency(key, Urgency::HIGHEST);
        let frames = client.output();
        assert_eq!(outline(&frames), [(HEADERS, 1)]);
        assert_eq!(frames[0].fields.len(), GET.len() + 1);
        assert_eq!(frames[0].field("priority"), Some(sent));
    }
}

#[test]
fn an_urgency_that_the_server_knows_or_no_longer_needs_is_not_sent() {
    let mut client = client_of_a_server_with_new_priorities();
    let plain = client.request(GET);
    let stated = client.request(&plus(GET, &[("priority", "u=0")]));
    client.set_urgency(plain, Urgency::default());
    client.set_urgency(stated, Urgency::HIGHEST);
    assert_eq!(client.output(), []);

    for expected in [&[(PRIORITY_UPDATE, 0)][..], &[]] {
        client.set_urgency(plain, Urgency::LOWEST);
        assert_eq!(outline(&client.output()), expected);
    }
    client.exchange(&[Frame::headers(3, OK).end_stream()]);
    client.set_urgency(stated, Urgency::LOWEST);
    assert_eq!(client.output(), []);
}

#[test]
fn a_server_that_keeps_to_the_old_priorities_gets_no_update() {
    for settings in [&[][..], &[(NO_RFC7540_PRIORITIES, 0)]] {
        let mut client = Client::with(Config::default(), settings);
        let key = client.request(GET);
        client.set_urgency(key, Urgency::HIGHEST);
        assert_eq!(client.output(), []);
    }
}

#[test]
fn a_flush_completes_after_set_urgency_wherever_the_batch_ends() {
    let filler = "~".repeat(8000);
    for count in 30..36 {
        let mut client = client_of_a_server_with_new_priorities();
        let open = |_| client.open(headers(&plus(GET, &[("x", &filler)]))).unwrap();
        let keys: Vec<_> = (0..count).map(open).collect();
        for key in &keys {
            client.set_urgency(*key, Urgency::LOWEST);
            assert!(client.flush(*key).is_pending());
        }
        client.output();
        assert!(keys.iter().all(|key| client.flush(*key).is_ready()));
    }
}

#[test]
fn a_flush_completes_after_an_urgency_that_is_taken_back() {
    let mut client = client_of_a_server_with_new_priorities();
    let key = client.request(GET);
    client.set_urgency(key, Urgency::LOWEST);
    client.set_urgency(key, Urgency::default());
    assert!(client.flush(key).is_pending());
    assert_eq!(client.output(), []);
    assert!(client.events().contains(&Event::Flushed(key)));
    ready(client.flush(key)).unwrap();
}
