//! Both levels of flow control (RFC 9113, 5.2 and 6.9).

use crate::http2::support::*;

fn initial_window(size: u32) -> Frame {
    Frame::settings(&[(INITIAL_WINDOW_SIZE, size)])
}

fn stream_window(size: u32) -> Config {
    Config::default().stream_window(size, size).unwrap()
}

fn least_budget() -> Config {
    Config::default().receive_budget(65_535).unwrap()
}

fn granted(frames: &[Frame], stream: u32) -> u32 {
    let grants = of_kind(frames, WINDOW_UPDATE).filter(|frame| frame.stream == stream);
    grants.map(|frame| frame.word(0)).sum()
}

fn bad_increments_cost_the_level_that_they_name<S: Role>() {
    let fill = |id| Frame::window_update(id, MAX_31_BITS - 65_535);
    let (zero, overflow) = ("WINDOW_UPDATE", "2^31");
    check_on_open_stream::<S>([
        (
            vec![Frame::window_update(0, 0)],
            ConnectionError(PROTOCOL_ERROR, zero),
        ),
        (
            vec![Frame::window_update(1, 0)],
            StreamError(PROTOCOL_ERROR, zero),
        ),
        (
            vec![Frame::window_update(1, 1 << 31)],
            StreamError(PROTOCOL_ERROR, zero),
        ),
        (vec![fill(0), fill(1)], Tolerated),
        (
            vec![fill(0), Frame::window_update(0, 1)],
            ConnectionError(FLOW_CONTROL_ERROR, overflow),
        ),
        (
            vec![fill(1), Frame::window_update(1, 1)],
            StreamError(FLOW_CONTROL_ERROR, overflow),
        ),
        (
            vec![fill(1), initial_window(65_536)],
            ConnectionError(FLOW_CONTROL_ERROR, overflow),
        ),
    ]);
}

fn settings_shift_a_streams_credit_even_below_zero<S: Role>() {
    let mut peer = Peer::<S>::with(Config::default(), &[(INITIAL_WINDOW_SIZE, 0)]);
    let (key, id) = peer.stream();
    peer.put(key, [0; 100]);
    for (frame, sent) in [
        (Frame::window_update(0, 1000), 0),
        (initial_window(1), 1),
        (initial_window(5), 4),
        (initial_window(2), 0),
        (Frame::window_update(id, 3), 0),
        (Frame::window_update(id, 2), 2),
        (
            Frame::settings(&[(INITIAL_WINDOW_SIZE, 100), (INITIAL_WINDOW_SIZE, 3)]),
            1,
        ),
    ] {
        assert_eq!(data_len(&peer.exchange(&[frame])), sent);
    }
}

fn the_connections_credit_is_shared_and_settings_leave_it_alone<S: Role>() {
    let mut peer = Peer::<S>::new();
    for (key, _) in [peer.stream(), peer.stream()] {
        peer.put(key, [0; 50_000]);
    }
    assert_eq!(data_len(&peer.output()), INITIAL_WINDOW);
    assert_eq!(data_len(&peer.exchange(&[initial_window(1 << 20)])), 0);
    assert_eq!(data_len(&peer.exchange(&[Frame::window_update(0, 1)])), 1);
    let rest = peer.exchange(&[Frame::window_update(0, 1 << 20)]);
    assert_eq!(data_len(&rest), 100_000 - INITIAL_WINDOW - 1);
}

fn heads_ends_trailers_and_resets_need_no_credit<S: Role>() {
    let mut peer = Peer::<S>::new();
    let [spender, trailed, cancelled] = [(); 3].map(|()| peer.stream().0);
    peer.put(spender, [0; INITIAL_WINDOW]);
    peer.output();
    peer.put(cancelled, "stuck");
    assert_eq!(peer.output(), []);

    peer.finish(spender).unwrap();
    assert_eq!(peer.output(), [Frame::data(1, "").end_stream()]);
    peer.send_trailers(trailed, headers(&[("a", "b")])).unwrap();
    assert_eq!(outline(&peer.output()), [(HEADERS, 3)]);
    peer.reset(cancelled, None);
    assert_eq!(peer.output(), [Frame::reset(5, CANCEL)]);
    let key = S::give_head(&mut peer, headers(S::OUTBOUND)).unwrap();
    peer.put(key, "stuck");
    assert_eq!(outline(&peer.output()), [(HEADERS, 7)]);
}

fn streams_without_credit_of_their_own_hold_none_of_the_connections<S: Role>() {
    let mut peer = Peer::<S>::with(Config::default(), &[(INITIAL_WINDOW_SIZE, 0)]);
    let streams = [(); 50].map(|()| peer.stream());
    for (key, _) in streams {
        peer.put(key, [0; 70_000]);
    }
    let frames = peer.exchange(&[Frame::window_update(streams[49].1, 70_000)]);
    assert_eq!(data_len(&frames), INITIAL_WINDOW);
}

