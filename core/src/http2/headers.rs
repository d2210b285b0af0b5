//! A header list that needs no std.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::fmt;
use core::hash::{Hash, Hasher};

use bytes::Bytes;

use super::text::Text;

/// What a field counts for beyond its name and value (RFC 9113, 6.5.2).
pub(super) const FIELD_OVERHEAD: usize = 32;

const WORD: usize = size_of::<usize>();

/// The marks in the low bits of a string's word.
const IS_SHARED: usize = 1;
const IS_SENSITIVE: usize = 2;
const MARK_BITS: u32 = 2;

/// A string is looked for among so many that a list shares already, which is all that a default table can have.
const RECENT_SHARED: usize = 64;

/// What a field takes in a map of the `http` crate, with that map's room to grow.
const MAP_ENTRY: usize = 160;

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
#[derive(Clone, Default)]
pub struct Headers {
    /// For each field a word for the name, one for the value, and the bytes of both. A word has marks, and the
    /// string's length or else its index in `shared`.
    packed: Vec<u8>,
    #[expect(clippy::box_collection, reason = "every stream has two lists")]
    shared: Option<Box<Vec<Bytes>>>,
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
        Self {
            packed: Vec::new(),
            shared: None,
        }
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
        self.push_copy(name.as_ref(), value.as_ref(), false);
    }

    /// Appends a field that is [`sensitive`](Field::sensitive).
    pub fn push_sensitive(&mut self, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
        self.push_copy(name.as_ref(), value.as_ref(), true);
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
        unpack(&self.packed, self.shared()).map(|(field, _)| field)
    }

    /// Whether there are no fields.
    pub fn is_empty(&self) -> bool {
        self.packed.is_empty()
    }

    /// An empty list with room for `len` bytes, as [`packed_len`](Self::packed_len) counts them.
    pub(super) fn with_room(len: usize) -> Self {
        Self {
            packed: Vec::with_capacity(len),
            shared: None,
        }
    }

    pub(super) fn packed_len(&self) -> usize {
        self.packed.len()
    }

    /// The size as SETTINGS_MAX_HEADER_LIST_SIZE counts it.
    pub(super) fn list_size(&self) -> usize {
        let size = |field: Field<'_>| field.name.len() + field.value.len() + FIELD_OVERHEAD;
        self.iter().map(size).fold(0, usize::saturating_add)
    }

    /// Whether [`list_size`](Self::list_size) is over `limit`, which most lists show without a count.
    #[inline]
    pub(super) fn is_larger_than(&self, limit: usize) -> bool {
        let is_short = self.packed.len() <= limit / (FIELD_OVERHEAD / (2 * WORD));
        (!is_short || self.shared.is_some()) && self.list_size() > limit
    }

    /// At least the heap that it holds, also as a request or a response of the `http` crate, which copies names
    /// and cookies.
    pub(super) fn footprint(&self) -> usize {
        let shared: usize = self
            .shared()
            .iter()
            .map(|it| it.len() + 2 * size_of::<Bytes>())
            .sum();
        self.packed.capacity() + self.packed.len() + 2 * shared + self.iter().count() * MAP_ENTRY
    }

    #[inline(always)]
    pub(super) fn push_field(&mut self, name: Text<'_>, value: Text<'_>, sensitive: bool) {
        match (name, value) {
            (Text::Borrowed(name), Text::Borrowed(value)) => self.push_copy(name, value, sensitive),
            _ => self.push_sharing(name, value, sensitive),
        }
    }

    #[inline]
    pub(super) fn push_copy(&mut self, name: &[u8], value: &[u8], sensitive: bool) {
        self.pack(copied(name), copied(value), sensitive);
    }

    fn push_sharing(&mut self, name: Text<'_>, value: Text<'_>, sensitive: bool) {
        let [name, value] = [name, value].map(|text| match text {
            Text::Borrowed(bytes) => copied(bytes),
            Text::Shared(bytes) => ((self.share(bytes) << MARK_BITS) | IS_SHARED, &[][..]),
        });
        self.pack(name, value, sensitive);
    }

    /// Takes the word and the copied bytes of each string.
    #[inline(always)]
    fn pack(&mut self, name: (usize, &[u8]), value: (usize, &[u8]), sensitive: bool) {
        const USUAL_LEN: usize = 192;
        let len = 2 * WORD + name.1.len() + value.1.len();
        if self.packed.capacity() == 0 {
            self.packed = Vec::with_capacity(len.max(USUAL_LEN));
        }
        self.packed.reserve(len);
        let words = [name.0 | (usize::from(sensitive) * IS_SENSITIVE), value.0];
        self.packed
            .extend_from_slice(words.map(usize::to_ne_bytes).as_flattened());
        self.packed.extend_from_slice(name.1);
        self.packed.extend_from_slice(value.1);
    }

    /// Gives the string's index in `shared`.
    pub(super) fn share(&mut self, bytes: &Bytes) -> usize {
        let shared = self.shared.get_or_insert_default();
        let mut recent = shared.iter().enumerate().rev().take(RECENT_SHARED);
        let found = recent.find(|(_, other)| core::ptr::eq(&other[..], &bytes[..]));
        found.map(|(index, _)| index).unwrap_or_else(|| {
            shared.push(bytes.clone());
            shared.len() - 1
        })
    }

    #[inline]
    fn shared(&self) -> &[Bytes] {
        self.shared.as_deref().map_or(&[], Vec::as_slice)
    }
}

