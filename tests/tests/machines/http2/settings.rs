//! SETTINGS in both directions (RFC 9113, 6.5).

use crate::http2::support::*;

fn values_are_checked_against_their_range<S: Role>() {
    let bad = |name| ConnectionError(PROTOCOL_ERROR, name);
    let overflow = ConnectionError(FLOW_CONTROL_ERROR, "INITIAL_WINDOW_SIZE");
    let push = if S::IS_CLIENT {
        bad("ENABLE_PUSH")
    } else {
        Tolerated
    };
    let rows = [
        (ENABLE_PUSH, 0, Tolerated),
        (ENABLE_PUSH, 1, push),
        (ENABLE_PUSH, 2, bad("ENABLE_PUSH")),
        (INITIAL_WINDOW_SIZE, MAX_31_BITS, Tolerated),
        (INITIAL_WINDOW_SIZE, MAX_31_BITS + 1, overflow),
        (MAX_FRAME_SIZE, 16_383, bad("MAX_FRAME_SIZE")),
        (MAX_FRAME_SIZE, 16_384, Tolerated),
        (MAX_FRAME_SIZE, (1 << 24) - 1, Tolerated),
        (MAX_FRAME_SIZE, 1 << 24, bad("MAX_FRAME_SIZE")),
        (ENABLE_CONNECT_PROTOCOL, 2, bad("ENABLE_CONNECT_PROTOCOL")),
        (NO_RFC7540_PRIORITIES, 2, bad("NO_RFC7540_PRIORITIES")),
        (HEADER_TABLE_SIZE, u32::MAX, Tolerated),
        (MAX_CONCURRENT_STREAMS, u32::MAX, Tolerated),
        (MAX_HEADER_LIST_SIZE, 0, Tolerated),
    ];
    check_on_open_stream::<S>(
        rows.map(|(id, value, verdict)| (vec![Frame::settings(&[(id, value)])], verdict)),
    );
}

fn each_frame_is_acknowledged_once_and_its_last_value_stands<S: Role>() {
    let mut peer = Peer::<S>::silent(Config::default());
    peer.output();
    assert!(peer.settings().is_pending());
    peer.feed_magic();
    let frames = [
        Frame::settings(&[(HEADER_TABLE_SIZE, 9), (MAX_FRAME_SIZE, 20_000)]),
        Frame::settings(&[]),
        Frame::settings(&[(INITIAL_WINDOW_SIZE, 100), (INITIAL_WINDOW_SIZE, 1)]),
    ];
    assert_eq!(peer.exchange(&frames), vec![Frame::settings_ack(); 3]);
    assert!(peer.events().contains(&Event::Settings));
    let seen = ready(peer.settings()).unwrap();
    let sizes = (
        seen.header_table_size,
        seen.max_frame_size,
        seen.initial_window_size,
    );
    assert_eq!(sizes, (9, 20_000, 1));
    assert_eq!(
        (seen.max_concurrent_streams, seen.max_header_list_size),
        (None, None)
    );
}

fn the_configuration_is_announced<S: Role>() {
    let config = Config::default().max_peer_streams(7).extended_connect(true);
    let config = config
        .header_table_size(100)
        .unwrap()
        .max_frame_size(20_000)
        .unwrap();
    let config = config
        .stream_window(5000, 5000)
        .unwrap()
        .receive_budget(700_000)
        .unwrap();
    let mut peer = Peer::<S>::silent(config.max_header_list_size(9000).unwrap());
    let first = &peer.output()[0];
    let mut expected = vec![
        (HEADER_TABLE_SIZE, 100),
        (INITIAL_WINDOW_SIZE, 5000),
        (MAX_FRAME_SIZE, 20_000),
        (MAX_HEADER_LIST_SIZE, 9000),
        (NO_RFC7540_PRIORITIES, 1),
    ];
    if S::IS_CLIENT {
        expected.push((ENABLE_PUSH, 0));
    } else {
        expected.extend([(MAX_CONCURRENT_STREAMS, 7), (ENABLE_CONNECT_PROTOCOL, 1)]);
    }
    for (id, value) in expected {
        assert_eq!(first.setting(id), Some(value), "setting {id}");
    }
    assert_eq!(peer.credit, 700_000);
}

