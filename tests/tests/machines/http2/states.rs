//! Which frames each state of a stream allows (RFC 9113, 5.1).

use crate::http2::support::*;

fn trailers(stream: u32) -> Frame {
    Frame::headers(stream, &[("x-sum", "1")]).end_stream()
}

/// What may trail the end of a stream.
fn stragglers(stream: u32) -> [Frame; 3] {
    [
        Frame::window_update(stream, 1),
        Frame::priority(stream, 0),
        Frame::reset(stream, CANCEL),
    ]
}

fn an_idle_stream_takes_only_priority<S: Role>() {
    let idle = ConnectionError(PROTOCOL_ERROR, "idle");
    let rows = [2, 3, MAX_31_BITS].into_iter().flat_map(|id| {
        [
            (vec![Frame::data(id, "x")], idle),
            (vec![Frame::reset(id, CANCEL)], idle),
            (vec![Frame::window_update(id, 1)], idle),
            (vec![Frame::priority(id, 1)], Tolerated),
            (vec![Frame::priority(id, 0), Frame::data(id, "x")], idle),
        ]
    });
    check_on_open_stream::<S>(rows);
}

fn a_half_closed_stream_takes_no_more_of_the_message<S: Role>() {
    let closed = StreamError(STREAM_CLOSED, "END_STREAM");
    let rows = [
        (vec![Frame::data(1, "x")], closed),
        (vec![Frame::data(1, "").end_stream()], closed),
        (vec![trailers(1)], closed),
        (vec![Frame::headers(1, S::INBOUND)], closed),
        (trailers(1).fragments(2), closed),
        (
            vec![Frame::window_update(1, 1), Frame::priority(1, 0)],
            Tolerated,
        ),
    ];
    check_on_open_stream::<S>(rows.map(|(mut frames, verdict)| {
        frames.insert(0, Frame::data(1, "").end_stream());
        (frames, verdict)
    }));
}

fn close_both_ways<S: Role>(peer: &mut Peer<S>) {
    let (key, id) = peer.stream();
    peer.finish(key).unwrap();
    peer.exchange(&[Frame::data(id, "").end_stream()]);
    ready(peer.ended(key)).unwrap();
}

fn a_closed_stream_takes_stragglers_but_no_message<S: Role>() {
    let mut peer = Peer::<S>::new();
    close_both_ways(&mut peer);
    assert_eq!(peer.exchange(&stragglers(1)), []);
    let answer = peer.exchange(&[Frame::data(1, "x")]);
    assert_eq!(answer, [Frame::reset(1, STREAM_CLOSED)]);
    close_both_ways(&mut peer);
    peer.feed(&[Frame::headers(3, S::INBOUND).end_stream()]);
    peer.assert_failed(STREAM_CLOSED, "HEADERS");
}

fn a_stream_that_the_peer_reset_takes_no_message_and_gets_no_reset_back<S: Role>() {
    let mut peer = Peer::<S>::new();
    for late in [
        Frame::data(1, "x"),
        Frame::headers(3, S::INBOUND).end_stream(),
    ] {
        let (_, id) = peer.stream();
        assert_eq!(peer.exchange(&[Frame::reset(id, CANCEL)]), []);
        assert_eq!(peer.exchange(&stragglers(id)), []);
        assert_eq!(peer.exchange(&[late]), [Frame::reset(id, STREAM_CLOSED)]);
    }
    peer.assert_unharmed();
}

fn a_bad_priority_is_a_stream_error_on_a_closed_stream_too<S: Role>() {
    let mut peer = Peer::<S>::new();
    close_both_ways(&mut peer);
    let answer = peer.exchange(&[Frame::new(PRIORITY, 0, 1, [0; 4])]);
    assert_eq!(answer, [Frame::reset(1, FRAME_SIZE_ERROR)]);
}

