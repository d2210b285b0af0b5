use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use crate::Transport;

use super::{Sim, SimClock};

/// The most bytes that arrive at one instant on a link with a bandwidth.
const PACKET: usize = 1024;

/// How a link behaves, in both directions. The default only withholds bytes until they are flushed.
#[derive(Clone, Copy, Debug)]
pub struct Faults {
    capacity: usize,
    short_io: bool,
    pending: bool,
    vectored: bool,
    delay: Duration,
    bytes_per_second: Option<u32>,
}

impl Default for Faults {
    fn default() -> Self {
        Self {
            capacity: 64 * 1024,
            short_io: false,
            pending: false,
            vectored: true,
            delay: Duration::ZERO,
            bytes_per_second: None,
        }
    }
}

impl Faults {
    /// How many bytes may be under way, at least 1. The writer's buffer holds as many again.
    #[must_use]
    pub fn capacity(mut self, bytes: usize) -> Self {
        self.capacity = bytes.max(1);
        self
    }

    /// Whether reads and writes move a random part of what they could.
    #[must_use]
    pub fn short_io(mut self, enabled: bool) -> Self {
        self.short_io = enabled;
        self
    }

    /// Whether any call may return pending for no reason, and wake its task at once.
    #[must_use]
    pub fn pending(mut self, enabled: bool) -> Self {
        self.pending = enabled;
        self
    }

    /// Whether a write goes past its first slice.
    #[must_use]
    pub fn vectored(mut self, enabled: bool) -> Self {
        self.vectored = enabled;
        self
    }

    /// How long a byte takes to cross.
    #[must_use]
    pub fn delay(mut self, one_way: Duration) -> Self {
        self.delay = one_way;
        self
    }

    /// How fast bytes cross, at least 1 a second.
    #[must_use]
    pub fn bandwidth(mut self, bytes_per_second: u32) -> Self {
        self.bytes_per_second = Some(bytes_per_second.max(1));
        self
    }
}

/// One end of an in-memory link.
///
/// Like TLS, it keeps written bytes until a flush or until later writes push them out. What is
/// unflushed at a shutdown or a drop is lost. After a drop the other end reads EOF and cannot write.
#[derive(Debug)]
pub struct End {
    sim: Sim,
    faults: Faults,
    arrival_timer: SimClock,
    incoming: Pipe,
    outgoing: Pipe,
}

/// One direction of a link, to watch or break while it is in use.
#[derive(Clone, Debug, Default)]
pub struct Pipe(Rc<RefCell<PipeState>>);

#[derive(Debug, Default)]
struct PipeState {
    unflushed: VecDeque<u8>,
    under_way: VecDeque<u8>,
    /// When each run of `under_way` arrives, and its length.
    arrivals: VecDeque<(Duration, usize)>,
    busy_until: Duration,
    written: u64,
    /// What the reader gets after the last byte.
    ending: Option<Result<(), io::ErrorKind>>,
    write_result: Option<Result<(), io::ErrorKind>>,
    stalled: bool,
    flushes_held: bool,
    black_hole: bool,
    reader: Option<Waker>,
    writer: Option<Waker>,
}

impl Sim {
    /// The two ends of a new link.
    pub fn link(&self, faults: Faults) -> (End, End) {
        let end = |incoming: &Pipe, outgoing: &Pipe| End {
            sim: self.clone(),
            faults,
            arrival_timer: self.clock(),
            incoming: incoming.clone(),
            outgoing: outgoing.clone(),
        };
        let (there, back) = (Pipe::default(), Pipe::default());
        (end(&back, &there), end(&there, &back))
    }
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

    /// How many bytes writes have accepted.
    pub fn written(&self) -> u64 {
        self.0.borrow().written
    }

    /// How many of them wait for a flush.
    pub fn unflushed(&self) -> usize {
        self.0.borrow().unflushed.len()
    }

    fn change(&self, change: impl FnOnce(&mut PipeState)) {
        let mut pipe = self.0.borrow_mut();
        change(&mut pipe);
        wake(&mut pipe.reader);
        wake(&mut pipe.writer);
    }
}

impl PipeState {
    fn check_writable(&self) -> io::Result<()> {
        match (self.write_result, self.ending) {
            _ if self.black_hole => Ok(()),
            (Some(Err(kind)), _) | (_, Some(Err(kind))) => Err(kind.into()),
            (_, Some(Ok(()))) => Err(io::ErrorKind::BrokenPipe.into()),
            _ => Ok(()),
        }
    }

