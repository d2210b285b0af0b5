mod examples;
mod round_trips;
mod rules;
mod stories;

use alloc::vec;
use alloc::vec::Vec;
use core::ops::ControlFlow;

use super::dynamic_table::FIRST_INDEX;
use super::primitives::{INDEXED, Prefix, SIZE_UPDATE};
use super::{DecodeError, Decoder, Encoder};
use crate::http2::test_data::from_hex;
use crate::http2::text::Source;

/// A name, a value and the never-indexed mark.
type Field = (Vec<u8>, Vec<u8>, bool);

fn decode(decoder: &mut Decoder, block: &[u8]) -> Result<Vec<Field>, DecodeError> {
    let mut fields = Vec::new();
    decoder.decode(block, |name, value, source| {
        fields.push((
            name.to_vec(),
            value.to_vec(),
            source == Source::NeverIndexed,
        ));
        ControlFlow::Continue(())
    })?;
    Ok(fields)
}

fn decode_hex(decoder: &mut Decoder, hex: &str) -> Result<Vec<Field>, DecodeError> {
    decode(decoder, &from_hex(hex))
}

fn encode(encoder: &mut Encoder, fields: &[Field]) -> Vec<u8> {
    let mut block = Vec::new();
    let fields = fields
        .iter()
        .map(|(name, value, mark)| (&name[..], &value[..], *mark));
    encoder.encode(fields, &mut block);
    block
}

/// Reads `name value|name value`.
fn fields(text: &str) -> Vec<Field> {
    let pairs = text.split('|').map(|field| field.split_once(' ').unwrap());
    pairs
        .map(|(name, value)| (name.into(), value.into(), false))
        .collect()
}

fn marked(text: &str) -> Vec<Field> {
    let mut fields = fields(text);
    fields.iter_mut().for_each(|field| field.2 = true);
    fields
}

/// A block of one integer.
fn block_of(prefix: Prefix, integer: usize) -> Vec<u8> {
    let mut block = Vec::new();
    prefix.write(integer, &mut block);
    block
}

fn decoder_with_table_size(size: usize) -> Decoder {
    let mut decoder = Decoder::new();
    decode(&mut decoder, &block_of(SIZE_UPDATE, size)).unwrap();
    decoder
}

/// The dynamic table, newest first.
fn table(decoder: &mut Decoder) -> Vec<Field> {
    let entry = |index| decode(decoder, &block_of(INDEXED, index)).ok();
    (FIRST_INDEX..).map_while(entry).flatten().collect()
}
