//! One stream: its [`state`], and the bytes and counters of its two directions.

mod recv;
mod send;
pub(crate) mod state;

pub(super) use recv::RecvBuffer;
pub(super) use send::SendBuffer;
use state::{RecvState, SendState, State};

use crate::error::Error;
use crate::key::StreamId;
use crate::stats::StreamStats;
use crate::time::Time;
use crate::urgency::Urgency;

/// Outside the engine a stream can only be looked at.
#[derive(Debug)]
pub(crate) struct Stream {
    pub(super) serial: u32,
    /// Zero until an own stream's opening frame is made.
    pub(super) id: StreamId,
    /// Only [`reconcile`](super::streams::reconcile) writes this and the error.
    pub(super) state: State,
    /// Why the stream did not, or will not, end cleanly. The first cause stands.
    pub(super) error: Option<Error>,
    /// When it began to wait for `accept` or, as an orphan, last sent a frame.
    pub(super) since: Time,
    pub(super) urgency: Urgency,
    /// Within its urgency level it goes by its id, and does not take turns (RFC 9218, 4.2).
    pub(super) is_sequential: bool,
    /// The pending events, as bits.
    pub(super) events: u8,
    pub(super) send: SendBuffer,
    pub(super) recv: RecvBuffer,
}

impl Stream {
    #[inline]
    pub(super) fn new(state: State, send: SendBuffer, recv: RecvBuffer) -> Self {
        Self {
            serial: 0,
            id: StreamId(0),
            state,
            error: None,
            since: Time::ZERO,
            urgency: Urgency::default(),
            is_sequential: false,
            events: 0,
            send,
            recv,
        }
    }

    #[inline]
    pub(crate) fn id(&self) -> StreamId {
        self.id
    }

    #[inline]
    pub(crate) fn state(&self) -> State {
        self.state
    }

    #[inline]
    pub(crate) fn error(&self) -> Option<&Error> {
        self.error.as_ref()
    }

    /// When a stream that is not accepted yet arrived.
    pub(crate) fn arrived_at(&self) -> Time {
        self.since
    }

    #[inline]
    pub(crate) fn unsent_len(&self) -> usize {
        self.send.queued()
    }

    #[inline]
    pub(crate) fn unread_len(&self) -> usize {
        self.recv.queue().len()
    }

    /// How much payload is in frames.
    #[inline]
    pub(crate) fn bytes_sent(&self) -> u64 {
        self.send.total()
    }

    /// How much the peer may still send.
    pub(crate) fn peer_credit(&self) -> usize {
        match self.has_received_fin() {
            true => 0,
            false => self.recv.window.credit(),
        }
    }

    #[cfg(feature = "testing")]
    pub(crate) fn has_credit(&self) -> bool {
        self.send.credit() > 0
    }

    #[inline]
    pub(crate) fn has_received_fin(&self) -> bool {
        self.state.recv == RecvState::Finished
    }

    #[inline]
    pub(crate) fn check_writer(&self) -> Result<(), Error> {
        match self.state.has_writer() {
            true => Ok(()),
            false => Err(Error::misuse("the stream's send half is released")),
        }
    }

    #[inline]
    pub(crate) fn check_reader(&self) -> Result<(), Error> {
        match self.state.has_reader() {
            true => Ok(()),
            false => Err(Error::misuse("the stream's receive half is released")),
        }
    }

    /// Whether dropping what it has queued loses anything. The leading frames that a stream with no error can
    /// owe at its end are hints, such as a new priority.
    #[inline]
    pub(super) fn would_lose_output(&self) -> bool {
        self.send.queued() > 0 || (self.send.owes_leading_frames() && self.error.is_some())
    }

    /// The application has handed over bytes or a FIN that are in no frame yet.
    #[inline]
    pub(super) fn has_unsent(&self) -> bool {
        self.send.queued() > 0 || self.state.send == SendState::FinQueued
    }

    /// A flush cannot complete before more of its frames are made.
    #[inline]
    pub(super) fn owes_frames(&self) -> bool {
        self.has_unsent() || self.state.is_unopened() || self.send.owes_leading_frames()
    }

    /// Ending the stream now would take something from the application: bytes to send, or a reader's answer.
    pub(crate) fn is_needed(&self) -> bool {
        let has_sent_all = match self.state.send {
            SendState::FinSent => true,
            SendState::ResetAfterDrain => self.send.queued() == 0,
            SendState::Open | SendState::FinQueued | SendState::Lost => false,
        };
        !self.state.is_over() && (!has_sent_all || self.state.has_reader())
    }

    pub(crate) fn stats(&self) -> StreamStats {
        StreamStats {
            id: Some(self.id).filter(|id| id.0 != 0),
            urgency: self.urgency,
            bytes_sent: self.send.total(),
            bytes_received: self.recv.total(),
            queued_to_send: self.send.unwritten() as u64,
            queued_to_read: self.unread_len() as u64,
            send_credit: self.send.credit() as u64,
            receive_window: self.recv.window.size().into(),
            credit_stalls: self.send.stalls().into(),
            has_peer_finished: self.has_received_fin(),
        }
    }
}
