//! From HEADERS and CONTINUATION frames to header lists.

use alloc::vec::Vec;
use core::ops::ControlFlow;

use super::sections::FieldSection;
use crate::engine::Claim;
use crate::error::Error;
use crate::http2::characters::{has_blank_edge, trim_blanks};
use crate::http2::code::COMPRESSION_ERROR;
use crate::http2::endpoint::Endpoint;
use crate::http2::frame::{END_HEADERS, END_STREAM, Header};
use crate::http2::headers::{FIELD_OVERHEAD, Headers};
use crate::http2::reader::OpenBlock;
use crate::http2::settings::Values;
use crate::http2::text::{EntryId, Source, Text};
use crate::http2::violation::{over_limit, violation};
use crate::misbehaviour::Misbehaviour;
use crate::mux::Wire;

/// A list over the limit is still decoded, to keep the table right, unless it is this many times over.
/// That bounds the work for an HPACK bomb (CVE-2016-6581).
const TOLERANCE: usize = 4;

/// A list starts with as much room as the last one took, up to this.
const MOST_ROOM_AHEAD: usize = 1024;

/// A block or a list up to this size is decoded before the budget is asked.
const SMALL_BLOCK: usize = 1024;

impl Endpoint {
    pub(super) fn start_block(
        &mut self,
        first: Header,
        fragment: &[u8],
        fault: Option<Error>,
    ) -> Result<(), Error> {
        if first.has(END_HEADERS) {
            return self.read_block(first, fragment, fault);
        }
        let mut bytes = Vec::new();
        self.extend_within_budget(&mut bytes, fragment, fragment.len())?;
        self.reader.block = Some(OpenBlock {
            first,
            fault,
            bytes,
            continuations: 0,
        });
        Ok(())
    }

    pub(super) fn continue_block(&mut self, header: Header, fragment: &[u8]) -> Result<(), Error> {
        let Some(mut block) = self.reader.block.take() else {
            return Ok(());
        };
        let limit = self.max_header_list_size();
        // The limit on frames stops a CONTINUATION flood (CVE-2024-27316), also one of empty frames.
        let needed = limit / Values::INITIAL.max_frame_size as usize;
        let most = needed.saturating_add(self.max_continuations as usize);
        block.continuations += 1;
        if block.continuations > most {
            let what =
                alloc::format!("sent more than {most} CONTINUATION frames for one header block");
            return Err(over_limit(
                Misbehaviour::ContinuationFlood,
                what,
                "max_continuations",
            ));
        }
        let hard_limit = limit.saturating_mul(TOLERANCE);
        if block.bytes.len() + fragment.len() > hard_limit {
            return Err(too_large(limit));
        }
        self.extend_within_budget(&mut block.bytes, fragment, hard_limit)?;
        if header.has(END_HEADERS) {
            self.reader.in_hand += block.bytes.capacity();
            let read = self.read_block(block.first, &block.bytes, block.fault);
            self.reader.in_hand -= block.bytes.capacity();
            return read;
        }
        self.reader.block = Some(block);
        Ok(())
    }

    fn read_block(
        &mut self,
        first: Header,
        block: &[u8],
        fault: Option<Error>,
    ) -> Result<(), Error> {
        self.reader.block_started_at = None;
        if self.engine.streams.has_budget() {
            self.engine.note_wire_held(self.footprint());
            if block.len() > SMALL_BLOCK {
                self.make_room(self.decoder.cost_of(block))?;
            }
        }
        let limit = self.max_header_list_size();
        let hard_limit = limit.saturating_mul(TOLERANCE);
        // A list for a closed stream is decoded only for the table's sake.
        let is_wanted = self.is_idle(first.id) || self.engine.streams.find_open(first.id).is_some();
        let (mut headers, mut size, mut count) = (Headers::new(), 0, 0);
        if is_wanted {
            headers = self.spare_lists.take();
            headers.reserve(self.reader.usual_list_len);
        }
        let (trims, streams) = (!self.strict_field_values, &mut self.engine.streams);
        let mut has_room = is_wanted;
        let decoded = self.decoder.decode(
            block,
            #[inline(always)]
            |name, value, source| {
                size += name.len() + value.len() + FIELD_OVERHEAD;
                if size > hard_limit {
                    return ControlFlow::Break(());
                }
                if size > SMALL_BLOCK && size <= limit && has_room {
                    let len = headers.packed_len() + name.copied_len() + value.copied_len();
                    has_room = streams.claim(2 * len, Claim::Input);
                }
                if size <= limit && has_room {
                    count += 1;
                    // A blank around a pseudo-field would change the request's target or the status.
                    if trims
                        && !matches!(source, Source::Checked(_))
                        && has_blank_edge(&value)
                        && !name.starts_with(b":")
                    {
                        push_trimmed(&mut headers, name, value, source);
                    } else {
                        headers.push_field(name, value, source);
                    }
                }
                ControlFlow::Continue(())
            },
        );
        decoded.map_err(|error| violation(Misbehaviour::Compression, COMPRESSION_ERROR, error))?;
        self.work += size;
        if size > hard_limit {
            return Err(too_large(limit));
        }
        self.reader.usual_list_len =
            (headers.packed_len() + size_of::<EntryId>()).min(MOST_ROOM_AHEAD);
        let has_budget = self.engine.streams.has_budget();
        let section = FieldSection {
            cost: if has_budget {
                headers.footprint_of(count)
            } else {
                0
            },
            list: fault
                .or_else(|| (size > limit).then(|| too_large(limit)))
                .map_or(Ok(headers), Err),
            has_room,
            size,
            ends_stream: first.has(END_STREAM),
        };
        self.read_section(first, section)
    }
}

#[cold]
fn push_trimmed(headers: &mut Headers, name: Text<'_>, value: Text<'_>, source: Source) {
    let trimmed = trim_blanks(&value);
    match value {
        Text::Borrowed(_) => headers.push_field(name, Text::Borrowed(trimmed), source),
        Text::Shared(bytes) => {
            // The slice keeps the blanks alive too, so the list has to count the whole entry.
            headers.share(bytes);
            headers.push_field(name, Text::Shared(&bytes.slice_ref(trimmed)), source);
        }
    }
}

fn too_large(limit: usize) -> Error {
    over_limit(
        Misbehaviour::HeadersTooLarge,
        format_args!("sent a header list of over {limit} bytes"),
        "max_header_list_size",
    )
}
