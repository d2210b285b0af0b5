//! The whole state machine of a stream.
//!
//! A [`State`] has three parts that move side by side, and [`State::next`] is the only way to change one.
//!
//! ```text
//! Lifecycle: where the stream is on the wire
//!
//!   our open ──► Queued ──Admit──► Admitted ──SendOpening──► Open ◄── the peer's open
//!                  │                  │                      │  │
//!                  │ Reset, Close     │ Reset, Close   Reset │  │ Close, or
//!                  │                  │                      ▼  │ both FINs
//!                  │                  │            ResetQueued  │
//!                  │                  │                │ Close  │
//!                  └──────────────────┴───► Closed ◄───┴────────┘
//!
//! SendState                                        RecvState
//!
//!   Open ──Finish──► FinQueued ──SendFin──► FinSent     Open ──RecvFin──► Finished
//!    │                   │                               │
//!    │ ReleaseSend,      │ the stream ends               │ Fail, or the stream ends
//!    ▼ ResetAfterDrain   ▼                               ▼
//!   ResetAfterDrain     Lost ◄── Lose, from any         Failed ◄── Shed, from any
//!
//! Handles: what the application holds
//!
//!   the peer's open ──► Unaccepted ──────────────Discard─────────────────┐
//!                           │ HandOver                                   ▼
//!   our open ────────────► Both ──ReleaseSend──► RecvOnly ─ReleaseRecv─► None
//!                 Withhold │  ▲ └──ReleaseRecv─► SendOnly ─ReleaseSend───┘
//!                          ▼  │ HandOver
//!                         Opening            (releasing either half here closes the stream)
//! ```
//!
//! A stream that is not over and has no handle is an *orphan*. It goes on sending what it has, under the
//! deadline in [`stalls`](crate::engine::streams::stalls). One that is `Closed` and has no handle is freed.
//!
//! Some events follow from more than the state, such as an empty queue or a rule of the wire. Those, and
//! all that a change of state entails, are in [`reconcile`](crate::engine::streams::reconcile).

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct State {
    pub(crate) lifecycle: Lifecycle,
    pub(crate) send: SendState,
    pub(crate) recv: RecvState,
    pub(crate) handles: Handles,
    pub(crate) quota: Quota,
    /// A layer above the engine is using the stream. Its input is kept for that layer, even with no reader.
    pub(crate) on_hold: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lifecycle {
    /// Ours, with no room under the stream limit.
    Queued,
    /// Ours, with room. It has no id until its opening frame is made.
    Admitted,
    /// The peer knows of it. This covers RFC 9113's open and half-closed states.
    Open,
    /// Over, but for the reset frame that we owe.
    ResetQueued,
    /// No frame of it is sent or taken any more. The application may still hold its halves.
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SendState {
    Open,
    /// FIN (END_STREAM on HTTP/2) follows the queued bytes.
    FinQueued,
    /// A reset follows the queued bytes, so that a cut-off message never looks whole.
    ResetAfterDrain,
    FinSent,
    /// Something that the application handed over will not reach the peer.
    Lost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RecvState {
    Open,
    /// The peer's FIN has come. Only the loss of unread bytes undoes that.
    Finished,
    /// No FIN will come. A reader gets the stream's error behind the queued bytes.
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Handles {
    None,
    SendOnly,
    Both,
    /// An async `open` has it and may still be cancelled, so it is kept off the wire.
    Opening,
    RecvOnly,
    /// The peer's stream, which the application has not seen.
    Unaccepted,
}

/// The stream limit that a stream counts against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quota {
    Own,
    Peer,
    /// Neither any more. Only an orphan that has sent its FIN can be let off.
    Exempt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    /// The stream limit has room.
    Admit,
    /// The opening frame is made.
    SendOpening,
    /// An async `open` has to wait for the limit.
    #[cfg_attr(not(any(feature = "driver", feature = "handles")), allow(dead_code))]
    Withhold,
    /// `accept`, or that `open`, returns the stream.
    HandOver,
    /// The peer's stream is dropped unaccepted, and refused if it is still open.
    Discard,
    /// The application finishes its half.
    Finish,
    SendFin,
    RecvFin,
    ReleaseSend,
    ReleaseRecv,
    /// This end resets the stream, and tells the peer if it knows of it.
    Reset,
    /// The same, behind the queued bytes.
    ResetAfterDrain,
    /// A reset that also discards unread bytes, for want of memory.
    Shed,
    /// A reset is sent or received, or the connection is over.
    Close,
    /// No more input can come. What is queued may still be sent.
    Fail,
    /// Output is discarded, or the peer has turned it away.
    Lose,
    Exempt,
    Hold,
    Unhold,
}

impl State {
    pub(crate) const QUEUED: Self = Self {
        lifecycle: Lifecycle::Queued,
        send: SendState::Open,
        recv: RecvState::Open,
        handles: Handles::Both,
        quota: Quota::Own,
        on_hold: false,
    };

    pub(crate) const ADMITTED: Self = Self {
        lifecycle: Lifecycle::Admitted,
        ..Self::QUEUED
    };

    pub(crate) const INCOMING: Self = Self {
        lifecycle: Lifecycle::Open,
        handles: Handles::Unaccepted,
        quota: Quota::Peer,
        ..Self::QUEUED
    };

    /// The state after `event`. One that does not apply changes nothing.
    #[inline(always)]
    #[must_use]
    pub(crate) fn next(mut self, event: Event) -> Self {
        use {Event as E, Handles as H, Lifecycle as L};
        let is_open = self.lifecycle == L::Open;
        match event {
            E::Admit if self.lifecycle == L::Queued => self.lifecycle = L::Admitted,
            E::SendOpening if self.is_ready_to_open() => self.lifecycle = L::Open,
            E::Withhold if self.lifecycle == L::Queued && self.handles == H::Both => {
                self.handles = H::Opening;
            }
            E::HandOver if matches!(self.handles, H::Unaccepted | H::Opening) => {
                self.handles = H::Both;
            }
            E::Discard if self.handles == H::Unaccepted => {
                self.handles = H::None;
                self.reset();
            }
            E::Finish if self.send == SendState::Open && self.has_writer() && !self.is_over() => {
                self.send = SendState::FinQueued;
            }
            E::SendFin if is_open && self.send == SendState::FinQueued => {
                self.send = SendState::FinSent;
            }
            E::RecvFin if is_open && self.recv == RecvState::Open => {
                self.recv = RecvState::Finished;
            }
            E::ReleaseSend if self.has_writer() => {
                self.reset_after_drain();
                self.release(H::RecvOnly);
            }
            E::ReleaseRecv if self.has_reader() && self.handles != H::Unaccepted => {
                self.release(H::SendOnly);
            }
            E::Reset => self.reset(),
            E::Shed => {
                self.reset();
                self.recv = RecvState::Failed;
            }
            E::ResetAfterDrain => {
                self.reset_after_drain();
                self.fail_recv();
            }
            E::Close => self.end(L::Closed),
            E::Fail => self.fail_recv(),
            E::Lose => self.send = SendState::Lost,
            E::Exempt if self.is_half_closed_orphan() => self.quota = Quota::Exempt,
            E::Hold => self.on_hold = true,
            E::Unhold => self.on_hold = false,
            _ => {}
        }
        if is_open && self.send == SendState::FinSent && self.recv == RecvState::Finished {
            self.lifecycle = L::Closed;
        }
        self
    }

    /// The peer has not been told of it.
    #[inline]
    pub(crate) fn is_unopened(self) -> bool {
        matches!(self.lifecycle, Lifecycle::Queued | Lifecycle::Admitted)
    }

    #[inline]
    pub(crate) fn is_ready_to_open(self) -> bool {
        self.lifecycle == Lifecycle::Admitted && self.handles != Handles::Opening
    }

    /// The peer counts it as open.
    #[inline]
    pub(crate) fn is_on_wire(self) -> bool {
        matches!(self.lifecycle, Lifecycle::Open | Lifecycle::ResetQueued)
    }

    #[inline]
    pub(crate) fn is_over(self) -> bool {
        matches!(self.lifecycle, Lifecycle::ResetQueued | Lifecycle::Closed)
    }

    /// The application has a key for it.
    #[inline]
    pub(crate) fn has_handle(self) -> bool {
        !matches!(self.handles, Handles::Unaccepted | Handles::None)
    }

    #[inline]
    pub(crate) fn has_writer(self) -> bool {
        matches!(
            self.handles,
            Handles::Opening | Handles::Both | Handles::SendOnly
        )
    }

    /// Somebody reads it, or will once it is accepted.
    #[inline]
    pub(crate) fn has_reader(self) -> bool {
        !matches!(self.handles, Handles::SendOnly | Handles::None)
    }

    /// It has no handle, and its FIN or its reset is still to be sent.
    #[inline]
    pub(crate) fn is_sending_orphan(self) -> bool {
        self.handles == Handles::None && !self.is_over() && self.send != SendState::FinSent
    }

    /// It has no handle, and only waits for the peer's FIN.
    #[inline]
    pub(crate) fn is_half_closed_orphan(self) -> bool {
        self.handles == Handles::None && !self.is_over() && self.send == SendState::FinSent
    }

    #[inline]
    pub(crate) fn is_freed(self) -> bool {
        self.handles == Handles::None && self.lifecycle == Lifecycle::Closed
    }

    /// `other` is what is left if the other half is still held.
    #[inline]
    fn release(&mut self, other: Handles) {
        if self.handles == Handles::Opening {
            self.end(Lifecycle::Closed);
        }
        self.handles = match self.handles {
            Handles::Opening | Handles::Both => other,
            _ => Handles::None,
        };
    }

    #[inline]
    fn reset(&mut self) {
        match self.lifecycle {
            Lifecycle::Queued | Lifecycle::Admitted => self.end(Lifecycle::Closed),
            Lifecycle::Open => self.end(Lifecycle::ResetQueued),
            Lifecycle::ResetQueued | Lifecycle::Closed => {}
        }
    }

    #[inline]
    fn reset_after_drain(&mut self) {
        if self.send == SendState::Open {
            self.send = SendState::ResetAfterDrain;
        }
    }

    #[inline]
    fn fail_recv(&mut self) {
        if self.recv == RecvState::Open {
            self.recv = RecvState::Failed;
        }
    }

    #[inline]
    fn end(&mut self, lifecycle: Lifecycle) {
        if self.is_unopened() || self.send == SendState::FinQueued {
            self.send = SendState::Lost;
        }
        self.fail_recv();
        self.lifecycle = lifecycle;
    }
}

#[cfg(test)]
mod tests;