fn a_looser_value_holds_at_once_and_a_tighter_one_from_its_acknowledgement<S: Role>() {
    let mut peer = Peer::<S>::new();
    let large = Frame::data(peer.stream().1, [0; 20_000]);
    for size in [20_000, 16_384] {
        peer.change(Setting::MaxFrameSize(size)).unwrap();
        assert_eq!(peer.output(), [Frame::settings(&[(MAX_FRAME_SIZE, size)])]);
    }
    peer.feed(&[large.clone(), Frame::settings_ack(), large.clone()]);
    peer.assert_unharmed();
    peer.feed(&[Frame::settings_ack(), large]);
    peer.assert_failed(FRAME_SIZE_ERROR, "MAX_FRAME_SIZE");
}

fn an_invalid_change_sends_nothing<S: Role>() {
    let mut peer = Peer::<S>::new();
    for setting in [
        Setting::MaxFrameSize(16_383),
        Setting::MaxFrameSize(1 << 24),
        Setting::InitialWindowSize(0),
        Setting::InitialWindowSize(1 << 31),
    ] {
        assert_eq!(
            peer.change(setting).unwrap_err().kind(),
            ErrorKind::InvalidSetting
        );
    }
    assert_eq!(peer.output(), []);
}

fn frames_obey_the_size_that_was_last_acknowledged<S: Role>() {
    let roomy = [(MAX_FRAME_SIZE, 30_000), (INITIAL_WINDOW_SIZE, 1 << 20)];
    let mut peer = Peer::<S>::with(Config::default(), &roomy);
    let (key, _) = peer.stream();
    peer.put(key, [0; 40_000]);
    let frames = peer.exchange(&[Frame::window_update(0, 1 << 20)]);
    assert!(frames.iter().all(|frame| frame.payload.len() <= 30_000));

    let long = "~".repeat(40_000);
    peer.put(key, [0; 40_000]);
    peer.send_trailers(key, headers(&[("x-long", &long)]))
        .unwrap();
    let frames = peer.exchange(&[Frame::settings(&[(MAX_FRAME_SIZE, 16_384)])]);
    assert_eq!(frames[0], Frame::settings_ack());
    assert!(frames.iter().all(|frame| frame.payload.len() <= MAX_FRAME));
    assert_eq!(data_len(&frames), 40_000);
    let block = &frames[frames.len() - 3..];
    let shape: Vec<_> = block
        .iter()
        .map(|frame| (frame.kind, frame.flags))
        .collect();
    assert_eq!(
        shape,
        [
            (HEADERS, END_STREAM),
            (CONTINUATION, 0),
            (CONTINUATION, END_HEADERS)
        ]
    );
    assert_eq!(block[2].field("x-long"), Some(&*long));
}

fn a_list_over_the_peers_limit_fails_before_it_is_sent<S: Role>() {
    let mut peer = Peer::<S>::with(Config::default(), &[(MAX_HEADER_LIST_SIZE, 300)]);
    let (key, _) = peer.stream();
    let long = "x".repeat(300);
    let head = headers(S::OUTBOUND).with("a", &long);
    let errors = [
        S::give_head(&mut peer, head).unwrap_err(),
        peer.send_trailers(key, headers(&[("a", &long)]))
            .unwrap_err(),
    ];
    for error in errors {
        assert_eq!(error.kind(), ErrorKind::LimitExceeded);
        assert!(
            error.to_string().contains("MAX_HEADER_LIST_SIZE"),
            "{error}"
        );
    }
    assert_eq!(peer.output(), []);
}

in_both_roles! {
    values_are_checked_against_their_range,
    each_frame_is_acknowledged_once_and_its_last_value_stands,
    the_configuration_is_announced,
    a_looser_value_holds_at_once_and_a_tighter_one_from_its_acknowledgement,
    an_invalid_change_sends_nothing,
    frames_obey_the_size_that_was_last_acknowledged,
    a_list_over_the_peers_limit_fails_before_it_is_sent,
}
