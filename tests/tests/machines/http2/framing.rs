//! The shape of each frame (RFC 9113, 4 and 6).

use crate::http2::support::*;

const RESERVED_BIT: u32 = 1 << 31;

fn frames_on_the_wrong_kind_of_stream_end_the_connection<S: Role>() {
    let rows = [
        (Frame::data(0, "x"), "DATA"),
        (Frame::headers(0, S::INBOUND), "HEADERS"),
        (Frame::priority(0, 1), "PRIORITY"),
        (Frame::reset(0, CANCEL), "RST_STREAM"),
        (Frame::new(CONTINUATION, END_HEADERS, 0, []), "CONTINUATION"),
        (Frame::settings(&[]).on(1), "SETTINGS"),
        (Frame::ping(0).on(1), "PING"),
        (Frame::go_away(0, NO_ERROR).on(1), "GOAWAY"),
        (Frame::priority_update(1, "u=1").on(1), "PRIORITY_UPDATE"),
    ];
    check_on_open_stream::<S>(
        rows.map(|(frame, name)| (vec![frame], ConnectionError(PROTOCOL_ERROR, name))),
    );
}

fn a_wrong_length_is_a_frame_size_error<S: Role>() {
    let row = |kind, flags, stream, len, name| {
        let frame = Frame::new(kind, flags, stream, vec![0; len]);
        (vec![frame], ConnectionError(FRAME_SIZE_ERROR, name))
    };
    let priority = |len| {
        let frame = Frame::new(PRIORITY, 0, 1, vec![0; len]);
        (vec![frame], StreamError(FRAME_SIZE_ERROR, "PRIORITY"))
    };
    check_on_open_stream::<S>([
        row(RST_STREAM, 0, 1, 3, "RST_STREAM"),
        row(RST_STREAM, 0, 1, 5, "RST_STREAM"),
        row(SETTINGS, 0, 0, 3, "SETTINGS"),
        row(SETTINGS, 0, 0, 7, "SETTINGS"),
        row(SETTINGS, ACK, 0, 1, "SETTINGS"),
        row(SETTINGS, ACK, 0, 6, "SETTINGS"),
        row(PING, 0, 0, 0, "PING"),
        row(PING, 0, 0, 6, "PING"),
        row(PING, ACK, 0, 9, "PING"),
        row(GOAWAY, 0, 0, 7, "GOAWAY"),
        row(WINDOW_UPDATE, 0, 0, 3, "WINDOW_UPDATE"),
        row(WINDOW_UPDATE, 0, 1, 5, "WINDOW_UPDATE"),
        row(PRIORITY, 0, 3, 4, "PRIORITY"),
        row(DATA, PADDED, 1, 0, "DATA"),
        row(HEADERS, END_HEADERS | PADDED, 1, 0, "HEADERS"),
        row(HEADERS, END_HEADERS | HAS_PRIORITY, 1, 4, "HEADERS"),
        row(DATA, 0, 1, MAX_FRAME + 1, "MAX_FRAME_SIZE"),
        row(HEADERS, END_HEADERS, 1, MAX_FRAME + 1, "MAX_FRAME_SIZE"),
        row(0xff, 0, 0, MAX_FRAME + 1, "MAX_FRAME_SIZE"),
        priority(0),
        priority(4),
        priority(6),
    ]);
}

fn an_oversized_frame_is_rejected_from_its_header<S: Role>() {
    let mut peer = Peer::<S>::new();
    peer.stream();
    peer.feed_bytes(&[0xff, 0xff, 0xff, DATA, 0, 0, 0, 0, 1]);
    peer.assert_failed(FRAME_SIZE_ERROR, "MAX_FRAME_SIZE");
}

fn padding_must_fit_in_its_frame<S: Role>() {
    let too_long = ConnectionError(PROTOCOL_ERROR, "padding");
    let trailers = END_HEADERS | END_STREAM | PADDED;
    let rows = [
        (DATA, PADDED, &[6, 0, 0, 0, 0][..], too_long),
        (DATA, PADDED, &[1], too_long),
        (DATA, PADDED, &[4, 0, 0, 0, 0], Tolerated),
        (DATA, PADDED, &[0], Tolerated),
        (HEADERS, trailers, &[2, 0], too_long),
        (HEADERS, trailers, &[1, 0], Tolerated),
        (
            HEADERS,
            trailers | HAS_PRIORITY,
            &[1, 0, 0, 0, 0, 0],
            too_long,
        ),
    ];
    check_on_open_stream::<S>(rows.map(|(kind, flags, payload, verdict)| {
        (vec![Frame::new(kind, flags, 1, payload)], verdict)
    }));
}

fn unknown_types_flags_and_reserved_bits_are_ignored<S: Role>() {
    let rows = [
        Frame::new(0xff, 0xff, 0, "anything"),
        Frame::new(0x0a, 0, 1, []),
        Frame::new(0x16, 0, 99, [0; MAX_FRAME]),
        Frame::data(1 | RESERVED_BIT, "x").with(!PADDED),
        Frame::data(1, [0; MAX_FRAME]),
        Frame::ping(1).with(0x16).on(RESERVED_BIT),
        Frame::settings(&[(0xff, 1), (0, 7)]).with(!ACK),
        Frame::window_update(0, 1 | RESERVED_BIT).with(0xff),
        Frame::window_update(1, 1 | RESERVED_BIT),
    ];
    check_on_open_stream::<S>(rows.map(|frame| (vec![frame], Tolerated)));
}

