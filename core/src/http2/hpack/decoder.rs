//! Decodes header blocks into fields.

use alloc::borrow::ToOwned;
use alloc::vec::Vec;
use core::fmt;
use core::ops::ControlFlow;

use super::dynamic_table::{DynamicTable, FIRST_INDEX, INITIAL_MAX_SIZE};
use super::primitives::{
    INDEXED, NEVER_INDEXED, SIZE_UPDATE, WITH_INDEXING, WITHOUT_INDEXING, read_string,
};
use super::{DecodeError, static_table};
use crate::http2::characters::is_valid_field;
use crate::http2::text::{Source, Text};

/// Decodes the blocks of one direction of a connection.
pub(crate) struct Decoder {
    table: DynamicTable,
    limit: usize,
    /// The lowest limit since the last block. The peer must signal a table size no larger than this
    /// (RFC 7541, 4.2).
    lowest_limit: usize,
    name_scratch: Vec<u8>,
    value_scratch: Vec<u8>,
}

impl Decoder {
    /// A decoder with a limit of 4,096 bytes. It allocates nothing until it is used.
    pub(crate) const fn new() -> Self {
        Self {
            table: DynamicTable::new(),
            limit: INITIAL_MAX_SIZE,
            lowest_limit: INITIAL_MAX_SIZE,
            name_scratch: Vec::new(),
            value_scratch: Vec::new(),
        }
    }

    /// Sets the SETTINGS_HEADER_TABLE_SIZE now in force. After a cut below the table's maximum
    /// size, the next block must begin with a size update.
    pub(crate) fn set_limit(&mut self, size: u32) {
        self.limit = usize::try_from(size).unwrap_or(usize::MAX);
        self.lowest_limit = self.lowest_limit.min(self.limit);
    }

    /// Gives `field` the name, value and source of each field of a whole block.
    ///
    /// Fields are borrowed, not collected, so the caller can stop an HPACK bomb (CVE-2016-6581) by
    /// returning `Break`, which ends decoding with `Ok`. After that, or an error, the table no
    /// longer matches the peer's and the connection must end.
    pub(crate) fn decode(
        &mut self,
        mut block: &[u8],
        mut field: impl FnMut(Text<'_>, Text<'_>, Source) -> ControlFlow<()>,
    ) -> Result<(), DecodeError> {
        let input = &mut block;
        self.read_size_updates(input)?;
        while !input.is_empty() {
            let flow = if INDEXED.begins(input) {
                let index = INDEXED.read(input)?;
                let (name, value) = look_up(&self.table, index)?;
                let age = index.checked_sub(FIRST_INDEX);
                field(
                    name,
                    value,
                    age.map_or(Source::Other, |age| self.table.source(age)),
                )
            } else if WITH_INDEXING.begins(input) {
                self.read_and_insert_literal(input, |name, value| {
                    field(name, value, Source::Other)
                })?
            } else if SIZE_UPDATE.begins(input) {
                return Err(DecodeError::SizeUpdateAfterField);
            } else {
                let source = match NEVER_INDEXED.begins(input) {
                    true => Source::NeverIndexed,
                    false => Source::Other,
                };
                let name = match WITHOUT_INDEXING.read(input)? {
                    0 => Text::Borrowed(read_string(input, &mut self.name_scratch)?),
                    index => look_up(&self.table, index)?.0,
                };
                let value = read_string(input, &mut self.value_scratch)?;
                field(name, Text::Borrowed(value), source)
            };
            if flow.is_break() {
                break;
            }
        }
        Ok(())
    }

    pub(crate) fn footprint(&self) -> usize {
        self.table.footprint() + self.name_scratch.capacity() + self.value_scratch.capacity()
    }

    /// The most by which decoding `block` raises the [`footprint`](Self::footprint): Huffman text is up to 8/5 of
    /// its code, in two buffers and in the table.
    pub(crate) fn cost_of(&self, block: &[u8]) -> usize {
        let text = block.len() / 5 * 8;
        text + text.min(self.table.max_size())
    }

    /// Frees all but the table's entries.
    pub(crate) fn release_spare_memory(&mut self) {
        self.name_scratch = Vec::new();
        self.value_scratch = Vec::new();
        self.table.shrink_to_fit();
    }

    fn read_size_updates(&mut self, input: &mut &[u8]) -> Result<(), DecodeError> {
        let mut lowest_size = self.table.max_size();
        while SIZE_UPDATE.begins(input) {
            let size = SIZE_UPDATE.read(input)?;
            // The limit bounds the memory that the peer can make the table use (RFC 7541, 7.3).
            if size > self.limit {
                return Err(DecodeError::SizeUpdateOverLimit);
            }
            self.table.set_max_size(size);
            lowest_size = lowest_size.min(size);
        }
        if lowest_size > self.lowest_limit {
            return Err(DecodeError::SizeUpdateMissing);
        }
        self.lowest_limit = self.limit;
        Ok(())
    }

    fn read_and_insert_literal<R>(
        &mut self,
        input: &mut &[u8],
        field: impl FnOnce(Text<'_>, Text<'_>) -> R,
    ) -> Result<R, DecodeError> {
        let index = WITH_INDEXING.read(input)?;
        let shared_name;
        let name = if index == 0 {
            Text::Borrowed(read_string(input, &mut self.name_scratch)?)
        } else if let Some((name, _)) = static_table::get(index) {
            Text::Borrowed(name)
        } else {
            // The insert may evict the entry that has the name (RFC 7541, 4.4).
            match look_up(&self.table, index)?.0 {
                Text::Borrowed(name) => {
                    name.clone_into(&mut self.name_scratch);
                    Text::Borrowed(&self.name_scratch)
                }
                Text::Shared(name) => {
                    shared_name = name.clone();
                    Text::Shared(&shared_name)
                }
            }
        };
        let value = read_string(input, &mut self.value_scratch)?;
        // A long name is not checked here, since a block can refer to it for two bytes.
        let is_checked = matches!(name, Text::Borrowed(name) if is_valid_field(name, value));
        let is_inserted = self.table.insert(name, value, is_checked);
        let entry = self.table.get(0).filter(|_| is_inserted);
        let (name, value) = entry.unwrap_or((name, Text::Borrowed(value)));
        Ok(field(name, value))
    }
}

#[inline(always)]
fn look_up(table: &DynamicTable, index: usize) -> Result<(Text<'_>, Text<'_>), DecodeError> {
    match index.checked_sub(FIRST_INDEX) {
        Some(age) => table.get(age).ok_or(DecodeError::IndexPastEnd),
        None => static_table::get(index)
            .map(|(name, value)| (Text::Borrowed(name), Text::Borrowed(value)))
            .ok_or(DecodeError::IndexZero),
    }
}

impl fmt::Debug for Decoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decoder")
            .field("table", &self.table)
            .field("limit", &self.limit)
            .finish_non_exhaustive()
    }
}
