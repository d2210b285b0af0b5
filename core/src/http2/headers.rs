//! A header list that needs no std.

use alloc::vec::Vec;
use core::fmt;

/// What a field counts for beyond its name and value (RFC 9113, 6.5.2).
pub(super) const FIELD_OVERHEAD: usize = 32;

const WORD: usize = size_of::<usize>();

/// The fields of a request, a response or trailers, in order, pseudo-fields such as `:path` first.
///
/// Any bytes can be pushed. The list is checked when a session is given it, and one that a session
/// gives out has passed the same checks. Names are in lower case.
///
/// ```
/// use sansmux::http2::Headers;
///
/// let request = Headers::request("GET", "https", "example.com", "/").with("accept", "text/html");
/// assert_eq!(request.get(":path"), Some(&b"/"[..]));
/// assert_eq!(Headers::response(404).status(), Some(404));
/// ```
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Headers {
    /// For each field: the name's length times two plus the sensitive mark, the value's length,
    /// the name and the value.
    packed: Vec<u8>,
}

/// One field of [`Headers`].
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Field<'a> {
    /// The name.
    pub name: &'a [u8],
    /// The value, which need not be UTF-8.
    pub value: &'a [u8],
    /// Whether it is kept out of every compression table, as a secret should be (RFC 7541, 7.1.3).
    pub sensitive: bool,
}

impl Headers {
    /// An empty list.
    pub const fn new() -> Self {
        Self { packed: Vec::new() }
    }

    /// The four pseudo-fields of an ordinary request.
    pub fn request(
        method: impl AsRef<[u8]>,
        scheme: impl AsRef<[u8]>,
        authority: impl AsRef<[u8]>,
        path: impl AsRef<[u8]>,
    ) -> Self {
        Self::new()
            .with(":method", method)
            .with(":scheme", scheme)
            .with(":authority", authority)
            .with(":path", path)
    }

    /// The `:status` of a response.
    pub fn response(status: u16) -> Self {
        let digits = [10_000, 1000, 100, 10, 1].map(|place| b'0' + (status / place % 10) as u8);
        let zeros = digits[..2]
            .iter()
            .take_while(|digit| **digit == b'0')
            .count();
        Self::new().with(":status", &digits[zeros..])
    }

    /// Appends a field.
    pub fn push(&mut self, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
        self.push_field(name.as_ref(), value.as_ref(), false);
    }

    /// Appends a field that is [`sensitive`](Field::sensitive).
    pub fn push_sensitive(&mut self, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
        self.push_field(name.as_ref(), value.as_ref(), true);
    }

    /// [`push`](Self::push), for chaining.
    #[must_use]
    pub fn with(mut self, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        self.push(name, value);
        self
    }

    /// The value of the first field with exactly this name.
    pub fn get(&self, name: impl AsRef<[u8]>) -> Option<&[u8]> {
        let found = self.iter().find(|field| field.name == name.as_ref());
        found.map(|field| field.value)
    }

    /// The `:status`, if there is a valid one.
    pub fn status(&self) -> Option<u16> {
        parse_status(self.get(":status")?)
    }

    /// The fields in order.
    pub fn iter(&self) -> impl Iterator<Item = Field<'_>> + Clone {
        unpack(&self.packed)
    }

    /// Whether there are no fields.
    pub fn is_empty(&self) -> bool {
        self.packed.is_empty()
    }

    /// An empty list with room for `len` bytes, as [`packed_len`](Self::packed_len) counts them.
    pub(super) fn with_room(len: usize) -> Self {
        let packed = Vec::with_capacity(len);
        Self { packed }
    }

    pub(super) fn packed_len(&self) -> usize {
        self.packed.len()
    }

    /// The size as SETTINGS_MAX_HEADER_LIST_SIZE counts it.
    pub(super) fn list_size(&self) -> usize {
        let size = |field: Field<'_>| field.name.len() + field.value.len() + FIELD_OVERHEAD;
        self.iter().map(size).fold(0, usize::saturating_add)
    }

    #[inline]
    pub(super) fn push_field(&mut self, name: &[u8], value: &[u8], sensitive: bool) {
        const USUAL_LEN: usize = 192;
        let len = 2 * WORD + name.len() + value.len();
        let is_new = self.packed.capacity() == 0;
        self.packed
            .reserve(if is_new { len.max(USUAL_LEN) } else { len });
        let marked = name.len() * 2 + usize::from(sensitive);
        self.packed.extend_from_slice(&marked.to_ne_bytes());
        self.packed.extend_from_slice(&value.len().to_ne_bytes());
        self.packed.extend_from_slice(name);
        self.packed.extend_from_slice(value);
    }
}

/// A list whose values can be kept without a copy.
#[cfg(feature = "http")]
pub(crate) struct SharedHeaders(bytes::Bytes);

#[cfg(feature = "http")]
impl SharedHeaders {
    pub(crate) fn new(headers: Headers) -> Self {
        Self(headers.packed.into())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Field<'_>> + Clone {
        unpack(&self.0)
    }

    /// `value` is that of one of the fields.
    pub(crate) fn share(&self, value: &[u8]) -> bytes::Bytes {
        self.0.slice_ref(value)
    }
}

fn unpack(mut rest: &[u8]) -> impl Iterator<Item = Field<'_>> + Clone {
    core::iter::from_fn(move || {
        let (marked, tail) = rest.split_first_chunk::<WORD>()?;
        let (value_len, tail) = tail.split_first_chunk::<WORD>()?;
        let marked = usize::from_ne_bytes(*marked);
        let (name, tail) = tail.split_at_checked(marked / 2)?;
        let (value, tail) = tail.split_at_checked(usize::from_ne_bytes(*value_len))?;
        rest = tail;
        let sensitive = marked % 2 == 1;
        Some(Field {
            name,
            value,
            sensitive,
        })
    })
}

pub(super) fn parse_status(value: &[u8]) -> Option<u16> {
    let digits @ [b'1'..=b'9', b'0'..=b'9', b'0'..=b'9'] = value else {
        return None;
    };
    Some(
        digits
            .iter()
            .fold(0, |status, digit| status * 10 + u16::from(digit - b'0')),
    )
}

impl fmt::Debug for Headers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// A sensitive value is left out.
impl fmt::Debug for Field<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value: &[u8] = if self.sensitive {
            b"(sensitive)"
        } else {
            self.value
        };
        write!(f, "{}: {}", self.name.escape_ascii(), value.escape_ascii())
    }
}
