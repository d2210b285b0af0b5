use std::io::{self, IoSlice};
use std::task::{Context, Poll, ready};

use super::{Faults, Pipe, Sim, SimClock};
use crate::Transport;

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
        let [there, back] = self.network().add_link();
        (end(&back, &there), end(&there, &back))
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
            pipe.accept(
                part,
                self.sim.elapsed(),
                &mut self.sim.network().transcript.borrow_mut(),
            );
            left -= part.len();
        }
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