fn a_ping_is_echoed_without_its_flags_and_a_pong_is_not<S: Role>() {
    let frames = [Frame::ping(1).with(ACK), Frame::ping(2).with(!ACK)];
    let answers = Peer::<S>::new().exchange(&frames);
    assert_eq!(answers, [Frame::ping(2).with(ACK)]);
}

fn only_the_matching_pong_answers_a_ping<S: Role>() {
    let mut peer = Peer::<S>::new();
    let ping = peer.ping();
    peer.wait(SECOND);
    peer.feed(&[Frame::ping(0xdead_beef).with(ACK)]);
    assert!(peer.pong(ping).is_pending());
    peer.answer_pings();
    assert_eq!(ready(peer.pong(ping)).unwrap(), SECOND);
}

fn nothing_may_interrupt_a_header_block<S: Role>() {
    let start = Frame::new(HEADERS, END_STREAM, 1, block(&[("a", "b")]));
    let more = |flags, stream| Frame::new(CONTINUATION, flags, stream, block(&[("c", "d")]));
    let intruders = [
        Frame::data(1, "x"),
        Frame::headers(1, &[]),
        Frame::headers(3, S::INBOUND),
        Frame::priority(1, 0),
        Frame::reset(1, CANCEL),
        Frame::settings(&[]),
        Frame::ping(0),
        Frame::go_away(0, NO_ERROR),
        Frame::window_update(1, 1),
        Frame::new(0xff, 0, 1, []),
        more(END_HEADERS, 0),
        more(END_HEADERS, 3),
    ];
    let interrupted = intruders.into_iter().flat_map(|intruder| {
        let early = vec![start.clone(), intruder.clone()];
        [early, vec![start.clone(), more(0, 1), intruder]]
    });
    let strays = [
        vec![more(END_HEADERS, 1)],
        vec![more(END_HEADERS, 3)],
        vec![Frame::data(1, "x"), more(0, 1)],
        vec![start.clone().with(END_HEADERS), more(END_HEADERS, 1)],
        vec![start.clone(), more(END_HEADERS, 1), more(END_HEADERS, 1)],
    ];
    let verdict = ConnectionError(PROTOCOL_ERROR, "CONTINUATION");
    check_on_open_stream::<S>(interrupted.chain(strays).map(|frames| (frames, verdict)));
}

fn a_head_is_the_same_however_it_is_framed<S: Role>() {
    let plain = Frame::headers(1, S::INBOUND).end_stream();
    let mut prioritized = plain.clone().with(HAS_PRIORITY);
    prioritized.payload.splice(..0, [0x80, 0, 0, 7, 255]);
    let mut hollow = plain.fragments(5);
    hollow.insert(1, Frame::new(CONTINUATION, !END_HEADERS, 1, []));
    let rows = [
        vec![plain.clone().padded(0)],
        vec![plain.clone().padded(255)],
        vec![prioritized.clone()],
        vec![prioritized.padded(8)],
        plain.fragments(1),
        hollow,
    ];
    check_rows(Peer::<S>::new, rows, |peer, frames| {
        let (key, head) = peer.head(frames).unwrap();
        assert_eq!(head, headers(S::INBOUND));
        assert_eq!(peer.read_to_end(key), b"");
        peer.judge_stream(key, Tolerated)
    });
}

fn a_push_promise_ends_the_connection<S: Role>() {
    let promise = [&2u32.to_be_bytes()[..], &block(GET)].concat();
    let frame = Frame::new(PUSH_PROMISE, END_HEADERS, 1, promise);
    check_on_open_stream::<S>([(vec![frame], ConnectionError(PROTOCOL_ERROR, "PUSH_PROMISE"))]);
}

fn input_that_ends_within_a_frame_or_a_block_is_a_lost_connection<S: Role>() {
    let unended_block = encoded(&[Frame::new(HEADERS, 0, 1, [])]);
    let frames = [Frame::ping(0), Frame::data(1, "abc").padded(2).end_stream()];
    let cuts = frames.map(|frame| encoded(&[frame]));
    let cuts = (cuts.iter()).flat_map(|bytes| (1..bytes.len()).map(|len| &bytes[..len]));
    for bytes in cuts.chain([&unended_block[..]]) {
        let mut peer = Peer::<S>::new();
        let (key, _) = peer.stream();
        peer.feed_bytes(bytes);
        peer.receive_eof();
        peer.output();
        let errors = [
            failure(peer.read_all(key).1),
            peer.outcome().unwrap().unwrap_err(),
        ];
        assert_eq!(errors.map(|e| e.kind()), [ErrorKind::ConnectionLost; 2]);
    }
}

in_both_roles! {
    frames_on_the_wrong_kind_of_stream_end_the_connection,
    a_wrong_length_is_a_frame_size_error,
    an_oversized_frame_is_rejected_from_its_header,
    padding_must_fit_in_its_frame,
    unknown_types_flags_and_reserved_bits_are_ignored,
    a_ping_is_echoed_without_its_flags_and_a_pong_is_not,
    only_the_matching_pong_answers_a_ping,
    nothing_may_interrupt_a_header_block,
    a_head_is_the_same_however_it_is_framed,
    a_push_promise_ends_the_connection,
    input_that_ends_within_a_frame_or_a_block_is_a_lost_connection,
}
