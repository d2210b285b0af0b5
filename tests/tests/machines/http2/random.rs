//! Seeded runs of random input and random calls.

use std::collections::HashSet;

use sansmux::testing::Pattern;
use sansmux::{Cause, Urgency};

use crate::http2::support::*;

struct Dice {
    pattern: Pattern,
    offset: u64,
}

impl Dice {
    fn new(seed: u64) -> Self {
        let pattern = Pattern::new(seed);
        Self { pattern, offset: 0 }
    }

    fn bytes(&mut self, len: usize) -> Vec<u8> {
        self.offset += len as u64;
        self.pattern.bytes(self.offset - len as u64, len)
    }

    fn below(&mut self, bound: usize) -> usize {
        let bytes = self.bytes(2);
        usize::from(u16::from_le_bytes([bytes[0], bytes[1]])) % bound
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}

/// A frame for a recent stream, which seldom ends the connection.
fn frame<S: Role>(dice: &mut Dice, next_id: u32) -> Frame {
    let id = next_id.saturating_sub(dice.pick(&[2, 2, 2, 4, 6])).max(1);
    let size = dice.pick(&[0, 1, 3, 100, 1500]);
    let end = dice.pick(&[0, 0, END_STREAM]);
    let head_id = if S::IS_CLIENT { id } else { next_id };
    match dice.below(16) {
        0..=2 => Frame::headers(head_id, S::INBOUND).with(end),
        3 => Frame::headers(head_id, &plus(S::INBOUND, &[("content-length", "3")])),
        4 => Frame::headers(id, dice.pick(&[&[("a", "b")], &[(":status", "103")]])).with(end),
        5..=7 => Frame::data(id, dice.bytes(size)).with(end),
        8 => Frame::data(id, dice.bytes(size))
            .padded(size as u8)
            .with(end),
        9 => Frame::reset(id, dice.pick(&[NO_ERROR, CANCEL, REFUSED_STREAM])),
        10 => Frame::window_update(id, dice.pick(&[0, 1, 70_000, MAX_31_BITS])),
        11 => Frame::window_update(0, 20_000),
        12 => Frame::settings(&[(INITIAL_WINDOW_SIZE, size as u32)]),
        13 => Frame::settings(&[(
            dice.pick(&[MAX_CONCURRENT_STREAMS, HEADER_TABLE_SIZE]),
            size as u32,
        )]),
        14 if !S::IS_CLIENT => Frame::priority_update(id + 2, dice.pick(&["u=0", "u=7, i", ""])),
        _ => Frame::ping(size as u64),
    }
}

fn damaged(dice: &mut Dice, frame: Frame) -> Vec<u8> {
    let mut bytes = encoded(&[frame]);
    let place = dice.below(bytes.len().min(30));
    bytes[place] = dice.pick(&[0, 1, 4, 8, 9, 0x20, 0x7f, 0xff]);
    bytes
}

/// The calls that only one role has.
trait Calls: Role {
    fn start(&mut self, dice: &mut Dice) -> Option<StreamKey>;
    fn advance(&mut self, dice: &mut Dice, key: StreamKey);
}

impl Calls for ClientSession {
    fn start(&mut self, dice: &mut Dice) -> Option<StreamKey> {
        let head = headers(&request_line(dice.pick(&["POST", "POST", "HEAD"])));
        let (name, value) = dice.pick(&[("a", "b"), ("priority", "u=1"), ("content-length", "3")]);
        self.open(head.with(name, value)).ok()
    }

    fn advance(&mut self, _: &mut Dice, key: StreamKey) {
        let _ = (self.informational(key), self.response(key));
    }
}

impl Calls for ServerSession {
    fn start(&mut self, _: &mut Dice) -> Option<StreamKey> {
        match self.accept() {
            Poll::Ready(Ok(Some((key, _)))) => Some(key),
            _ => None,
        }
    }