fn frames_that_race_our_reset_are_ignored<S: Role>() {
    for reset_is_written in [false, true] {
        let mut peer = Peer::<S>::new();
        let (key, id) = peer.stream();
        peer.reset(key, None);
        let mut frames = if reset_is_written {
            peer.output()
        } else {
            vec![]
        };
        peer.feed(&[
            Frame::data(id, "x"),
            Frame::window_update(id, 1),
            trailers(id),
        ]);
        frames.extend(peer.output());
        frames.extend(peer.exchange(&stragglers(id)));
        assert_eq!(frames, [Frame::reset(id, CANCEL)]);
        peer.assert_unharmed();
    }
}

fn a_reset_carries_any_code_and_follows_the_bytes_so_far<S: Role>() {
    let mut peer = Peer::<S>::new();
    for code in [NO_ERROR, CANCEL, INTERNAL_ERROR, 0xff, u32::MAX] {
        let (key, id) = peer.stream();
        peer.feed(&[Frame::data(id, "part"), Frame::reset(id, code)]);
        let (bytes, end) = peer.read_all(key);
        let error = failure(end);
        assert_eq!(bytes, b"part");
        assert_eq!(
            (error.kind(), error.origin()),
            (ErrorKind::Reset, Origin::Peer)
        );
        assert_eq!(error.code(), Some(ErrorCode::new(code)));
        assert!(!error.is_retry_safe());

        let (key, id) = peer.stream();
        peer.reset(key, Some(ErrorCode::new(code)));
        assert_eq!(peer.output(), [Frame::reset(id, code)]);
    }
}

fn a_stream_cannot_depend_on_itself<S: Role>() {
    let mut head = Frame::headers(1, S::INBOUND).with(HAS_PRIORITY);
    head.payload.splice(..0, [0, 0, 0, 1, 15]);
    let verdict = StreamError(PROTOCOL_ERROR, "itself");
    Peer::<S>::new().judge_message(&[head], verdict).unwrap();
    check_on_open_stream::<S>([
        (vec![Frame::priority(1, 1)], verdict),
        (vec![Frame::priority(1, 1 | 1 << 31)], verdict),
        (
            vec![Frame::priority(3, 3)],
            ConnectionError(PROTOCOL_ERROR, "itself"),
        ),
    ]);
}

in_both_roles! {
    an_idle_stream_takes_only_priority,
    a_half_closed_stream_takes_no_more_of_the_message,
    a_closed_stream_takes_stragglers_but_no_message,
    a_stream_that_the_peer_reset_takes_no_message_and_gets_no_reset_back,
    a_bad_priority_is_a_stream_error_on_a_closed_stream_too,
    frames_that_race_our_reset_are_ignored,
    a_stream_cannot_depend_on_itself,
    a_reset_carries_any_code_and_follows_the_bytes_so_far,
}

#[test]
fn request_ids_are_odd_and_rise() {
    let get = |id| Frame::headers(id, GET).end_stream();
    check_on_open_stream::<ServerSession>([
        (vec![get(2)], ConnectionError(PROTOCOL_ERROR, "5.1.1")),
        (
            vec![get(5), get(3)],
            ConnectionError(PROTOCOL_ERROR, "5.1.1"),
        ),
        (
            vec![get(1001), get(501)],
            ConnectionError(PROTOCOL_ERROR, "5.1.1"),
        ),
        (vec![get(7), get(MAX_31_BITS)], Tolerated),
        (vec![Frame::priority(9, 0), get(3), get(9)], Tolerated),
    ]);
}

#[test]
fn a_server_cannot_open_a_stream() {
    let verdict = ConnectionError(PROTOCOL_ERROR, "idle");
    check_on_open_stream::<ClientSession>([2, 3].map(|id| (vec![Frame::headers(id, OK)], verdict)));
}

#[test]
fn a_request_that_is_reset_before_accept_is_dropped() {
    let mut server = Server::new();
    let frames = [
        Frame::headers(1, POST),
        Frame::data(1, "x"),
        Frame::reset(1, CANCEL),
    ];
    assert_eq!(server.exchange(&frames), []);
    assert!(server.accept().is_pending());
    let stats = server.stats();
    assert_eq!((stats.peer_streams, stats.queued_to_read), (0, 0));
}
