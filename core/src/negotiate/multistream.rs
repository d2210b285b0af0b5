//! The messages of multistream-select 1.0.0: a varint length, a text and a newline.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt::Display;
use core::ops::Range;

use super::failure::too_long;
use crate::error::Error;
use crate::misbehaviour::Misbehaviour;

pub(super) const HEADER: &[u8] = b"/multistream/1.0.0";
pub(super) const REFUSAL: &[u8] = b"na";
pub(super) const LIST: &[u8] = b"ls";

/// The largest length that fits a two-byte varint. It includes the newline.
const MAX_MESSAGE: usize = (1 << 14) - 1;

/// The Go and JavaScript implementations accept messages of up to 1,024 bytes, newline included.
const MAX_NAME: usize = 1023;

pub(super) fn check_name(name: &str) -> Result<(), &'static str> {
    match name {
        _ if !name.starts_with('/') => Err("does not start with '/'"),
        _ if name.contains('\n') => Err("has a newline"),
        _ if name.len() > MAX_NAME => Err("is longer than 1,023 bytes"),
        _ if name.as_bytes() == HEADER => Err("is the header of multistream-select"),
        _ => Ok(()),
    }
}

/// The range of the first message's body, or `None` until its length prefix is complete.
pub(super) fn locate(bytes: &[u8]) -> Result<Option<Range<usize>>, Error> {
    match *bytes {
        [] | [0x80..=0xff] => Ok(None),
        [0, ..] => Err(violation("a message has a length of 0")),
        [len @ ..0x80, ..] => Ok(Some(1..1 + usize::from(len))),
        [_, 0, ..] => Err(violation("a length is not a minimal varint")),
        [low, high @ ..0x80, ..] => Ok(Some(
            2..2 + (usize::from(high) << 7 | usize::from(low & 0x7f)),
        )),
        _ => Err(too_long(MAX_MESSAGE)),
    }
}

/// Checks that `bytes` is a prefix of the header message, so that a peer speaking another protocol
/// fails at its first wrong byte instead of at the timeout. [`locate`] runs first, so that a bad
/// length gets its own error.
pub(super) fn check_start_of_header(bytes: &[u8]) -> Result<(), Error> {
    let mut header = Vec::new();
    put(&mut header, HEADER);
    if locate(bytes)?.is_none() || header.starts_with(bytes) {
        return Ok(());
    }
    Err(violation(
        "the peer did not start with the header /multistream/1.0.0",
    ))
}

pub(super) fn text(body: &[u8]) -> Result<&[u8], Error> {
    body.strip_suffix(b"\n")
        .ok_or_else(|| violation("a message does not end with a newline"))
}

/// Appends one message. `text` must be shorter than [`MAX_MESSAGE`].
pub(super) fn put(output: &mut Vec<u8>, text: &[u8]) {
    let len = text.len() + 1;
    if len < 0x80 {
        output.push(len as u8);
    } else {
        output.extend([len as u8 | 0x80, (len >> 7) as u8]);
    }
    output.extend_from_slice(text);
    output.push(b'\n');
}

/// Appends the answer to `ls`. A list too long for one message becomes `na`, since a partial list
/// would mislead.
pub(super) fn put_list<'a>(output: &mut Vec<u8>, names: impl Iterator<Item = &'a str>) {
    let mut list = Vec::new();
    for name in names {
        put(&mut list, name.as_bytes());
    }
    if list.len() < MAX_MESSAGE {
        put(output, &list);
    } else {
        put(output, REFUSAL);
    }
}

pub(super) fn parse_list(mut list: &[u8]) -> Result<Vec<String>, Error> {
    let mut names = Vec::new();
    while !list.is_empty() {
        let place = locate(list)?.filter(|place| place.end <= list.len());
        let place = place.ok_or_else(|| violation("the answer to ls ends within a name"))?;
        let name = text(&list[place.clone()])?;
        let name = str::from_utf8(name).map_err(|_| violation("a listed name is not UTF-8"))?;
        names.push(name.into());
        list = &list[place.end..];
    }
    Ok(names)
}

pub(super) fn violation(rule: impl Display) -> Error {
    Error::blaming(
        Misbehaviour::MalformedNegotiation,
        alloc::format!("multistream-select error: {rule}"),
    )
}