    fn advance(&mut self, dice: &mut Dice, key: StreamKey) {
        let _ = self.respond(key, Headers::response(dice.pick(&[103, 200, 200, 204])));
    }
}

fn call_on_stream<S: Calls>(peer: &mut Peer<S>, dice: &mut Dice, key: StreamKey) {
    match dice.below(14) {
        0..=2 => peer.advance(dice, key),
        3..=5 => drop(peer.write(key, &vec![0; dice.pick(&[0, 3, 20_000])])),
        6 => drop(peer.finish(key)),
        7 => drop(peer.send_trailers(key, headers(&[("a", "b")]))),
        8 => drop((peer.read_all(key), peer.peer_trailers(key))),
        9 => drop(peer.flush(key)),
        10 => peer.reset(key, None),
        11 => peer.release_send(key),
        12 => peer.release_recv(key),
        _ => peer.set_urgency(key, dice.pick(&[Urgency::HIGHEST, Urgency::LOWEST])),
    }
}

fn disturb<S: Role>(peer: &mut Peer<S>, dice: &mut Dice) {
    let size = dice.pick(&[1, 100, 1 << 16, 1 << 30]);
    match dice.below(24) {
        0 => peer.close(dice.pick(&[Duration::ZERO, 5 * SECOND])),
        1 => peer.feed(&[Frame::go_away(
            dice.pick(&[0, 3, MAX_31_BITS]),
            dice.pick(&[0, 0, 2]),
        )]),
        2 => peer.receive_eof(),
        3 => peer.write_failed(Cause::new("broken")),
        4..=7 => {
            let frame = frame::<S>(dice, peer.next_id);
            peer.feed_bytes(&damaged(dice, frame));
        }
        8..=10 => drop(peer.change(Setting::InitialWindowSize(size))),
        11 => drop(peer.change(Setting::HeaderTableSize(size))),
        12..=13 => peer.set_max_peer_streams(size - 1),
        14..=17 => peer.feed(&[Frame::settings_ack()]),
        18..=19 => drop(peer.answer_pings()),
        _ => drop(peer.wait(dice.pick(&[1, 1, 11, 31]) * SECOND)),
    }
}

/// Panics unless the machine's own frames keep to the states of their streams.
fn assert_orderly(frames: &[Frame], seed: u64) {
    let (mut started, mut ended) = (HashSet::new(), HashSet::new());
    for frame in frames {
        if frame.kind == HEADERS {
            started.insert(frame.stream);
        }
        if matches!(frame.kind, HEADERS | DATA) {
            let is_open = started.contains(&frame.stream) && !ended.contains(&frame.stream);
            assert!(is_open, "seed {seed}: {frame:?}");
        }
        if frame.ends_stream() || frame.kind == RST_STREAM {
            ended.insert(frame.stream);
        }
        if frame.kind == WINDOW_UPDATE {
            assert!((1..=MAX_31_BITS).contains(&frame.word(0)), "seed {seed}");
        }
    }
}

/// The calls that were pending, each by the event that it waits for.
#[derive(Default)]
struct Waiters(Vec<Event>);

impl Waiters {
    fn is_pending<S: Role>(peer: &mut Peer<S>, event: Event) -> bool {
        match event {
            Event::Admitted(key) => peer.admitted(key).is_pending(),
            Event::Readable(key) => peer.lend(key).is_pending(),
            Event::Writable(key) => peer.write(key, &[]).is_pending(),
            Event::Flushed(key) => peer.flush(key).is_pending(),
            Event::Ended(key) => peer.ended(key).is_pending(),
            _ => false,
        }
    }

    /// Starts to wait in one call on a stream that the application has just used, and ends its other waits.
    fn renew<S: Role>(&mut self, peer: &mut Peer<S>, dice: &mut Dice, key: StreamKey) {
        let events = [
            Event::Admitted,
            Event::Readable,
            Event::Writable,
            Event::Flushed,
            Event::Ended,
        ];
        let events = events.map(|event| event(key));
        self.0.retain(|event| !events.contains(event));
        let event = dice.pick(&events);
        self.0
            .extend(Self::is_pending(peer, event).then_some(event));
    }

