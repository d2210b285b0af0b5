//! Encodes fields into header blocks.

use alloc::vec::Vec;
use core::fmt;

use super::dynamic_table::{
    DynamicTable, ENTRY_OVERHEAD, FIRST_INDEX, INITIAL_MAX_SIZE, entry_size,
};
use super::primitives::{
    INDEXED, NEVER_INDEXED, SIZE_UPDATE, WITH_INDEXING, WITHOUT_INDEXING, write_string,
};
use super::static_table;
use crate::http2::text::Text;

/// The largest dynamic table that the encoder uses, whatever the peer allows.
const MAX_TABLE_SIZE: usize = INITIAL_MAX_SIZE;
const MAX_ENTRIES: usize = MAX_TABLE_SIZE / ENTRY_OVERHEAD;
const BUCKETS: usize = 64;
/// Shorter cookies are never indexed: a compression oracle, as in CRIME, could guess them from
/// block sizes (RFC 7541, 7.1.3).
const SHORTEST_INDEXED_COOKIE: usize = 20;
/// Short paths, such as RPC methods, tend to repeat. Long ones tend to name one resource.
const LONGEST_INDEXED_PATH: usize = 64;

// `Chains` indexes its links by `u8` serial numbers, which must wrap at a multiple of the length.
const _: () = assert!(MAX_ENTRIES <= 256 && 256 % MAX_ENTRIES == 0);

/// Encodes the blocks of one direction of a connection.
pub(crate) struct Encoder {
    table: DynamicTable,
    limit: usize,
    /// The lowest limit since the last block.
    lowest_limit: usize,
    chains: Chains,
}

impl Encoder {
    /// An encoder with a table of 4,096 bytes. It allocates nothing until it is used.
    pub(crate) const fn new() -> Self {
        Self {
            table: DynamicTable::new(),
            limit: INITIAL_MAX_SIZE,
            lowest_limit: INITIAL_MAX_SIZE,
            chains: Chains {
                latest: 0,
                buckets: [0; BUCKETS],
                links: [0; MAX_ENTRIES],
            },
        }
    }

    /// Takes the peer's SETTINGS_HEADER_TABLE_SIZE. The next block signals any change.
    pub(crate) fn set_limit(&mut self, size: u32) {
        self.limit = size.min(MAX_TABLE_SIZE as u32) as usize;
        self.lowest_limit = self.lowest_limit.min(self.limit);
    }

    pub(crate) fn footprint(&self) -> usize {
        self.table.footprint()
    }

