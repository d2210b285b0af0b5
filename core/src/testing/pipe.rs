use std::collections::VecDeque;
use std::string::String;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;
use std::vec::Vec;
use std::{format, io};

use super::Faults;
use super::lock::Lock;
use super::socket::SendBuffer;
use super::time::Timeline;
use super::transcript::{Direction, Splitter, Transcript};

/// The most bytes that arrive at one instant on a link with a bandwidth.
pub(super) const PACKET: usize = 1024;

/// One direction of a link, to watch or break while it is in use.
#[derive(Clone, Debug)]
pub struct Pipe(pub(super) Arc<Lock<PipeState>>);

#[derive(Debug, Default)]
pub(super) struct PipeState {
    /// The number of the end that writes.
    pub(super) from: usize,
    /// This direction's own copy, since its bandwidth and delay can change.
    pub(super) faults: Faults,
    pub(super) timeline: Arc<Timeline>,
    /// On a link that is shaped like a socket, it takes the place of `unflushed`.
    pub(super) socket: Option<SendBuffer>,
    pub(super) splitter: Splitter,
    recorded: Option<Vec<u8>>,
    delivered: u64,
    pub(super) unflushed: VecDeque<u8>,
    pub(super) in_flight: VecDeque<u8>,
    /// When each run of `in_flight` arrives, and its length.
    pub(super) arrivals: VecDeque<(Duration, usize)>,
    /// When the latest packet has left.
    pub(super) busy_until: Duration,
    written: u64,
    /// What the reader gets after the last byte.
    pub(super) ending: Option<Result<(), io::ErrorKind>>,
    /// The earliest time at which the reader gets `ending`.
    pub(super) ending_arrives: Duration,
    pub(super) write_result: Option<Result<(), io::ErrorKind>>,
    pub(super) stalled: bool,
    pub(super) flushes_held: bool,
    pub(super) black_hole: bool,
    pub(super) reader: Option<Waker>,
    pub(super) writer: Option<Waker>,
}

impl Pipe {
    /// While stalled nothing arrives, so the pipe fills up and then blocks its writer.
    pub fn stall(&self, stalled: bool) {
        self.change(|pipe| pipe.stalled = stalled);
    }

    /// While held, a flush stays pending and moves nothing.
    pub fn hold_flushes(&self, held: bool) {
        self.change(|pipe| pipe.flushes_held = held);
    }

    /// From now on writes succeed and nothing new arrives, not even EOF.
    pub fn black_hole(&self) {
        self.change(|pipe| pipe.black_hole = true);
    }

    /// The reader gets the bytes under way and then `ending`, where `Ok` is EOF. Writes fail.
    pub fn cut(&self, ending: Result<(), io::ErrorKind>) {
        self.change(|pipe| pipe.ending = Some(ending));
    }

    /// From now on every write reports 0 bytes written.
    pub fn write_zero(&self) {
        self.change(|pipe| pipe.write_result = Some(Ok(())));
    }

    /// From now on writes and flushes fail. The reader is not told.
    pub fn fail_writes(&self, kind: io::ErrorKind) {
        self.change(|pipe| pipe.write_result = Some(Err(kind)));
    }

    /// Sets how fast the bytes that have not left yet cross, at least 1 a second.
    pub fn set_bandwidth(&self, bytes_per_second: u32) {
        self.change(|pipe| pipe.faults = pipe.faults.bandwidth(bytes_per_second));
    }

    /// Sets how long the bytes that have not left yet take to cross. None overtakes another.
    pub fn set_delay(&self, one_way: Duration) {
        self.change(|pipe| pipe.faults = pipe.faults.delay(one_way));
    }

    /// How many bytes writes have accepted.
    pub fn written(&self) -> u64 {
        self.0.lock().written
    }

    /// How many of them wait for a flush.
    pub fn unflushed(&self) -> usize {
        self.0.lock().unflushed.len()
    }

    /// How many bytes reads have taken.
    pub fn delivered(&self) -> u64 {
        self.0.lock().delivered
    }

    /// From now on keeps the bytes that writes accept.
    pub fn record(&self) {
        self.0.lock().recorded.get_or_insert_default();
    }

    /// Takes the bytes that have been kept since [`record`](Self::record) or the last call.
    pub fn take_recorded(&self) -> Vec<u8> {
        let mut pipe = self.0.lock();
        pipe.recorded.as_mut().map_or_else(Vec::new, std::mem::take)
    }

    pub(super) fn new(from: usize, faults: Faults, timeline: Arc<Timeline>) -> Self {
        Self(Arc::new(Lock::new(PipeState {
            from,
            faults,
            timeline,
            socket: faults.send_buffer.map(SendBuffer::new),
            ..PipeState::default()
        })))
    }

    fn change(&self, change: impl FnOnce(&mut PipeState)) {
        let mut pipe = self.0.lock();
        pipe.drain_send_buffer();
        change(&mut pipe);
        wake(&mut pipe.reader);
        wake(&mut pipe.writer);
    }
}

