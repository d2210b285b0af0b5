//! What the application does with a send half.

use core::task::{Poll, ready};

use bytes::Bytes;

use super::Engine;
use super::queue::{Pool, Queue};
use super::stream::{Gate, Length, Owner, SendEnd, Stream};
use super::window::Overflow;
use crate::error::Error;
use crate::key::{Slot, StreamKey};
use crate::urgency::Urgency;

impl<S: Default> Engine<S> {
    #[inline]
    pub(crate) fn write(&mut self, key: StreamKey, data: &[u8]) -> Poll<Result<usize, Error>> {
        self.enqueue(key, data.len(), |queue, pool, room| {
            let taken = &data[..data.len().min(room)];
            queue.push_copy(taken, pool);
            taken.len()
        })
    }

    pub(crate) fn send(&mut self, key: StreamKey, data: &mut Bytes) -> Poll<Result<(), Error>> {
        ready!(self.enqueue(key, data.len(), |queue, pool, _| {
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
        offered: usize,
        push: impl FnOnce(&mut Queue, &mut Pool, usize) -> usize,
    ) -> Poll<Result<usize, Error>> {
        let mut stream = self.table.lookup_mut(key)?;
        if stream.gate != Gate::Open {
            check_held(stream)?;
            ready!(self.pass_gate(key, true))?;
            stream = self.table.lookup_mut(key)?;
        }
        check_sendable(stream, &self.life.no_writes, offered)?;
        let send = &mut stream.send;
        if send.blocked {
            return Poll::Pending;
        }
        let high = self.settings.high_watermark;
        let room = high.saturating_sub(send.unwritten).saturating_add(1);
        let len = push(&mut send.queue, &mut self.pool, room);
        if let Length::Exactly(left) = &mut send.length {
            *left -= len as u64;
        }
        send.unwritten += len;
        send.blocked = send.unwritten > high;
        self.counters.queued_to_send += len as u64;
        self.needs_poll |= self.scheduler.offer(key.slot, stream);
        Poll::Ready(Ok(len))
    }

    pub(crate) fn finish(&mut self, key: StreamKey) -> Result<(), Error> {
        if self.table.lookup(key)?.gate != Gate::Open && self.pass_gate(key, true)?.is_pending() {
            return Err(Error::misuse(
                "the stream cannot be finished while it negotiates",
            ));
        }
        let stream = self.table.lookup_mut(key)?;
        if stream.send.held && stream.send.end != SendEnd::Open && !stream.send.lost {
            return Ok(());
        }
        check_sendable(stream, &self.life.no_writes, 0)?;
        if matches!(stream.send.length, Length::Exactly(1..)) {
            return Err(Error::misuse("the body is shorter than its content-length"));
        }
        stream.send.end = SendEnd::Finishing;
        self.needs_poll |= self.scheduler.offer(key.slot, stream);
        Ok(())
    }

    #[inline]
    pub(crate) fn flush(&mut self, key: StreamKey) -> Poll<Result<(), Error>> {
        let mut stream = self.table.lookup_mut(key)?;
        check_held(stream)?;
        if stream.gate == Gate::Negotiating {
            let _ = self.pass_gate(key, true)?;
            stream = self.table.lookup_mut(key)?;
        }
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
        if let Ok(stream) = self.table.lookup(key) {
            self.reschedule(key.slot, urgency, stream.sequential);
        }
    }

    pub(crate) fn reschedule(&mut self, slot: Slot, urgency: Urgency, sequential: bool) {
        if let Some(stream) = self.table.get_mut(slot)
            && (stream.urgency, stream.sequential) != (urgency, sequential)
        {
            self.scheduler.withdraw(slot, stream);
            (stream.urgency, stream.sequential) = (urgency, sequential);
            self.scheduler.offer(slot, stream);
        }
    }

    /// The stream, if its send half is held and could still be written to or finished.
    pub(crate) fn open_for_sending(&mut self, key: StreamKey) -> Result<&mut Stream<S>, Error> {
        let stream = self.table.lookup_mut(key)?;
        check_open(stream, &self.life.no_writes)?;
        Ok(stream)
    }

    /// Asks for a [`Work::Head`](super::Work::Head) ahead of the stream's data.
    pub(crate) fn owe_head(&mut self, slot: Slot) {
        if let Some(stream) = self.table.get_mut(slot).filter(|stream| !stream.is_over()) {
            stream.send.head_owed = true;
            self.scheduler.withdraw(slot, stream);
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
            if stream.owner == Owner::Parked {
                self.note_orphan_progress(slot);
            }
        }
        Ok(())
    }

    /// Changes the credit with which streams start, and moves that of every stream by as much.
    pub(crate) fn set_initial_credit(&mut self, credit: u32, ceiling: u32) -> Result<(), Overflow> {
        let change = i64::from(credit) - i64::from(self.rules.initial_credit);
        self.rules.initial_credit = credit;
        if change != 0 {
            for slot in self.table.all_slots() {
                if self.table.get(slot).is_some_and(|stream| !stream.is_over()) {
                    self.add_credit(slot, change, ceiling)?;
                }
            }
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
fn check_sendable<S>(
    stream: &Stream<S>,
    no_writes: &Option<Error>,
    len: usize,
) -> Result<(), Error> {
    if matches!(stream.send.length, Length::Exactly(left) if len as u64 > left) {
        let reason = "the body is longer than its content-length, or its message can have none";
        return Err(Error::misuse(reason));
    }
    check_open(stream, no_writes)?;
    if stream.send.length == Length::Undeclared {
        return Err(Error::misuse("the stream's final head has to come first"));
    }
    Ok(())
}

#[inline]
fn check_open<S>(stream: &Stream<S>, no_writes: &Option<Error>) -> Result<(), Error> {
    check_held(stream)?;
    if let Some(error) = stream.failure.as_ref().or(no_writes.as_ref()) {
        return Err(error.clone());
    }
    if stream.send.end != SendEnd::Open {
        return Err(Error::misuse("the stream's send half is finished"));
    }
    Ok(())
}
