//! What the application does with a send half.

use core::task::{Poll, ready};

use bytes::Bytes;

use super::Engine;
use super::queue::{Pool, Queue};
use super::stream::{SendEnd, Stream};
use super::window::Overflow;
use crate::error::Error;
use crate::key::{Slot, StreamKey};
use crate::streams::Urgency;

impl<S> Engine<S> {
    #[inline]
    pub(crate) fn write(&mut self, key: StreamKey, data: &[u8]) -> Poll<Result<usize, Error>> {
        self.enqueue(key, |queue, pool, room| {
            let taken = &data[..data.len().min(room)];
            queue.push_copy(taken, pool);
            taken.len()
        })
    }

    pub(crate) fn send(&mut self, key: StreamKey, data: &mut Bytes) -> Poll<Result<(), Error>> {
        ready!(self.enqueue(key, |queue, pool, _| {
            let len = data.len();
            queue.push_owned(core::mem::take(data), pool);
            len
        }))?;
        Poll::Ready(Ok(()))
    }

    /// `push` is told how many bytes would just pass the high watermark, and says how many it queued.
    #[inline]
    fn enqueue(
        &mut self,
        key: StreamKey,
        push: impl FnOnce(&mut Queue, &mut Pool, usize) -> usize,
    ) -> Poll<Result<usize, Error>> {
        let stream = self.table.lookup_mut(key)?;
        check_sendable(stream, &self.life.no_writes)?;
        let send = &mut stream.send;
        if send.blocked {
            return Poll::Pending;
        }
        let high = self.settings.high_watermark;
        let room = high.saturating_sub(send.unwritten).saturating_add(1);
        let len = push(&mut send.queue, &mut self.pool, room);
        send.unwritten += len;
        send.blocked = send.unwritten > high;
        self.counters.queued_to_send += len as u64;
        self.needs_poll |= self.scheduler.offer(key.slot, stream);
        Poll::Ready(Ok(len))
    }

    pub(crate) fn finish(&mut self, key: StreamKey) -> Result<(), Error> {
        let stream = self.table.lookup_mut(key)?;
        if stream.send.held && stream.send.end != SendEnd::Open && !stream.send.lost {
            return Ok(());
        }
        check_sendable(stream, &self.life.no_writes)?;
        stream.send.end = SendEnd::Finishing;
        self.needs_poll |= self.scheduler.offer(key.slot, stream);
        Ok(())
    }

    #[inline]
    pub(crate) fn flush(&mut self, key: StreamKey) -> Poll<Result<(), Error>> {
        let stream = self.table.lookup_mut(key)?;
        check_held(stream)?;
        let framed = !stream.owes_frames();
        if framed && !stream.send.lost && self.outbox.has_flushed(stream.send.last_batch) {
            return Poll::Ready(Ok(()));
        }
        if let Some(error) = stream.failure.as_ref().or(self.life.no_flushes.as_ref()) {
            return Poll::Ready(Err(error.clone()));
        }
        stream.send.flush_wanted = true;
        if framed {
            self.outbox.await_flush(key.slot);
        }
        Poll::Pending
    }

    pub(crate) fn set_urgency(&mut self, key: StreamKey, urgency: Urgency) {
        if let Ok(stream) = self.table.lookup_mut(key)
            && stream.urgency != urgency
        {
            stream.urgency = urgency;
            self.scheduler.withdraw(key.slot);
            self.scheduler.offer(key.slot, stream);
        }
    }

    /// Asks for a [`Work::Head`](super::Work::Head) ahead of the stream's data.
    pub(crate) fn owe_head(&mut self, slot: Slot) {
        if let Some(stream) = self.table.get_mut(slot).filter(|stream| !stream.is_over()) {
            stream.send.head_owed = true;
            self.scheduler.withdraw(slot);
            self.needs_poll |= self.scheduler.offer(slot, stream);
        }
    }

    /// Changes what the peer allows the stream to send.
    pub(crate) fn add_credit(
        &mut self,
        slot: Slot,
        change: i64,
        ceiling: u32,
    ) -> Result<(), Overflow> {
        if let Some(stream) = self.table.get_mut(slot) {
            stream.send.credit.add(change, ceiling)?;
            self.scheduler.offer(slot, stream);
        }
        Ok(())
    }
}

#[inline]
fn check_held<S>(stream: &Stream<S>) -> Result<(), Error> {
    if stream.send.held {
        Ok(())
    } else {
        Err(Error::misuse("the stream's send half is released"))
    }
}

#[inline]
fn check_sendable<S>(stream: &Stream<S>, no_writes: &Option<Error>) -> Result<(), Error> {
    check_held(stream)?;
    if let Some(error) = stream.failure.as_ref().or(no_writes.as_ref()) {
        return Err(error.clone());
    }
    if stream.send.end != SendEnd::Open {
        return Err(Error::misuse("the stream's send half is finished"));
    }
    Ok(())
}
