//! Keeps its own books of the wire, and holds each frame against what its sender has been told.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use sansmux::StreamStats;
use sansmux_tests::defaults::LINGER;
use sansmux_tests::{raw_http2, raw_yamux};

use crate::frames::{Effect, Limits, Parser};
use crate::setup::{CLIENT, SERVER, Setup, Wire};

pub struct Watcher {
    wire: Wire,
    pub senders: [Sender; 2],
    /// Each stream's halves, by sender.
    streams: BTreeMap<u32, [Half; 2]>,
}

pub struct Sender {
    parser: Parser,
    bytes: Vec<u8>,
    flushed: usize,
    delivered: usize,
    under_way: VecDeque<(usize, Effect)>,
    /// Its latest write or flush is pending.
    pub is_waiting: bool,
    last_opened: u32,
    /// The settings that it has received and not acknowledged.
    unacknowledged: VecDeque<Limits>,
    initial_credit: i64,
    max_streams: u32,
    max_frame: usize,
    connection_credit: i64,
    own_limit: u32,
    /// The highest own limit under which the batch that is out may have been made.
    loosest_own_limit: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct Half {
    knows_stream: bool,
    has_begun: bool,
    sent: usize,
    granted: i64,
    /// Where its latest data or its finish ends on the wire.
    end_offset: usize,
    finished: bool,
    finished_at: Duration,
    reset: bool,
    heard_finish: bool,
    heard_reset: bool,
}

impl Half {
    fn is_live(&self) -> bool {
        !(self.reset || self.heard_reset || (self.finished && self.heard_finish))
    }
}

impl Sender {
    fn new(setup: &Setup, side: usize) -> Self {
        let http2_window = raw_http2::INITIAL_WINDOW as i64;
        let (initial_credit, connection_credit, max_frame) = match setup.wire {
            Wire::Yamux => (raw_yamux::INITIAL_WINDOW as i64, i64::MAX, usize::MAX),
            Wire::Http2 => (http2_window, http2_window, raw_http2::MAX_FRAME),
        };
        Self {
            parser: Parser::new(setup, side),
            bytes: Vec::new(),
            flushed: 0,
            delivered: 0,
            under_way: VecDeque::new(),
            is_waiting: false,
            last_opened: 0,
            unacknowledged: VecDeque::new(),
            initial_credit,
            max_streams: u32::MAX,
            max_frame,
            connection_credit,
            own_limit: setup.ends[side].own_limit,
            loosest_own_limit: setup.ends[side].own_limit,
        }
    }

    pub fn flush(&mut self) {
        (self.flushed, self.loosest_own_limit) = (self.bytes.len(), self.own_limit);
    }

    pub fn unflushed(&self) -> usize {
        self.bytes.len() - self.flushed
    }

    pub fn set_own_limit(&mut self, limit: u32) {
        self.own_limit = limit;
        self.loosest_own_limit = self.loosest_own_limit.max(limit);
    }

    fn acknowledge(&mut self) {
        let limits =
            (self.unacknowledged.pop_front()).expect("an acknowledgement follows settings");
        self.initial_credit = limits.window.map_or(self.initial_credit, i64::from);
        self.max_streams = limits.streams.unwrap_or(self.max_streams);
        self.max_frame = limits.frame.map_or(self.max_frame, |size| size as usize);
    }

    fn credit(&self, half: &Half) -> i64 {
        self.initial_credit + half.granted - half.sent as i64
    }
}

impl Watcher {
    pub fn new(setup: &Setup) -> Self {
        Self {
            wire: setup.wire,
            senders: [CLIENT, SERVER].map(|side| Sender::new(setup, side)),
            streams: BTreeMap::new(),
        }
    }

    /// Each end has read all that the other has to say.
    pub fn is_quiet(&self) -> bool {
        (self.senders.iter())
            .all(|sender| !sender.is_waiting && sender.delivered == sender.bytes.len())
    }

    pub fn write(&mut self, side: usize, bytes: &[u8], now: Duration, note: impl Fn(Effect)) {
        self.senders[side].bytes.extend_from_slice(bytes);
        for (offset, effect) in self.senders[side].parser.read(bytes) {
            note(effect);
            match effect {
                Effect::Open(id) => self.open(side, id, now),
                Effect::SettingsAck => self.senders[side].acknowledge(),
                Effect::Grant(0, _) | Effect::Settings(_) | Effect::GoAway(_) => {}
                Effect::Answer(id)
                | Effect::Data(id, _)
                | Effect::Finish(id)
                | Effect::Reset(id)
                | Effect::Grant(id, _) => self.send(side, id, effect, offset, now),
            }
            self.senders[side].under_way.push_back((offset, effect));
        }
    }

    pub fn read(&mut self, side: usize, bytes: &[u8]) {
        let peer = &mut self.senders[1 - side];
        let is_next = peer.bytes[peer.delivered..].starts_with(bytes);
        assert!(is_next, "the transport gives other bytes than were written");
        peer.delivered += bytes.len();
        let delivered = peer.delivered;
        while let Some(&(offset, effect)) = self.senders[1 - side].under_way.front()
            && offset <= delivered
        {
            self.senders[1 - side].under_way.pop_front();
            self.hear(side, effect);
        }
    }

    /// For a stream whose flush has just completed.
    pub fn check_flushed(&self, side: usize, stats: &StreamStats, accepted: usize, finished: bool) {
        let halves = stats.id.and_then(|id| self.streams.get(&id.get()));
        let half = halves.expect("a flushed stream is on the wire")[side];
        let is_written = half.sent >= accepted && half.finished == finished;
        assert!(
            is_written && half.end_offset <= self.senders[side].flushed,
            "a flush completed ahead of the transport's: {half:?}"
        );
    }

