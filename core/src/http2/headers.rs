//! A header list that needs no std.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::fmt;
use core::hash::{Hash, Hasher};

use bytes::Bytes;

use super::text::{EntryId, Source, Text};

/// What a field counts for beyond its name and value (RFC 9113, 6.5.2).
pub(super) const FIELD_OVERHEAD: usize = 32;

const WORD: usize = size_of::<usize>();

/// The marks in the low bits of a string's word.
const IS_SHARED: usize = 1;
/// In the word of a name.
const IS_SENSITIVE: usize = 2;
/// In the word of a value. An [`EntryId`] follows the words.
const HAS_ENTRY: usize = 2;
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

/// A field with all that its list has on it.
#[derive(Clone, Copy)]
pub(crate) struct Packed<'a> {
    pub(crate) field: Field<'a>,
    #[cfg_attr(not(feature = "http"), expect(dead_code))]
    pub(crate) value: Text<'a>,
    /// See [`Source::Checked`].
    pub(crate) entry: Option<EntryId>,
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
        let mut head = Self::new();
        head.push_status(status);
        head
    }

    /// Appends a field.
    #[inline]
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
        self.packed().map(|it| it.field)
    }

    /// Whether there are no fields.
    pub fn is_empty(&self) -> bool {
        self.packed.is_empty()
    }

    #[inline]
    pub(crate) fn packed(&self) -> Unpack<'_> {
        Unpack {
            rest: &self.packed,
            shared: self.shared(),
        }
    }

    #[inline]
    pub(crate) fn push_status(&mut self, status: u16) {
        let digit = |place: u16| b'0' + (status / place % 10) as u8;
        let digits = [digit(10_000), digit(1000), digit(100), digit(10), digit(1)];
        match status {
            ..1000 => self.push(":status", &digits[2..]),
            _ => self.push(":status", &digits[usize::from(status < 10_000)..]),
        }
    }

    /// Makes room for `len` bytes, as [`packed_len`](Self::packed_len) counts them.
    #[inline]
    pub(super) fn reserve(&mut self, len: usize) {
        self.packed.reserve_exact(len);
    }

    /// Removes the fields and keeps their room.
    #[inline]
    pub(super) fn clear(&mut self) {
        self.packed.clear();
        if let Some(shared) = &mut self.shared {
            shared.clear();
        }
    }

    /// The heap that it holds when it is empty.
    #[inline]
    pub(super) fn room(&self) -> usize {
        let shared = self.shared.as_ref().map_or(0, |it| 1 + it.capacity());
        self.packed.capacity() + shared * size_of::<Bytes>()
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
        (!is_short || !self.shared().is_empty()) && self.list_size() > limit
    }

    /// At least the heap that it holds, also as a request or a response of the `http` crate, which copies names
    /// and cookies.
    pub(super) fn footprint(&self) -> usize {
        self.footprint_of(self.iter().count())
    }

    /// The [`footprint`](Self::footprint) of a list that is known to have no more than `count` fields.
    #[inline]
    pub(super) fn footprint_of(&self, count: usize) -> usize {
        let shared = self.shared().iter();
        let shared: usize = shared.map(|it| it.len() + 2 * size_of::<Bytes>()).sum();
        self.room() + self.packed.len() + 2 * shared + count * MAP_ENTRY
    }

    #[inline(always)]
    pub(super) fn push_field(&mut self, name: Text<'_>, value: Text<'_>, source: Source) {
        let mut word_and_bytes = |text| match text {
            Text::Borrowed(bytes) => copied(bytes),
            Text::Shared(bytes) => ((self.share(bytes) << MARK_BITS) | IS_SHARED, &[][..]),
        };
        let (name, value) = (word_and_bytes(name), word_and_bytes(value));
        self.pack(name, value, source);
    }

    #[inline(always)]
    pub(crate) fn push_copy(&mut self, name: &[u8], value: &[u8], sensitive: bool) {
        let source = if sensitive {
            Source::NeverIndexed
        } else {
            Source::Other
        };
        self.pack(copied(name), copied(value), source);
    }

    /// Takes the word and the copied bytes of each string.
    #[inline(always)]
    fn pack(&mut self, name: (usize, &[u8]), value: (usize, &[u8]), source: Source) {
        let most = 2 * WORD + size_of::<EntryId>() + name.1.len() + value.1.len();
        if self.packed.capacity() - self.packed.len() < most {
            self.grow(most);
        }
        let words = match source {
            Source::Checked(_) => [name.0, value.0 | HAS_ENTRY],
            Source::NeverIndexed => [name.0 | IS_SENSITIVE, value.0],
            Source::Other => [name.0, value.0],
        };
        self.packed
            .extend_from_slice(words.map(usize::to_ne_bytes).as_flattened());
        if let Source::Checked(EntryId(id)) = source {
            self.packed.extend_from_slice(&id.to_ne_bytes());
        }
        self.packed.extend_from_slice(name.1);
        self.packed.extend_from_slice(value.1);
    }

    #[inline(never)]
    fn grow(&mut self, more: usize) {
        const USUAL_LEN: usize = 192;
        self.packed
            .reserve(more.max(USUAL_LEN.saturating_sub(self.packed.len())));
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

#[inline]
fn copied(bytes: &[u8]) -> (usize, &[u8]) {
    (bytes.len() << MARK_BITS, bytes)
}

/// The fields of a list, in order.
#[derive(Clone)]
pub(crate) struct Unpack<'a> {
    rest: &'a [u8],
    shared: &'a [Bytes],
}

impl<'a> Unpack<'a> {
    #[inline(always)]
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let bytes;
        (bytes, self.rest) = self.rest.split_first_chunk()?;
        Some(*bytes)
    }

    #[inline(always)]
    fn text(&mut self, word: usize) -> Option<Text<'a>> {
        match word & IS_SHARED {
            0 => self.rest.split_off(..word >> MARK_BITS).map(Text::Borrowed),
            _ => self.shared.get(word >> MARK_BITS).map(Text::Shared),
        }
    }
}

impl<'a> Iterator for Unpack<'a> {
    type Item = Packed<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Packed<'a>> {
        let name_word = usize::from_ne_bytes(self.take()?);
        let value_word = usize::from_ne_bytes(self.take()?);
        let entry = match value_word & HAS_ENTRY {
            0 => None,
            _ => Some(EntryId(u64::from_ne_bytes(self.take()?))),
        };
        let (name, value) = (self.text(name_word)?, self.text(value_word)?);
        let field = Field {
            name: name.as_slice(),
            value: value.as_slice(),
            sensitive: name_word & IS_SENSITIVE != 0,
        };
        Some(Packed {
            field,
            value,
            entry,
        })
    }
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