    /// Appends one block, which must then be sent. A field is a name, a value and whether it is
    /// never to be indexed; credentials and short cookies get that mark in any case.
    pub(crate) fn encode<'a>(
        &mut self,
        fields: impl Iterator<Item = (&'a [u8], &'a [u8], bool)>,
        block: &mut Vec<u8>,
    ) {
        self.write_size_updates(block);
        for (name, value, never_indexed) in fields {
            self.write_field(name, value, never_indexed, block);
        }
    }

    /// Signals the lowest table size since the last block, then the final one (RFC 7541, 4.2).
    fn write_size_updates(&mut self, block: &mut Vec<u8>) {
        for size in [self.lowest_limit.min(self.table.max_size()), self.limit] {
            if size != self.table.max_size() {
                SIZE_UPDATE.write(size, block);
                self.table.set_max_size(size);
            }
        }
        self.lowest_limit = self.limit;
    }

    fn write_field(&mut self, name: &[u8], value: &[u8], marked: bool, block: &mut Vec<u8>) {
        let never_indexed = marked || is_secret(name, value);
        let hash = static_table::hash_name(name);
        let is_volatile = is_volatile(name, value);
        let name_index = match self.find(
            name,
            hash,
            (!never_indexed && !is_volatile).then_some(value),
        ) {
            Found::Field(index) => return INDEXED.write(index, block),
            Found::Name(index) => index,
            Found::Nothing => 0,
        };
        // A huge entry would push out all the others.
        let is_huge = entry_size(name, value) > self.table.max_size() * 3 / 4;
        let representation = if never_indexed {
            NEVER_INDEXED
        } else if is_huge || is_volatile {
            WITHOUT_INDEXING
        } else {
            self.table.insert(Text::Borrowed(name), value, false);
            self.chains.push(hash);
            WITH_INDEXING
        };
        representation.write(name_index, block);
        if name_index == 0 {
            write_string(name, block);
        }
        write_string(value, block);
    }

    /// Searches the static table, then the dynamic one. Without a `value`, only the name is
    /// matched.
    fn find(&self, name: &[u8], hash: u8, value: Option<&[u8]>) -> Found {
        let mut name_index = static_table::find_name(name, hash);
        if let (Some(first), Some(value)) = (name_index, value)
            && let Some(index) = static_table::find_value(first, value)
        {
            return Found::Field(index);
        }
        if let (Some(index), None) = (name_index, value) {
            return Found::Name(index);
        }
        for age in self.chains.ages(hash) {
            let Some((entry_name, entry_value)) = self.table.get(age) else {
                break;
            };
            let is_same_value = Some(&*entry_value) == value;
            if (is_same_value || name_index.is_none()) && *entry_name == *name {
                if is_same_value {
                    return Found::Field(FIRST_INDEX + age);
                }
                name_index = Some(FIRST_INDEX + age);
            }
        }
        name_index.map_or(Found::Nothing, Found::Name)
    }
}

enum Found {
    Field(usize),
    Name(usize),
    Nothing,
}

/// Whether a compression oracle must not be able to probe for the field (RFC 7541, 7.1).
fn is_secret(name: &[u8], value: &[u8]) -> bool {
    match name {
        b"authorization" | b"proxy-authorization" => true,
        b"cookie" => value.len() < SHORTEST_INDEXED_COOKIE,
        _ => false,
    }
}

/// Whether the value is unlikely to be sent again.
fn is_volatile(name: &[u8], value: &[u8]) -> bool {
    match name {
        b":path" => value.len() > LONGEST_INDEXED_PATH || value.contains(&b'?'),
        b"age" | b"content-length" | b"content-range" | b"etag" | b"grpc-timeout"
        | b"if-modified-since" | b"if-none-match" | b"location" | b"range" | b"set-cookie" => true,
        _ => false,
    }
}

/// A hash index of the dynamic table by name. Each bucket is a chain from newest to oldest.
///
/// Entries are identified by wrapping serial numbers and are not unlinked on eviction. A chain
/// therefore lists every live entry of its bucket, possibly followed by unrelated entries, which
/// the search rejects by comparing names.
struct Chains {
    latest: u8,
    buckets: [u8; BUCKETS],
    links: [u8; MAX_ENTRIES],
}

impl Chains {
    fn push(&mut self, hash: u8) {
        self.latest = self.latest.wrapping_add(1);
        let newest = &mut self.buckets[usize::from(hash) % BUCKETS];
        self.links[usize::from(self.latest) % MAX_ENTRIES] = *newest;
        *newest = self.latest;
    }

    /// The ages of the entries that may have this hash. Ages strictly increase, so the walk
    /// terminates.
    fn ages(&self, hash: u8) -> impl Iterator<Item = usize> {
        let age = |serial| self.latest.wrapping_sub(serial);
        let newest = self.buckets[usize::from(hash) % BUCKETS];
        core::iter::successors(Some(newest), move |&serial| {
            let next = self.links[usize::from(serial) % MAX_ENTRIES];
            (age(next) > age(serial)).then_some(next)
        })
        .map(move |serial| age(serial).into())
    }
}

impl fmt::Debug for Encoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Encoder")
            .field("table", &self.table)
            .field("limit", &self.limit)
            .finish_non_exhaustive()
    }
}
