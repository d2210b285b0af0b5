//! How far the peer's present frame has been read.

use super::frame::{HEADER_LEN, Header};
use crate::key::Slot;

#[derive(Debug, Default)]
pub(super) struct Reader {
    pub(super) partial: [u8; HEADER_LEN],
    pub(super) filled: usize,
    /// A frame whose payload goes on in the next read.
    pub(super) body: Option<Body>,
}

#[derive(Debug)]
pub(super) struct Body {
    pub(super) header: Header,
    pub(super) left: usize,
    /// `None` if the payload is being skipped.
    pub(super) target: Option<Slot>,
}

impl Reader {
    pub(super) fn is_within_frame(&self) -> bool {
        self.filled > 0 || self.body.is_some()
    }
}