fn data_beyond_a_streams_window_costs_the_stream<S: Role>() {
    let overrun = StreamError(FLOW_CONTROL_ERROR, "window");
    let rows = [
        (
            vec![Frame::data(1, [0; 100]), Frame::data(1, "").end_stream()],
            Tolerated,
        ),
        (vec![Frame::data(1, [0; 101])], overrun),
        (vec![Frame::data(1, [0; 100]), Frame::data(1, "x")], overrun),
        (vec![Frame::data(1, [0; 90]).padded(10)], overrun),
    ];
    let connect = || Peer::<S>::with(stream_window(100), &[]);
    check_rows(connect, rows, |peer, (frames, verdict)| {
        let (key, _) = peer.stream();
        peer.feed(frames);
        peer.judge_stream(key, *verdict)
    });
}

fn data_beyond_the_connections_window_costs_the_connection<S: Role>() {
    let mut peer = Peer::<S>::with(least_budget(), &[]);
    let [first, second] = [peer.stream().1, peer.stream().1];
    peer.feed(&body(first, INITIAL_WINDOW));
    peer.assert_unharmed();
    peer.feed(&body(second, 1));
    peer.assert_failed(FLOW_CONTROL_ERROR, "window");
}

fn credit_returns_as_the_application_reads<S: Role>() {
    let config = least_budget().stream_window(60_000, 60_000).unwrap();
    let mut peer = Peer::<S>::with(config, &[]);
    let (key, id) = peer.stream();
    assert_eq!(peer.exchange(&body(id, 60_000)), []);
    peer.consume(key, 40_000);
    let frames = peer.output();
    assert_eq!([granted(&frames, 0), granted(&frames, id)], [40_000; 2]);
}

fn padding_is_credited_back_to_its_stream<S: Role>() {
    let mut peer = Peer::<S>::with(stream_window(500), &[]);
    let (key, id) = peer.stream();
    let frames = peer.exchange(&[Frame::data(id, "x").padded(255)]);
    assert_eq!(granted(&frames, id), 256);
    assert_eq!(peer.read_all(key).0, b"x");
}

fn the_default_window_holds_until_a_smaller_one_is_acknowledged<S: Role>() {
    let mut peer = Peer::<S>::greeted(stream_window(100), &[]);
    let (key, id) = peer.stream();
    peer.feed(&body(id, INITIAL_WINDOW));
    assert_eq!(peer.read_all(key).0.len(), INITIAL_WINDOW);
    let frames = peer.exchange(&[Frame::settings_ack()]);
    assert_eq!(granted(&frames, id), INITIAL_WINDOW as u32);
    peer.feed(&body(id, 100));
    peer.judge_stream(key, Tolerated).unwrap();
    peer.feed(&body(id, 1));
    let overrun = StreamError(FLOW_CONTROL_ERROR, "window");
    peer.judge_stream(key, overrun).unwrap();
}

fn a_lowered_window_that_is_already_used_up_gets_an_update<S: Role>() {
    let mut peer = Peer::<S>::new();
    let (key, id) = peer.stream();
    peer.feed(&body(id, 2000));
    peer.consume(key, 2000);
    peer.change(Setting::InitialWindowSize(1000)).unwrap();
    let mut frames = peer.output();
    frames.extend(peer.exchange(&[Frame::settings_ack()]));
    assert_eq!(granted(&frames, id), 2000);
}

fn a_raised_window_reaches_open_streams<S: Role>() {
    let mut peer = Peer::<S>::with(stream_window(100), &[]);
    let (key, id) = peer.stream();
    peer.change(Setting::InitialWindowSize(1000)).unwrap();
    assert_eq!(peer.output(), [initial_window(1000)]);
    peer.feed(&[
        Frame::data(id, [0; 500]),
        Frame::settings_ack(),
        Frame::data(id, [0; 500]),
    ]);
    peer.judge_stream(key, Tolerated).unwrap();
}

/// Has discarded DATA bring on a grant, which must then make the connection's window whole.
#[track_caller]
fn assert_no_credit_is_missing<S: Role>(peer: &mut Peer<S>, closed_stream: u32, route: usize) {
    peer.output();
    for _ in 0..70 {
        if granted(&peer.exchange(&body(closed_stream, 1000)), 0) > 0 {
            break;
        }
    }
    assert_eq!(peer.credit, INITIAL_WINDOW as i64, "route {route}");
}