    /// Sends as many unflushed bytes on their way as there is room for.
    fn transmit(&mut self, now: Duration, faults: &Faults) {
        if self.black_hole {
            return self.unflushed.clear();
        }
        let room = faults.capacity.saturating_sub(self.under_way.len());
        let mut left = room.min(self.unflushed.len());
        let rest = self.unflushed.split_off(left);
        self.under_way.append(&mut self.unflushed);
        self.unflushed = rest;
        while left > 0 {
            let (len, sending) = faults
                .bytes_per_second
                .map_or((left, Duration::ZERO), |rate| {
                    let len = left.min(PACKET);
                    (len, Duration::from_secs(len as u64) / rate)
                });
            // Short writes join a packet that has not left yet, or packets would shrink for ever.
            let last = self.arrivals.back().map(|last| last.1);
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

    fn take_arrived(&mut self, now: Duration, buffer: &mut [u8]) -> io::Result<usize> {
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
        io::Read::read_exact(&mut self.under_way, &mut buffer[..count])?;
        wake(&mut self.writer);
        Ok(count)
    }

    fn end(&mut self) {
        if !self.black_hole {
            self.ending.get_or_insert(Ok(()));
            wake(&mut self.reader);
        }
    }
}

impl End {
    /// The direction that this end writes to.
    pub fn outgoing(&self) -> Pipe {
        self.outgoing.clone()
    }

    fn poll_turn(&self, cx: &Context<'_>) -> Poll<()> {
        if self.faults.pending && self.sim.random(3) == 0 {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(())
    }

    /// Favours lengths that split a frame header, without making large transfers crawl.
    fn shorten(&self, len: usize) -> usize {
        if !self.faults.short_io {
            return len;
        }
        let bound = if self.sim.random(2) == 0 { 16 } else { len };
        len.min(1 + self.sim.random(bound))
    }
}

impl Transport for End {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        ready!(self.poll_turn(cx));
        let mut pipe = self.incoming.0.borrow_mut();
        pipe.reader = Some(cx.waker().clone());
        if pipe.stalled {
            return Poll::Pending;
        }
        let Some(&(arrival, _)) = pipe.arrivals.front() else {
            let ending = ready!(pipe.ending.map_or(Poll::Pending, Poll::Ready));
            pipe.reader = None;
            return Poll::Ready(ending.map(|()| 0).map_err(io::Error::from));
        };
        ready!(self.arrival_timer.poll_elapsed(cx, arrival));
        // Only a call that returned pending has earned a wake-up.
        pipe.reader = None;
        let len = self.shorten(buffer.len().min(pipe.under_way.len()));
        Poll::Ready(pipe.take_arrived(self.sim.elapsed(), &mut buffer[..len]))
    }

    fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_turn(cx));
        let mut pipe = self.outgoing.0.borrow_mut();
        pipe.check_writable()?;
        if pipe.write_result == Some(Ok(())) {
            return Poll::Ready(Ok(0));
        }
        if pipe.unflushed.len() == self.faults.capacity {
            pipe.transmit(self.sim.elapsed(), &self.faults);
        }
        let room = self.faults.capacity - pipe.unflushed.len();
        if room == 0 {
            pipe.writer = Some(cx.waker().clone());
            return Poll::Pending;
        }
        let usable = if self.faults.vectored { usize::MAX } else { 1 };
        let slices = slices.iter().filter(|slice| !slice.is_empty()).take(usable);
        let offered: usize = slices.clone().map(|slice| slice.len()).sum();
        let accepted = self.shorten(offered.min(room));
        let mut left = accepted;
        for slice in slices {
            let part = &slice[..left.min(slice.len())];
            pipe.unflushed.extend(part);
            left -= part.len();
        }
        pipe.written += accepted as u64;
        Poll::Ready(Ok(accepted))
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_turn(cx));
        let mut pipe = self.outgoing.0.borrow_mut();
        pipe.check_writable()?;
        if !pipe.flushes_held {
            pipe.transmit(self.sim.elapsed(), &self.faults);
            if pipe.unflushed.is_empty() {
                return Poll::Ready(Ok(()));
            }
        }
        pipe.writer = Some(cx.waker().clone());
        Poll::Pending
    }

    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_turn(cx));
        self.outgoing.0.borrow_mut().end();
        Poll::Ready(Ok(()))
    }

    fn is_vectored(&self) -> bool {
        self.faults.vectored
    }
}

impl Drop for End {
    fn drop(&mut self) {
        self.outgoing.0.borrow_mut().end();
        // The news that nobody reads any more has to cross the link too.
        if !self.outgoing.0.borrow().black_hole {
            self.incoming.fail_writes(io::ErrorKind::BrokenPipe);
        }
    }
}

fn wake(slot: &mut Option<Waker>) {
    if let Some(waker) = slot.take() {
        waker.wake();
    }
}
