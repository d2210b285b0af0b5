//! The state of one stream.

use alloc::boxed::Box;
use core::task::Poll;

use super::buffered::Progress;
use super::queue::Queue;
use super::window::{Credit, Window};
use crate::error::Error;
use crate::key::{StreamId, StreamKey};
use crate::stats::StreamStats;
use crate::time::Time;
use crate::urgency::Urgency;

/// `S` is what the protocol keeps for each stream.
#[derive(Debug)]
pub(crate) struct Stream<S> {
    pub(super) serial: u32,
    /// Zero until an own stream's opening frame is made.
    pub(crate) id: StreamId,
    pub(crate) owner: Owner,
    pub(crate) phase: Phase,
    pub(super) urgency: Urgency,
    /// Within its urgency level it goes by its id, and does not take turns.
    pub(super) sequential: bool,
    pub(super) gate: Gate,
    /// The `open` that made it may still be cancelled, so it is not announced yet.
    pub(super) is_withheld: bool,
    /// The pending events, as bits.
    pub(super) events: u8,
    /// Why the stream did not, or will not, end cleanly.
    pub(crate) failure: Option<Error>,
    /// When its present wait for accept, for progress or for the peer's end began.
    pub(crate) since: Time,
    pub(crate) send: Sending,
    pub(crate) recv: Receiving,
    pub(crate) wire: S,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    Own,
    /// The peer opened it, and the application has no key yet.
    Unaccepted,
    Accepted,
    /// Either end's stream that only waits for the peer's FIN, and counts against no limit any more.
    Parked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// An own stream with no room under the limit.
    Waiting,
    /// An own stream with room, whose opening frame is not yet made.
    Reserved,
    Live,
    /// Over, but for the reset frame that is owed.
    Resetting,
    /// Over on the wire. The application may still hold its halves.
    Ended,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SendEnd {
    Open,
    /// The end of the stream follows the queued bytes.
    Finishing,
    /// A reset follows the queued bytes.
    Abandoning,
    /// The end of the stream is in a frame.
    Finished,
}

/// Whether a negotiation stands between the application and the stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Gate {
    Open,
    /// It is under way, or has failed.
    Negotiating,
    /// A listener has agreed, and has not yet seen its confirmation flushed.
    Confirming,
}

/// How much more a send half takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Length {
    /// Nothing, until the application has given the protocol its head.
    Undeclared,
    Any,
    Exactly(u64),
}

#[derive(Debug)]
pub(crate) struct Sending {
    pub(crate) queue: Queue,
    pub(crate) credit: Credit,
    pub(crate) end: SendEnd,
    pub(crate) length: Length,
    /// The queue, plus what is framed and not yet written: what the watermarks count.
    pub(super) unwritten: usize,
    pub(super) total: u64,
    /// The number of the batch that has the stream's latest frame.
    pub(super) last_batch: u64,
    pub(super) stalls: u32,
    pub(super) held: bool,
    /// Above the high watermark, and not yet below the low one.
    pub(super) blocked: bool,
    /// Has bytes and no credit.
    pub(super) starved: bool,
    /// The protocol has a frame to send ahead of the data.
    pub(crate) head_owed: bool,
    pub(super) flush_wanted: bool,
    /// Something that was accepted will never be sent.
    pub(super) lost: bool,
}

#[derive(Debug)]
pub(crate) struct Receiving {
    pub(crate) queue: Queue,
    pub(crate) window: Window,
    pub(super) progress: Option<Box<Progress>>,
    pub(crate) finished: bool,
    pub(super) total: u64,
    /// Bytes that came after the stream was finished and left with no handle.
    pub(super) unwanted: u32,
    pub(crate) held: bool,
}

impl<S> Stream<S> {
    pub(super) fn new(owner: Owner, credit: Credit, window: Window, wire: S) -> Self {
        Self {
            serial: 0,
            id: StreamId(0),
            owner,
            phase: Phase::Waiting,
            urgency: Urgency::default(),
            sequential: false,
            gate: Gate::Open,
            is_withheld: false,
            events: 0,
            failure: None,
            since: Time::ZERO,
            send: Sending {
                queue: Queue::default(),
                credit,
                end: SendEnd::Open,
                length: Length::Any,
                unwritten: 0,
                total: 0,
                last_batch: 0,
                stalls: 0,
                held: true,
                blocked: false,
                starved: false,
                head_owed: false,
                flush_wanted: false,
                lost: false,
            },
            recv: Receiving {
                queue: Queue::default(),
                window,
                progress: None,
                finished: false,
                total: 0,
                unwanted: 0,
                held: true,
            },
            wire,
        }
    }

    #[inline]
    pub(super) fn answers_to(&self, key: StreamKey) -> bool {
        self.serial == key.serial && self.is_held()
    }

    #[inline]
    pub(super) fn is_held(&self) -> bool {
        self.send.held || self.recv.held
    }

    /// The peer has not been told of it.
    #[inline]
    pub(crate) fn is_unframed(&self) -> bool {
        matches!(self.phase, Phase::Waiting | Phase::Reserved)
    }

    #[inline]
    pub(crate) fn is_over(&self) -> bool {
        matches!(self.phase, Phase::Resetting | Phase::Ended)
    }

    /// What a reader gets once the queue is empty. `Ok` is the clean end.
    #[inline]
    pub(super) fn end_of_input(&self) -> Poll<Result<(), Error>> {
        match &self.failure {
            _ if self.recv.finished => Poll::Ready(Ok(())),
            Some(failure) => Poll::Ready(Err(failure.clone())),
            None => Poll::Pending,
        }
    }

    /// The application has handed over something that is in no frame yet.
    #[inline]
    pub(super) fn has_unsent(&self) -> bool {
        !self.send.queue.is_empty() || self.send.end == SendEnd::Finishing
    }

    /// A flush cannot complete before more of its frames are made.
    #[inline]
    pub(super) fn owes_frames(&self) -> bool {
        self.has_unsent() || self.is_unframed() || self.send.head_owed
    }

    /// It waits for the limit and has been given nothing to send.
    pub(super) fn is_idle_in_line(&self) -> bool {
        self.phase == Phase::Waiting && !self.has_unsent()
    }

    /// Ending it now takes nothing from the application.
    pub(super) fn is_spent(&self) -> bool {
        let sent = match self.send.end {
            SendEnd::Finished => true,
            SendEnd::Abandoning => self.send.queue.is_empty(),
            SendEnd::Open | SendEnd::Finishing => false,
        };
        self.is_over() || (sent && !self.recv.held)
    }

    pub(super) fn stats(&self) -> StreamStats {
        StreamStats {
            id: Some(self.id).filter(|id| id.0 != 0),
            urgency: self.urgency,
            bytes_sent: self.send.total,
            bytes_received: self.recv.total,
            queued_to_send: self.send.unwritten as u64,
            queued_to_read: self.recv.queue.len() as u64,
            send_credit: self.send.credit.available() as u64,
            receive_window: self.recv.window.size().into(),
            credit_stalls: self.send.stalls.into(),
        }
    }
}
