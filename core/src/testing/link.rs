use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_io::{AsyncRead, AsyncWrite};

use super::lock::Lock;
use super::network::Network;
use super::pipe::wake;
use super::{Faults, Pipe, Sim, SimClock};
use crate::Transport;

/// One end of an in-memory link.
///
/// Like TLS, it keeps written bytes until a flush or until later writes push them out. What is
/// unflushed at a shutdown or a drop is lost. After a drop the other end reads EOF and cannot write.
/// [`Faults::send_buffer`] makes it behave like a socket instead.
#[derive(Debug)]
pub struct End {
    network: Arc<Network>,
    /// Held by the calls that lock both directions, which the other end does in the other order.
    both: Arc<Lock<()>>,
    faults: Faults,
    arrival_timer: SimClock,
    room_timer: SimClock,
    incoming: Pipe,
    outgoing: Pipe,
}

/// An [`End`] with the traits of futures-io, so that TLS or noise can run on it.
#[derive(Debug)]
pub struct EndIo(End);

impl Sim {
    /// The two ends of a new link.
    pub fn link(&self, faults: Faults) -> (End, End) {
        let both = Arc::<Lock<()>>::default();
        let end = |incoming: &Pipe, outgoing: &Pipe| End {
            network: self.network().clone(),
            both: both.clone(),
            faults,
            arrival_timer: self.clock(),
            room_timer: self.clock(),
            incoming: incoming.clone(),
            outgoing: outgoing.clone(),
        };
        let [there, back] = self.network().add_link(faults);
        (end(&back, &there), end(&there, &back))
    }
}

impl End {
    /// The direction that this end writes to.
    pub fn outgoing(&self) -> Pipe {
        self.outgoing.clone()
    }

    /// Gives it `AsyncRead` and `AsyncWrite` in place of `Transport`.
    pub fn into_io(self) -> EndIo {
        EndIo(self)
    }

    /// Injects a spurious `Pending`, if the faults ask for that.
    fn poll_spurious_pending(&self, cx: &Context<'_>) -> Poll<()> {
        if self.faults.pending && self.network.random(3) == 0 {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(())
    }

    /// Waits until there is room to write, and returns how much.
    fn poll_room(&mut self, cx: &Context<'_>) -> Poll<io::Result<usize>> {
        let mut pipe = self.outgoing.0.lock();
        let reset_arrives = self.incoming.0.lock().reset_arrives();
        if reset_arrives.is_some_and(|at| at <= self.network.timeline.now()) {
            return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into()));
        }
        pipe.drain_send_buffer();
        if pipe.unflushed.len() == self.faults.capacity {
            pipe.transmit(self.network.timeline.now());
        }
        let room = match &pipe.socket {
            Some(buffer) => buffer.room(),
            None => self.faults.capacity - pipe.unflushed.len(),
        };
        if room > 0 {
            return Poll::Ready(Ok(room));
        }
        pipe.writer = Some(cx.waker().clone());
        let chances = [pipe.next_chance_to_write(), reset_arrives];
        if let Some(at) = chances.into_iter().flatten().min() {
            let polled = self.room_timer.poll_elapsed(cx, at);
            debug_assert!(polled.is_pending(), "all that was due has left");
        }
        Poll::Pending
    }

    /// Favours lengths that split a frame header, without making large transfers crawl.
    fn shorten(&self, len: usize) -> usize {
        if !self.faults.short_io {
            return len;
        }
        let bound = if self.network.random(2) == 0 { 16 } else { len };
        len.min(1 + self.network.random(bound))
    }
}

impl Transport for End {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        ready!(self.poll_spurious_pending(cx));
        let mut pipe = self.incoming.0.lock();
        pipe.drain_send_buffer();
        pipe.reader = Some(cx.waker().clone());
        if pipe.stalled {
            return Poll::Pending;
        }
        let Some(&(arrival, _)) = pipe.arrivals.front() else {
            let ending = ready!(pipe.ending.map_or(Poll::Pending, Poll::Ready));
            ready!(self.arrival_timer.poll_elapsed(cx, pipe.ending_arrives));
            pipe.reader = None;
            return Poll::Ready(ending.map(|()| 0).map_err(io::Error::from));
        };
        ready!(self.arrival_timer.poll_elapsed(cx, arrival));
        // Only a pending call may be woken. A spare wake could hide a lost one.
        pipe.reader = None;
        let len = self.shorten(buffer.len().min(pipe.in_flight.len()));
        Poll::Ready(pipe.take_arrived(self.network.timeline.now(), &mut buffer[..len]))
    }

    fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_spurious_pending(cx));
        let both = self.both.clone();
        let _both = both.lock();
        self.outgoing.0.lock().check_writable()?;
        if self.outgoing.0.lock().write_result == Some(Ok(())) {
            return Poll::Ready(Ok(0));
        }
        let room = ready!(self.poll_room(cx))?;
        let mut pipe = self.outgoing.0.lock();
        let usable = if self.faults.vectored { usize::MAX } else { 1 };
        let slices = slices.iter().filter(|slice| !slice.is_empty()).take(usable);
        let offered: usize = slices.clone().map(|slice| slice.len()).sum();
        let accepted = self.shorten(offered.min(room));
        let mut left = accepted;
        for slice in slices {
            let part = &slice[..left.min(slice.len())];
            pipe.accept(
                part,
                self.network.timeline.now(),
                &mut self.network.transcript.lock(),
            );
            left -= part.len();
        }
        pipe.drain_send_buffer();
        self.incoming.0.lock().reset_if_dropped(&pipe);
        Poll::Ready(Ok(accepted))
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_spurious_pending(cx));
        let mut pipe = self.outgoing.0.lock();
        pipe.check_writable()?;
        if !pipe.flushes_held {
            pipe.transmit(self.network.timeline.now());
            if pipe.unflushed.is_empty() {
                return Poll::Ready(Ok(()));
            }
        }
        pipe.writer = Some(cx.waker().clone());
        Poll::Pending
    }

    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_spurious_pending(cx));
        self.outgoing.0.lock().end();
        Poll::Ready(Ok(()))
    }

    fn is_vectored(&self) -> bool {
        self.faults.vectored
    }
}

impl AsyncRead for EndIo {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.0.poll_read(cx, buffer)
    }
}

impl AsyncWrite for EndIo {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(data)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.0.poll_write(cx, slices)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.poll_flush(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.0.outgoing.unflushed() > 0 {
            ready!(self.0.poll_flush(cx))?;
        }
        self.0.poll_shutdown(cx)
    }
}

impl Drop for End {
    fn drop(&mut self) {
        let _both = self.both.lock();
        let mut outgoing = self.outgoing.0.lock();
        if let Some(buffer) = &mut outgoing.socket {
            buffer.mark_dropped();
            let mut incoming = self.incoming.0.lock();
            incoming.drain_send_buffer();
            outgoing.reset_if_dropped(&incoming);
            wake(&mut incoming.writer);
        } else if !outgoing.black_hole {
            // Through a black hole, the peer never learns that this end is gone.
            self.incoming.fail_writes(io::ErrorKind::BrokenPipe);
        }
        outgoing.end();
    }
}
