//! Owned fields and hexadecimal blocks for the tests.

use alloc::vec::Vec;
use core::ops::ControlFlow;

use super::{DecodeError, Decoder, Encoder};

/// A name, a value and the never-indexed mark.
pub(super) type Field = (Vec<u8>, Vec<u8>, bool);

pub(super) fn decode(decoder: &mut Decoder, block: &[u8]) -> Result<Vec<Field>, DecodeError> {
    let mut fields = Vec::new();
    decoder.decode(block, |name, value, never_indexed| {
        fields.push((name.into(), value.into(), never_indexed));
        ControlFlow::Continue(())
    })?;
    Ok(fields)
}

pub(super) fn encode(encoder: &mut Encoder, fields: &[Field]) -> Vec<u8> {
    let mut block = Vec::new();
    let fields = fields
        .iter()
        .map(|(name, value, mark)| (&name[..], &value[..], *mark));
    encoder.encode(fields, &mut block);
    block
}

pub(super) fn unmarked(mut fields: Vec<Field>) -> Vec<Field> {
    fields.iter_mut().for_each(|field| field.2 = false);
    fields
}

/// Ignores white space.
pub(super) fn from_hex(text: &str) -> Vec<u8> {
    let digits = text.chars().filter(|digit| !digit.is_whitespace());
    let digits: Vec<u32> = digits.map(|digit| digit.to_digit(16).unwrap()).collect();
    digits
        .chunks(2)
        .map(|pair| (pair[0] << 4 | pair[1]) as u8)
        .collect()
}