    /// Panics if a call can go on and no event has said so.
    fn check<S: Role>(&mut self, peer: &mut Peer<S>, seed: u64) {
        let raised = peer.events();
        self.0.retain(|event| {
            let is_pending = Self::is_pending(peer, *event);
            assert!(
                is_pending || raised.contains(event),
                "seed {seed}: no {event:?}"
            );
            is_pending
        });
    }
}

fn random_calls_and_input_end_in_an_outcome_with_nothing_left<S: Calls>() {
    let mut streams = 0;
    for seed in 0..200 {
        let (dice, mut peer, mut keys) = (&mut Dice::new(seed), Peer::<S>::new(), Vec::new());
        let mut waiters = Waiters::default();
        keys.push(peer.stream().0);
        for _ in 0..300 {
            match dice.below(32) {
                0..=7 => peer.feed(&[frame::<S>(dice, peer.next_id)]),
                8..=11 => keys.extend(peer.start(dice)),
                12..=16 => drop(peer.output()),
                17 => disturb(&mut peer, dice),
                _ => {
                    let key = dice.pick(&keys[keys.len().saturating_sub(4)..]);
                    call_on_stream(&mut peer, dice, key);
                    waiters.renew(&mut peer, dice, key);
                }
            }
            waiters.check(&mut peer, seed);
        }
        peer.close(SECOND);
        peer.wait(20 * SECOND);
        assert!(peer.outcome().is_some(), "seed {seed}");
        waiters.check(&mut peer, seed);
        assert_orderly(&peer.log, seed);
        for key in &keys {
            assert!(
                peer.read_all(*key).1.is_ready() && peer.flush(*key).is_ready(),
                "seed {seed}"
            );
            peer.release(*key);
        }
        while let Some(key) = peer.start(dice) {
            peer.release(key);
        }
        let stats = peer.stats();
        let left = (
            stats.own_streams,
            stats.peer_streams,
            stats.queued_to_read,
            stats.queued_to_send,
        );
        assert_eq!(left, (0, 0, 0, 0), "seed {seed}");
        streams += keys.len();
    }
    assert!(streams > 1000, "the runs end too soon: {streams} streams");
}

/// All that the application and the peer can see of `input`, when it comes in reads of this size.
fn result_of<S: Calls>(input: &[u8], read_size: usize) -> String {
    let mut peer = Peer::<S>::new();
    let mut keys = [(); 3].map(|()| peer.stream().0).to_vec();
    peer.read_size = read_size;
    peer.feed_bytes(input);
    let frames = peer.output();
    if !S::IS_CLIENT {
        keys.extend(std::iter::from_fn(|| peer.start(&mut Dice::new(0))));
    }
    let seen = |key| {
        (
            peer.read_all(key),
            peer.peer_trailers(key).map(|t| t.cloned()),
        )
    };
    let streams: Vec<_> = keys.into_iter().map(seen).collect();
    format!("{frames:?} {streams:?}")
}

fn any_split_of_the_input_gives_the_same_result<S: Calls>() {
    for seed in 0..60 {
        let (dice, mut input, mut next_id) = (&mut Dice::new(seed), Vec::new(), 7);
        for _ in 0..12 {
            let frame = frame::<S>(dice, next_id);
            next_id += 2 * u32::from(frame.stream == next_id);
            input.extend(match dice.below(20) {
                0 => damaged(dice, frame),
                1..=9 if frame.kind == HEADERS => encoded(&frame.fragments(3)),
                _ => encoded(&[frame]),
            });
        }
        let whole = result_of::<S>(&input, usize::MAX);
        for read_size in [1, 2 + dice.below(8), 10 + dice.below(200)] {
            let split = result_of::<S>(&input, read_size);
            assert!(split == whole, "seed {seed}, reads of {read_size}");
        }
    }
}

in_both_roles! {
    random_calls_and_input_end_in_an_outcome_with_nothing_left,
    any_split_of_the_input_gives_the_same_result,
}
