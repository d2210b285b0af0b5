//! How far the peer's present frame and header block have been read.

use alloc::vec::Vec;

use super::frame::{HEADER_LEN, Header};
use super::preface::Preface;
use super::role::Role;
use crate::error::Error;
use crate::key::Slot;

#[derive(Debug)]
pub(super) struct Reader {
    pub(super) preface: Preface,
    pub(super) partial: [u8; HEADER_LEN],
    pub(super) filled: usize,
    pub(super) unfinished: Option<Unfinished>,
    /// A header block that waits for CONTINUATION.
    pub(super) block: Option<OpenBlock>,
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
            usual_list_len: 0,
        }
    }

    pub(super) fn is_within_frame(&self) -> bool {
        self.filled > 0
            || self.unfinished.is_some()
            || self.block.is_some()
            || self.preface.is_partial()
    }
}
