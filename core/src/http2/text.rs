//! A field, as it passes from a compression table into a header list.

use core::ops::Deref;

use bytes::Bytes;

/// How a field was represented.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    /// A reference to an entry of the dynamic table whose name and value have only allowed characters.
    Checked(EntryId),
    NeverIndexed,
    Other,
}

/// An entry's place among all that a dynamic table has ever had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct EntryId(pub(crate) u64);

/// A name or a value.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Text<'a> {
    Borrowed(&'a [u8]),
    /// A long one from the dynamic table. A reference to it takes one byte, so a copy for each would let a peer
    /// claim thousands of times what it sends (CVE-2016-6581).
    Shared(&'a Bytes),
}

impl<'a> Text<'a> {
    #[inline]
    pub(crate) fn as_slice(self) -> &'a [u8] {
        match self {
            Self::Borrowed(bytes) => bytes,
            Self::Shared(bytes) => bytes,
        }
    }

    /// How many bytes a header list copies of it.
    #[inline]
    pub(super) fn copied_len(self) -> usize {
        match self {
            Self::Borrowed(bytes) => bytes.len(),
            Self::Shared(_) => 0,
        }
    }
}

impl Deref for Text<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.as_slice()
    }
}