impl PipeState {
    pub(super) fn accept(&mut self, bytes: &[u8], now: Duration, transcript: &mut Transcript) {
        match &mut self.socket {
            Some(buffer) => buffer.push(bytes),
            None => self.unflushed.extend(bytes),
        }
        self.written += bytes.len() as u64;
        self.splitter.feed(bytes, now, self.from, transcript);
        if let Some(recorded) = &mut self.recorded {
            recorded.extend_from_slice(bytes);
        }
    }

    /// The state of this direction for a hang report, or `None` if it is idle and healthy.
    pub(super) fn describe(&self) -> Option<String> {
        let unflushed = self.unflushed.len();
        let in_flight = self.in_flight.len();
        let unsent = self.socket.as_ref().map_or(0, SendBuffer::len);
        let facts = [
            (unsent > 0, format!("{unsent} bytes are in the send buffer")),
            (
                unflushed > 0,
                format!("{unflushed} bytes are written and not flushed"),
            ),
            (
                in_flight > 0,
                format!("{in_flight} bytes are sent and not read"),
            ),
            (self.stalled, "it is stalled".into()),
            (self.flushes_held, "flushes are held".into()),
            (self.black_hole, "it is a black hole".into()),
            (self.ending.is_some(), "it has ended".into()),
        ];
        let facts: Vec<_> = facts
            .into_iter()
            .filter_map(|(holds, fact)| holds.then_some(fact))
            .collect();
        (!facts.is_empty()).then(|| format!("link {}: {}", Direction(self.from), facts.join("; ")))
    }

    pub(super) fn check_writable(&self) -> io::Result<()> {
        match (self.write_result, self.ending) {
            _ if self.black_hole => Ok(()),
            (Some(Err(kind)), _) | (_, Some(Err(kind))) => Err(kind.into()),
            (_, Some(Ok(()))) => Err(io::ErrorKind::BrokenPipe.into()),
            _ if self.socket.as_ref().is_some_and(SendBuffer::is_shut_down) => {
                Err(io::ErrorKind::BrokenPipe.into())
            }
            _ => Ok(()),
        }
    }

    /// Sends as many unflushed bytes on their way as there is room for.
    pub(super) fn transmit(&mut self, now: Duration) {
        let faults = self.faults;
        if self.black_hole {
            return self.unflushed.clear();
        }
        let room = faults.capacity.saturating_sub(self.in_flight.len());
        let mut left = room.min(self.unflushed.len());
        let rest = self.unflushed.split_off(left);
        self.in_flight.append(&mut self.unflushed);
        self.unflushed = rest;
        while left > 0 {
            let (len, sending) = faults
                .bytes_per_second
                .map_or((left, Duration::ZERO), |rate| {
                    let len = left.min(PACKET);
                    (len, Duration::from_secs(len as u64) / rate)
                });
            // Short writes join a packet that has not left yet, or packets would shrink for ever.
            let last = self.arrivals.back().map(|(_, len)| *len);
            let joined = last.filter(|last| self.busy_until > now && last + len <= PACKET);
            if joined.is_some() {
                self.arrivals.pop_back();
            }
            self.busy_until = self.busy_until.max(now).saturating_add(sending);
            let arrival = self.busy_until.saturating_add(faults.delay);
            self.arrivals
                .push_back((arrival, joined.unwrap_or(0) + len));
            left -= len;
            wake(&mut self.reader);
        }
    }

    pub(super) fn take_arrived(&mut self, now: Duration, buffer: &mut [u8]) -> io::Result<usize> {
        let mut count = 0;
        while let Some((arrival, len)) = self.arrivals.front_mut() {
            if *arrival > now || count == buffer.len() {
                break;
            }
            let taken = (*len).min(buffer.len() - count);
            count += taken;
            *len -= taken;
            if *len == 0 {
                self.arrivals.pop_front();
            }
        }
        let was_full = self.in_flight.len() >= self.faults.capacity;
        io::Read::read_exact(&mut self.in_flight, &mut buffer[..count])?;
        self.delivered += count as u64;
        // A socket's writer is woken by its own timer while bytes can leave, so it needs a wake
        // only if the link was full.
        if was_full || self.socket.is_none() {
            wake(&mut self.writer);
        }
        self.drain_send_buffer();
        Ok(count)
    }

    pub(super) fn end(&mut self) {
        self.drain_send_buffer();
        if let Some(buffer) = &mut self.socket {
            buffer.shut_down();
            self.drain_send_buffer();
        } else if !self.black_hole {
            self.ending.get_or_insert(Ok(()));
            wake(&mut self.reader);
        }
    }
}

pub(super) fn wake(slot: &mut Option<Waker>) {
    if let Some(waker) = slot.take() {
        waker.wake();
    }
}
