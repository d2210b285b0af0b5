//! The primitive types, integers and strings (RFC 7541, 5), and the prefixes of the field
//! representations (RFC 7541, 6).

use alloc::vec::Vec;

use super::{DecodeError, huffman};

/// The first byte of a representation: `pattern` in the high bits, and an integer prefix under
/// `mask`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Prefix {
    pattern: u8,
    mask: u8,
}

pub(super) const INDEXED: Prefix = Prefix::new(0x80, 7);
pub(super) const WITH_INDEXING: Prefix = Prefix::new(0x40, 6);
pub(super) const SIZE_UPDATE: Prefix = Prefix::new(0x20, 5);
pub(super) const NEVER_INDEXED: Prefix = Prefix::new(0x10, 4);
pub(super) const WITHOUT_INDEXING: Prefix = Prefix::new(0x00, 4);
const HUFFMAN_STRING: Prefix = Prefix::new(0x80, 7);
const PLAIN_STRING: Prefix = Prefix::new(0x00, 7);

impl Prefix {
    pub(super) const fn new(pattern: u8, integer_bits: u32) -> Self {
        let mask = u8::MAX >> (8 - integer_bits);
        Self { pattern, mask }
    }

    pub(super) fn begins(self, input: &[u8]) -> bool {
        matches!(input, [first, ..] if first & !self.mask == self.pattern)
    }

    /// Takes an integer from the front of `input`. It may have at most 32 bits and five
    /// continuation bytes, which stops integer overflow and endless zero padding (RFC 7541, 7.4).
    #[inline]
    pub(super) fn read(self, input: &mut &[u8]) -> Result<usize, DecodeError> {
        let start = take_byte(input)? & self.mask;
        if start < self.mask {
            return Ok(start.into());
        }
        let mut sum = u64::from(start);
        for shift in [0, 7, 14, 21, 28] {
            let byte = take_byte(input)?;
            sum += u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                let integer = u32::try_from(sum).and_then(usize::try_from);
                return integer.map_err(|_| DecodeError::IntegerOverflow);
            }
        }
        Err(DecodeError::IntegerOverflow)
    }

    #[inline]
    pub(super) fn write(self, integer: usize, block: &mut Vec<u8>) {
        let Some(mut rest) = integer.checked_sub(self.mask.into()) else {
            return block.push(self.pattern | integer as u8);
        };
        block.push(self.pattern | self.mask);
        while rest >= 0x80 {
            block.push(0x80 | rest as u8);
            rest >>= 7;
        }
        block.push(rest as u8);
    }
}

fn take_byte(input: &mut &[u8]) -> Result<u8, DecodeError> {
    let (&byte, rest) = input.split_first().ok_or(DecodeError::Truncated)?;
    *input = rest;
    Ok(byte)
}

/// Takes a string from the front of `input`. Only a Huffman string is copied, into `scratch`.
#[inline]
pub(super) fn read_string<'a, 'block: 'a>(
    input: &mut &'block [u8],
    scratch: &'a mut Vec<u8>,
) -> Result<&'a [u8], DecodeError> {
    let is_huffman = HUFFMAN_STRING.begins(input);
    let len = PLAIN_STRING.read(input)?;
    let (string, rest) = input.split_at_checked(len).ok_or(DecodeError::Truncated)?;
    *input = rest;
    if is_huffman {
        huffman::decode(string, scratch)
    } else {
        Ok(string)
    }
}

/// Appends the shorter form of a string.
pub(super) fn write_string(string: &[u8], block: &mut Vec<u8>) {
    if let Some(len) = huffman::len_if_shorter(string) {
        HUFFMAN_STRING.write(len, block);
        block.reserve(len);
        huffman::encode(string, block);
    } else {
        PLAIN_STRING.write(string.len(), block);
        block.extend_from_slice(string);
    }
}