    /// Holds one end's counters against the books, on a quiet wire. With `is_prepaid`, a buffered read
    /// may have returned the credit of unread bytes.
    pub fn check_credit(&self, side: usize, stats: &StreamStats, is_prepaid: bool) {
        let Some(id) = stats.id else { return };
        let halves = self
            .streams
            .get(&id.get())
            .expect("a stream with an id is on the wire");
        let (own, far, sender) = (&halves[side], &halves[1 - side], &self.senders[side]);
        if !own.is_live() || !far.is_live() {
            return;
        }
        let counted = (stats.bytes_sent, stats.bytes_received);
        assert_eq!(
            counted,
            (own.sent as u64, far.sent as u64),
            "bytes of stream {id}"
        );
        if !own.finished {
            let credit = sender.credit(own);
            assert_eq!(
                stats.send_credit as i64,
                credit.max(0),
                "credit of stream {id}"
            );
            let is_stuck = stats.queued_to_send > 0 && credit.min(sender.connection_credit) > 0;
            assert!(!is_stuck, "stream {id} has bytes and credit, and rests");
        }
        if !far.finished {
            let (window, unread) = (stats.receive_window as i64, stats.queued_to_read as i64);
            let withheld = window - unread - self.senders[1 - side].credit(far);
            let least = if is_prepaid { -unread } else { 0 };
            assert!(
                (least..(window / 2).max(1)).contains(&withheld),
                "stream {id} withholds {withheld} bytes of credit: {stats:?}"
            );
        }
    }

    /// For a quiet wire whose streams are all dropped.
    pub fn check_all_ended(&self, setup: &Setup) {
        for (id, halves) in &self.streams {
            assert!(
                !halves.iter().any(Half::is_live),
                "stream {id} never ended: {halves:?}"
            );
        }
        for side in [CLIENT, SERVER]
            .into_iter()
            .filter(|_| self.wire == Wire::Http2)
        {
            let credit = self.senders[side].connection_credit;
            let budget = i64::from(setup.ends[1 - side].budget);
            let least = if setup.memory.is_some() {
                1
            } else {
                budget / 2
            };
            assert!(
                (least..=budget).contains(&credit),
                "an empty connection has {credit} of {budget} bytes of credit"
            );
        }
    }

    fn open(&mut self, side: usize, id: u32, now: Duration) {
        let sender = &mut self.senders[side];
        let is_own = |id: u32| id as usize % 2 != side;
        assert!(
            is_own(id) && id > sender.last_opened,
            "stream {id} opens out of order"
        );
        sender.last_opened = id;
        let own = self.streams.iter().filter(|(id, _)| is_own(**id));
        // A finished yamux stream gives up its place if the peer does not finish it.
        // Its wait starts as the FIN is framed, which the transport may show a little later.
        let least_wait = LINGER - Duration::from_secs(1);
        let may_be_parked = |half: &Half| {
            self.wire == Wire::Yamux && half.finished && half.finished_at + least_wait <= now
        };
        let live = own
            .filter(|(_, halves)| halves[side].is_live() && !may_be_parked(&halves[side]))
            .count();
        let limit = sender.max_streams.min(sender.loosest_own_limit);
        assert!(
            live < limit as usize,
            "stream {id} opens over the limit of {limit}"
        );
        let half = &mut self.streams.entry(id).or_default()[side];
        (half.knows_stream, half.has_begun) = (true, true);
    }

    fn send(&mut self, side: usize, id: u32, effect: Effect, offset: usize, now: Duration) {
        let half = self.streams.get_mut(&id).map(|halves| &mut halves[side]);
        let Some(half) = half.filter(|half| half.knows_stream) else {
            panic!("{effect:?} comes before its stream's opening frame");
        };
        assert!(!half.reset, "{effect:?} follows its stream's reset");
        if let Effect::Data(..) | Effect::Finish(_) = effect {
            assert!(
                half.has_begun,
                "{effect:?} comes before its half's opening frame"
            );
            assert!(!half.finished, "{effect:?} follows its half's finish");
            half.end_offset = offset;
        }
        let sender = &mut self.senders[side];
        match effect {
            Effect::Answer(_) => half.has_begun = true,
            Effect::Finish(_) => {
                half.finished = true;
                half.finished_at = now;
            }
            Effect::Reset(_) => half.reset = true,
            Effect::Data(_, len @ 1..) => {
                let credit = sender.credit(half).min(sender.connection_credit);
                assert!(
                    len as i64 <= credit,
                    "{effect:?} is past its credit of {credit}"
                );
                assert!(len <= sender.max_frame, "{effect:?} is over the frame size");
                half.sent += len;
                sender.connection_credit -= len as i64;
            }
            _ => {}
        }
    }

    fn hear(&mut self, side: usize, effect: Effect) {
        let mut change = |id, change: &dyn Fn(&mut Half)| {
            change(&mut self.streams.get_mut(&id).expect("it was opened")[side]);
        };
        match effect {
            Effect::Grant(0, amount) => self.senders[side].connection_credit += i64::from(amount),
            Effect::Grant(id, amount) => change(id, &|half| half.granted += i64::from(amount)),
            Effect::Open(id) => change(id, &|half| half.knows_stream = true),
            Effect::Finish(id) => change(id, &|half| half.heard_finish = true),
            Effect::Reset(id) => change(id, &|half| half.heard_reset = true),
            Effect::Settings(limits) => self.senders[side].unacknowledged.push_back(limits),
            Effect::GoAway(last) if side == CLIENT => {
                for (_, halves) in self.streams.range_mut(last + 1..) {
                    halves[side].heard_reset = true;
                }
            }
            _ => {}
        }
    }
}