impl PartialEq for Headers {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Eq for Headers {}

impl Hash for Headers {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.iter().count().hash(state);
        for field in self.iter() {
            (field.name, field.value, field.sensitive).hash(state);
        }
    }
}

/// A list whose values can be kept without a copy.
#[cfg(feature = "http")]
pub(crate) struct SharedHeaders {
    packed: Bytes,
    shared: Vec<Bytes>,
}

#[cfg(feature = "http")]
impl SharedHeaders {
    pub(crate) fn new(headers: Headers) -> Self {
        Self {
            packed: headers.packed.into(),
            shared: headers.shared.map_or_else(Vec::new, |shared| *shared),
        }
    }

    /// The fields in order, each with its value for [`share`](Self::share).
    pub(crate) fn iter(&self) -> impl Iterator<Item = (Field<'_>, Text<'_>)> + Clone {
        unpack(&self.packed, &self.shared)
    }

    pub(crate) fn share(&self, value: Text<'_>) -> Bytes {
        match value {
            Text::Borrowed(value) => self.packed.slice_ref(value),
            Text::Shared(value) => value.clone(),
        }
    }
}

#[inline]
fn copied(bytes: &[u8]) -> (usize, &[u8]) {
    (bytes.len() << MARK_BITS, bytes)
}

#[inline]
fn unpack<'a>(
    mut rest: &'a [u8],
    shared: &'a [Bytes],
) -> impl Iterator<Item = (Field<'a>, Text<'a>)> + Clone {
    core::iter::from_fn(move || {
        let (name_word, tail) = rest.split_first_chunk::<WORD>()?;
        let (value_word, tail) = tail.split_first_chunk::<WORD>()?;
        let [name_word, value_word] = [*name_word, *value_word].map(usize::from_ne_bytes);
        let sensitive = name_word & IS_SENSITIVE != 0;
        if (name_word | value_word) & IS_SHARED == 0 {
            let (name, tail) = tail.split_at_checked(name_word >> MARK_BITS)?;
            let value;
            (value, rest) = tail.split_at_checked(value_word >> MARK_BITS)?;
            return Some((
                Field {
                    name,
                    value,
                    sensitive,
                },
                Text::Borrowed(value),
            ));
        }
        rest = tail;
        let mut next = |word: usize| match word & IS_SHARED {
            0 => rest
                .split_off(..word >> MARK_BITS)
                .map(|it| (it, Text::Borrowed(it))),
            _ => shared
                .get(word >> MARK_BITS)
                .map(|it| (&it[..], Text::Shared(it))),
        };
        let ((name, _), (value, text)) = (next(name_word)?, next(value_word)?);
        let field = Field {
            name,
            value,
            sensitive,
        };
        Some((field, text))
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
