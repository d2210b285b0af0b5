//! The message of tentacle's protocol select: a big-endian length, then a molecule table of a name
//! and a list of versions. The table's own integers are little-endian.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt::Display;
use core::ops::Range;

use super::failure::too_long;
use crate::error::Error;
use crate::misbehaviour::Misbehaviour;

/// Bounds what a peer can make us buffer. A typical offer is about 50 bytes.
pub(super) const MAX_MESSAGE: usize = 16 * 1024;

const WORD: usize = 4;

#[derive(Debug)]
pub(super) struct Message<'a> {
    pub(super) name: &'a [u8],
    pub(super) versions: Vec<&'a [u8]>,
}

/// The range of the first message's table, or `None` until its length prefix is complete.
pub(super) fn locate(bytes: &[u8]) -> Result<Option<Range<usize>>, Error> {
    match bytes
        .first_chunk()
        .map(|len| u32::from_be_bytes(*len) as usize)
    {
        Some(len) if len > MAX_MESSAGE => Err(too_long(MAX_MESSAGE)),
        len => Ok(len.map(|len| WORD..WORD + len)),
    }
}

pub(super) fn parse(table: &[u8]) -> Result<Message<'_>, Error> {
    let message = || {
        // Later versions of the table may have more fields.
        let fields = items(table)?;
        let versions = items(fields.get(1)?)?.into_iter().map(string);
        Some(Message {
            name: string(fields.first()?)?,
            versions: versions.collect::<Option<_>>()?,
        })
    };
    message().ok_or_else(|| violation("a message is not a valid table of a name and versions"))
}

pub(super) fn message_len(name: &[u8], versions: &[Arc<str>]) -> usize {
    4 * WORD + name.len() + list_len(versions)
}

pub(super) fn put(output: &mut Vec<u8>, name: &[u8], versions: &[Arc<str>]) {
    let word = |number: usize| (number as u32).to_le_bytes();
    let len = message_len(name, versions);
    output.extend((len as u32).to_be_bytes());
    output.extend(
        [len, 3 * WORD, 4 * WORD + name.len(), name.len()]
            .into_iter()
            .flat_map(word),
    );
    output.extend(name);
    output.extend(word(list_len(versions)));
    let mut offset = WORD + WORD * versions.len();
    for version in versions {
        output.extend(word(offset));
        offset += WORD + version.len();
    }
    for version in versions {
        output.extend(word(version.len()).iter().chain(version.as_bytes()));
    }
}

pub(super) fn violation(rule: impl Display) -> Error {
    Error::blaming(
        Misbehaviour::MalformedNegotiation,
        alloc::format!("tentacle select error: {rule}"),
    )
}

fn list_len(versions: &[Arc<str>]) -> usize {
    versions
        .iter()
        .fold(WORD, |len, version| len + 2 * WORD + version.len())
}

fn word_at(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}

/// Splits a molecule table or dynamic vector into its items. Both are encoded as the total size,
/// one offset for each item, and then the items.
fn items(bytes: &[u8]) -> Option<Vec<&[u8]>> {
    if word_at(bytes, 0)? != bytes.len() {
        return None;
    }
    if bytes.len() == WORD {
        return Some(Vec::new());
    }
    let header_len = word_at(bytes, WORD).filter(|len| *len > WORD && len % WORD == 0)?;
    let item = |at: usize| {
        let end = if at + WORD < header_len {
            word_at(bytes, at + WORD)?
        } else {
            bytes.len()
        };
        bytes.get(word_at(bytes, at)?..end)
    };
    (WORD..header_len).step_by(WORD).map(item).collect()
}

fn string(bytes: &[u8]) -> Option<&[u8]> {
    let text = bytes.get(WORD..)?;
    (word_at(bytes, 0)? == text.len()).then_some(text)
}
