//! How far the peer's present frame and header block have been read.

use alloc::vec::Vec;

use super::frame::{HEADER_LEN, HEADERS, Header};
use super::preface::Preface;
use super::role::Role;
use crate::error::Error;
use crate::key::Slot;
use crate::time::Time;

#[derive(Debug)]
pub(super) struct Reader {
    pub(super) preface: Preface,
    pub(super) partial: [u8; HEADER_LEN],
    pub(super) filled: usize,
    pub(super) unfinished: Option<Unfinished>,
    /// A header block that waits for CONTINUATION.
    pub(super) block: Option<OpenBlock>,
    /// When the header block that is still unfinished began.
    pub(super) block_started_at: Option<Time>,
    /// The heap of a whole frame or block that was gathered, while it is being read.
    pub(super) in_hand: usize,
    pub(super) usual_list_len: usize,
}

/// A frame whose payload goes on in the next read.
#[derive(Debug)]
pub(super) enum Unfinished {
    /// DATA with no padding, which is passed on as it comes.
    Streamed(Body),
    Gathered(Header, Vec<u8>),
}

#[derive(Debug)]
pub(super) struct Body {
    pub(super) header: Header,
    pub(super) left: usize,
    /// `None` if the payload is being discarded.
    pub(super) target: Option<Slot>,
}

#[derive(Debug)]
pub(super) struct OpenBlock {
    pub(super) first: Header,
    pub(super) fault: Option<Error>,
    pub(super) bytes: Vec<u8>,
    pub(super) continuations: usize,
}

impl Reader {
    pub(super) fn new(role: Role) -> Self {
        Self {
            preface: Preface::new(role),
            partial: [0; HEADER_LEN],
            filled: 0,
            unfinished: None,
            block: None,
            block_started_at: None,
            in_hand: 0,
            usual_list_len: 0,
        }
    }

    /// The heap of the frame and the block that are unfinished.
    #[inline]
    pub(super) fn footprint(&self) -> usize {
        let frame = match &self.unfinished {
            Some(Unfinished::Gathered(_, payload)) => payload.capacity(),
            _ => 0,
        };
        frame
            + self.in_hand
            + self
                .block
                .as_ref()
                .map_or(0, |block| block.bytes.capacity())
    }

    /// Follows each read.
    #[inline]
    pub(super) fn time_block(&mut self, now: Time) {
        let is_in_headers =
            matches!(&self.unfinished, Some(Unfinished::Gathered(it, _)) if it.kind == HEADERS);
        if is_in_headers || self.block.is_some() {
            self.block_started_at.get_or_insert(now);
        }
    }

    /// For a connection that reads no more.
    pub(super) fn abandon_block(&mut self) {
        self.unfinished = None;
        self.block = None;
        self.in_hand = 0;
        self.block_started_at = None;
    }

    pub(super) fn is_within_frame(&self) -> bool {
        self.filled > 0
            || self.unfinished.is_some()
            || self.block.is_some()
            || self.preface.is_partial()
    }
}
