//! What HTTP/2 keeps for one stream: a request and its response, less their bodies.

use alloc::boxed::Box;
use alloc::collections::VecDeque;

use super::body_length::BodyLength;
use super::headers::Headers;
use super::message::{Malformed, Method, require};
use super::priority::Priority;
use crate::urgency::Urgency;

/// An empty list stands for none, since every head has a pseudo-field.
#[derive(Debug, Default)]
pub(crate) struct Exchange {
    /// The peer's head, until the application takes it.
    pub(super) head_in: Headers,
    /// This end's head, until it is framed.
    pub(super) head_out: Headers,
    extras: Option<Box<Extras>>,
    /// How long the peer's head says that its body is.
    pub(super) length_in: Option<u64>,
    /// How much of that length its DATA frames have taken up.
    counted_in: u64,
    pub(super) length_out: BodyLength,
    pub(super) method: Method,
    /// The final response has been given, on a server, or has arrived, on a client.
    pub(super) answered: bool,
    /// A server has given a 100 response.
    pub(super) has_continued: bool,
    /// A CONNECT that has not been turned down, which can have no trailers (RFC 9113, 8.5).
    pub(super) is_tunnel: bool,
    /// A client's `priority` field has no `i`.
    pub(super) wants_sequence: bool,
    /// What a client has asked for, and what its head or its latest PRIORITY_UPDATE says.
    pub(super) urgency_wanted: Urgency,
    pub(super) urgency_told: Urgency,
}

/// 1xx responses and trailers. They are boxed, since few streams have any.
#[derive(Debug, Default)]
pub(super) struct Extras {
    /// 1xx responses, which a server has yet to send or a client to take.
    interim: VecDeque<Headers>,
    interim_size: usize,
    pub(super) trailers_in: Option<Headers>,
    pub(super) trailers_out: Option<Headers>,
}

impl Exchange {
    pub(super) fn new(method: Method) -> Self {
        Self {
            method,
            is_tunnel: method == Method::Connect,
            ..Self::default()
        }
    }

    pub(super) fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    /// The priority to tell the server now, if it has changed.
    #[inline]
    pub(super) fn take_new_priority(&mut self) -> Option<Priority> {
        let urgency = self.urgency_wanted;
        let is_new = core::mem::replace(&mut self.urgency_told, urgency) != urgency;
        is_new.then_some(Priority {
            urgency,
            incremental: !self.wants_sequence,
        })
    }

    pub(super) fn trailers_in(&self) -> Option<&Headers> {
        self.extras.as_ref()?.trailers_in.as_ref()
    }

    #[inline]
    pub(super) fn has_trailers_out(&self) -> bool {
        self.extras
            .as_ref()
            .is_some_and(|extras| extras.trailers_out.is_some())
    }

    #[inline]
    pub(super) fn take_trailers_out(&mut self) -> Option<Headers> {
        self.extras.as_mut()?.trailers_out.take()
    }

    /// False if others wait already, and together they would be larger than `limit`.
    pub(super) fn push_interim(&mut self, head: Headers, limit: usize) -> bool {
        let extras = self.extras();
        let size = extras.interim_size.saturating_add(head.list_size());
        let fits = size <= limit || extras.interim.is_empty();
        if fits {
            extras.interim_size = size;
            extras.interim.push_back(head);
        }
        fits
    }

    #[inline]
    pub(super) fn pop_interim(&mut self) -> Option<Headers> {
        let extras = self.extras.as_mut()?;
        let head = extras.interim.pop_front()?;
        extras.interim_size = extras.interim_size.saturating_sub(head.list_size());
        Some(head)
    }

    /// Counts bytes of the peer's body against its content-length.
    #[inline]
    pub(super) fn count_body(&mut self, len: usize) -> Result<(), Malformed> {
        if let Some(length) = self.length_in {
            let rule = "the body is longer than its content-length, or than none (RFC 9113, 8.1.1)";
            require(len as u64 <= length - self.counted_in, rule)?;
            self.counted_in += len as u64;
        }
        Ok(())
    }

    pub(super) fn check_body_is_whole(&self) -> Result<(), Malformed> {
        let rule = "the body is shorter than its content-length (RFC 9113, 8.1.1)";
        require(
            self.length_in
                .is_none_or(|length| length == self.counted_in),
            rule,
        )
    }
}
