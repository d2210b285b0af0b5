//! The static table of RFC 7541, appendix A. Indexes start at 1.

pub(super) const LEN: usize = 61;

static FIELDS: [(&[u8], &[u8]); LEN] = [
    (b":authority", b""),
    (b":method", b"GET"),
    (b":method", b"POST"),
    (b":path", b"/"),
    (b":path", b"/index.html"),
    (b":scheme", b"http"),
    (b":scheme", b"https"),
    (b":status", b"200"),
    (b":status", b"204"),
    (b":status", b"206"),
    (b":status", b"304"),
    (b":status", b"400"),
    (b":status", b"404"),
    (b":status", b"500"),
    (b"accept-charset", b""),
    (b"accept-encoding", b"gzip, deflate"),
    (b"accept-language", b""),
    (b"accept-ranges", b""),
    (b"accept", b""),
    (b"access-control-allow-origin", b""),
    (b"age", b""),
    (b"allow", b""),
    (b"authorization", b""),
    (b"cache-control", b""),
    (b"content-disposition", b""),
    (b"content-encoding", b""),
    (b"content-language", b""),
    (b"content-length", b""),
    (b"content-location", b""),
    (b"content-range", b""),
    (b"content-type", b""),
    (b"cookie", b""),
    (b"date", b""),
    (b"etag", b""),
    (b"expect", b""),
    (b"expires", b""),
    (b"from", b""),
    (b"host", b""),
    (b"if-match", b""),
    (b"if-modified-since", b""),
    (b"if-none-match", b""),
    (b"if-range", b""),
    (b"if-unmodified-since", b""),
    (b"last-modified", b""),
    (b"link", b""),
    (b"location", b""),
    (b"max-forwards", b""),
    (b"proxy-authenticate", b""),
    (b"proxy-authorization", b""),
    (b"range", b""),
    (b"referer", b""),
    (b"refresh", b""),
    (b"retry-after", b""),
    (b"server", b""),
    (b"set-cookie", b""),
    (b"strict-transport-security", b""),
    (b"transfer-encoding", b""),
    (b"user-agent", b""),
    (b"vary", b""),
    (b"via", b""),
    (b"www-authenticate", b""),
];

/// A hash table, with linear probing, from each name to its first index. Free slots hold 0.
static BY_NAME: [u8; 256] = index_by_name();

const fn index_by_name() -> [u8; 256] {
    let mut slots = [0; 256];
    let mut index = 1;
    while index <= LEN {
        let mut slot = hash_name(FIELDS[index - 1].0);
        while slots[slot as usize] != 0 {
            slot = slot.wrapping_add(1);
        }
        slots[slot as usize] = index as u8;
        index = last_with_name(index) + 1;
    }
    slots
}

/// A hash that reads three bytes at most. A collision costs only a comparison.
pub(super) const fn hash_name(name: &[u8]) -> u8 {
    let [first, .., last] = *name else { return 0 };
    let sample = u32::from_le_bytes([first, name[name.len() / 2], last, name.len() as u8]);
    (sample.wrapping_mul(0x9e37_79b1) >> 24) as u8
}

pub(super) fn get(index: usize) -> Option<(&'static [u8], &'static [u8])> {
    FIELDS.get(index.checked_sub(1)?).copied()
}

/// The first index with this name, whose hash is `hash`.
pub(super) fn find_name(name: &[u8], hash: u8) -> Option<usize> {
    let mut slot = hash;
    loop {
        let index = BY_NAME[usize::from(slot)].into();
        if get(index)?.0 == name {
            return Some(index);
        }
        slot = slot.wrapping_add(1);
    }
}

/// The index of the field with this value and the name that `find_name` found at `name_index`.
pub(super) fn find_value(name_index: usize, value: &[u8]) -> Option<usize> {
    (name_index..last_with_name(name_index) + 1)
        .find(|&index| get(index).is_some_and(|(_, known)| known == value))
}

const fn last_with_name(first: usize) -> usize {
    match first {
        // :method, :path and :scheme
        2 | 4 | 6 => first + 1,
        // :status
        8 => 14,
        _ => first,
    }
}
