//! From HEADERS and CONTINUATION frames to header lists.

use core::ops::ControlFlow;

use super::sections::FieldSection;
use crate::error::Error;
use crate::http2::code::COMPRESSION_ERROR;
use crate::http2::endpoint::Endpoint;
use crate::http2::frame::{END_HEADERS, END_STREAM, Header};
use crate::http2::headers::{FIELD_OVERHEAD, Headers};
use crate::http2::message::{has_blank_edge, trim_blanks};
use crate::http2::reader::OpenBlock;
use crate::http2::settings::Values;
use crate::http2::violation::{over_limit, violation};

/// A list over the limit is still decoded, to keep the table right, unless it is this many times over.
/// That bounds the work for an HPACK bomb (CVE-2016-6581).
const TOLERANCE: usize = 4;

/// A list starts with as much room as the last one took, up to this.
const MOST_ROOM_AHEAD: usize = 1024;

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
        self.reader.block = Some(OpenBlock {
            first,
            fault,
            bytes: fragment.to_vec(),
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
                format_args!("sent more than {most} CONTINUATION frames for one header block");
            return Err(over_limit(what, "max_continuations"));
        }
        if block.bytes.len() + fragment.len() > limit.saturating_mul(TOLERANCE) {
            return Err(too_large(limit));
        }
        block.bytes.extend_from_slice(fragment);
        if header.has(END_HEADERS) {
            return self.read_block(block.first, &block.bytes, block.fault);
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
        let limit = self.max_header_list_size();
        let hard_limit = limit.saturating_mul(TOLERANCE);
        let (mut headers, mut size) = (Headers::with_room(self.reader.usual_list_len), 0);
        let trims = !self.strict_field_values;
        let decoded = self.decoder.decode(
            block,
            #[inline(always)]
            |name, mut value, sensitive| {
                size += name.len() + value.len() + FIELD_OVERHEAD;
                if size <= limit {
                    // A blank around a pseudo-field would change the request's target or the status.
                    if trims && has_blank_edge(value) && !name.starts_with(b":") {
                        value = trim_blanks(value);
                    }
                    headers.push_field(name, value, sensitive);
                } else if size > hard_limit {
                    return ControlFlow::Break(());
                }
                ControlFlow::Continue(())
            },
        );
        decoded.map_err(|error| violation(COMPRESSION_ERROR, error))?;
        if size > hard_limit {
            return Err(too_large(limit));
        }
        self.reader.usual_list_len = headers.packed_len().min(MOST_ROOM_AHEAD);
        let section = FieldSection {
            list: fault
                .or_else(|| (size > limit).then(|| too_large(limit)))
                .map_or(Ok(headers), Err),
            ends_stream: first.has(END_STREAM),
        };
        self.read_section(first, section)
    }
}

fn too_large(limit: usize) -> Error {
    over_limit(
        format_args!("sent a header list of over {limit} bytes"),
        "max_header_list_size",
    )
}