fn with_a_reset_stream<S: Role>(config: Config) -> Peer<S> {
    let mut peer = Peer::<S>::with(config, &[]);
    let (key, _) = peer.stream();
    peer.reset(key, None);
    peer.release(key);
    peer.output();
    peer
}

fn every_discarded_byte_is_credited_back_to_the_connection<S: Role>() {
    // Each starts on stream 3, which has 1,000 unread bytes.
    let routes: [fn(&mut Peer<S>, StreamKey); 8] = [
        |peer, key| peer.release_recv(key),
        |peer, key| {
            peer.release_recv(key);
            peer.feed(&[Frame::data(3, "late").padded(9)]);
        },
        |peer, key| {
            peer.feed(&[
                Frame::data(3, "").padded(0),
                Frame::data(3, "x").padded(200).end_stream(),
            ]);
            peer.read_to_end(key);
        },
        |peer, key| {
            peer.feed(&[Frame::reset(3, CANCEL), Frame::data(3, "late").padded(9)]);
            peer.release(key);
        },
        |peer, key| {
            peer.feed(&[Frame::data(3, "").end_stream(), Frame::data(3, "late")]);
            peer.release(key);
        },
        |peer, key| {
            peer.feed(&body(3, 5000));
            peer.release(key);
        },
        |peer, key| {
            let bytes = encoded(&[Frame::data(3, [0; 100]).padded(9)]);
            peer.credit -= 110;
            peer.feed_bytes(&bytes[..50]);
            peer.release(key);
            peer.output();
            peer.feed_bytes(&bytes[50..]);
        },
        |peer, key| {
            peer.release(key);
            let head = Frame::headers(5, &plus(S::INBOUND, &[("content-length", "1")]));
            let (key, _) = peer.head(&[head]).unwrap();
            peer.feed(&[Frame::data(5, "too long").padded(9)]);
            peer.release(key);
        },
    ];
    for (index, route) in routes.into_iter().enumerate() {
        let mut peer = with_a_reset_stream::<S>(least_budget().stream_window(4000, 4000).unwrap());
        let (key, id) = peer.stream();
        peer.feed(&body(id, 1000));
        route(&mut peer, key);
        assert_no_credit_is_missing(&mut peer, 1, index);
    }
}

in_both_roles! {
    bad_increments_cost_the_level_that_they_name,
    settings_shift_a_streams_credit_even_below_zero,
    the_connections_credit_is_shared_and_settings_leave_it_alone,
    heads_ends_trailers_and_resets_need_no_credit,
    streams_without_credit_of_their_own_hold_none_of_the_connections,
    data_beyond_a_streams_window_costs_the_stream,
    data_beyond_the_connections_window_costs_the_connection,
    credit_returns_as_the_application_reads,
    padding_is_credited_back_to_its_stream,
    the_default_window_holds_until_a_smaller_one_is_acknowledged,
    a_lowered_window_that_is_already_used_up_gets_an_update,
    a_raised_window_reaches_open_streams,
    every_discarded_byte_is_credited_back_to_the_connection,
}

#[test]
fn the_body_of_a_request_that_is_never_accepted_is_credited_back() {
    let post = || [Frame::headers(5, POST), Frame::data(5, [0; 1000])];
    let routes: [&dyn Fn(&mut Server); 5] = [
        &|server| server.feed(&[Frame::headers(5, OK), Frame::data(5, [0; 1000])]),
        &|server| {
            server.feed(&post());
            server.feed(&[Frame::reset(5, CANCEL)]);
        },
        &|server| {
            server.feed(&post());
            assert_eq!(server.wait(30 * SECOND), [Frame::reset(5, REFUSED_STREAM)]);
        },
        &|server| {
            server.set_max_peer_streams(1);
            server.output();
            server.feed(&[Frame::settings_ack()]);
            server.feed(&post());
        },
        &|server| {
            server.close(30 * SECOND);
            server.wait(2 * SECOND);
            server.feed(&post());
        },
    ];
    for (index, route) in routes.into_iter().enumerate() {
        let mut server = with_a_reset_stream::<ServerSession>(least_budget());
        server.stream();
        route(&mut server);
        assert_no_credit_is_missing(&mut server, 1, index);
    }
}

#[test]
fn a_request_that_waits_starts_with_the_latest_initial_window() {
    let mut client = Client::with(Config::default(), &[(MAX_CONCURRENT_STREAMS, 0)]);
    let key = client.request(POST);
    client.put(key, [0; 100]);
    let settings = Frame::settings(&[(INITIAL_WINDOW_SIZE, 7), (MAX_CONCURRENT_STREAMS, 1)]);
    assert_eq!(data_len(&client.exchange(&[settings])), 7);
}
