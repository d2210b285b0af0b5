//! The Huffman code of RFC 7541, appendix B.

use alloc::vec::Vec;

use super::DecodeError;

const EOS: usize = 256;
const LONGEST: u32 = 30;
/// The bits that the decoder looks up at once. They hold two common symbols, and the table of
/// 16 KiB fits a first-level cache.
const WINDOW: u32 = 12;

/// Each symbol's length in bits. The code is canonical, so all else follows from these.
#[rustfmt::skip]
const LENGTHS: [u8; EOS + 1] = [
    13, 23, 28, 28, 28, 28, 28, 28, 28, 24, 30, 28, 28, 30, 28, 28,
    28, 28, 28, 28, 28, 28, 30, 28, 28, 28, 28, 28, 28, 28, 28, 28,
     6, 10, 10, 12, 13,  6,  8, 11, 10, 10,  8, 11,  8,  6,  6,  6,
     5,  5,  5,  6,  6,  6,  6,  6,  6,  6,  7,  8, 15,  6, 12, 10,
    13,  6,  7,  7,  7,  7,  7,  7,  7,  7,  7,  7,  7,  7,  7,  7,
     7,  7,  7,  7,  7,  7,  7,  7,  8,  7,  8, 13, 19, 13, 14,  6,
    15,  5,  6,  5,  6,  5,  6,  6,  6,  5,  7,  7,  6,  6,  6,  5,
     6,  7,  6,  5,  5,  6,  7,  7,  7,  7,  7, 15, 11, 14, 13, 28,
    20, 22, 20, 20, 22, 22, 22, 23, 22, 23, 23, 23, 23, 23, 24, 23,
    24, 24, 22, 23, 24, 23, 23, 23, 23, 21, 22, 23, 22, 23, 23, 24,
    22, 21, 20, 22, 22, 23, 23, 21, 23, 22, 22, 24, 21, 22, 23, 23,
    21, 21, 22, 21, 23, 22, 23, 23, 20, 22, 22, 22, 23, 22, 22, 23,
    26, 26, 20, 19, 22, 23, 22, 25, 26, 26, 26, 27, 27, 26, 24, 25,
    19, 21, 26, 27, 27, 26, 27, 24, 21, 21, 26, 26, 28, 27, 27, 27,
    20, 24, 20, 21, 22, 21, 21, 23, 22, 22, 25, 25, 24, 24, 26, 23,
    26, 27, 26, 26, 27, 27, 27, 27, 27, 28, 27, 27, 27, 27, 27, 26,
    30,
];

static CODE: Code = Code::new();
static STEPS: [Step; 1 << WINDOW] = Step::table();

struct Code {
    by_symbol: [u32; EOS + 1],
    /// The symbols in the order of their codes.
    sorted: [u16; EOS + 1],
    by_length: [Run; LONGEST as usize + 1],
}

/// The codes of one length, which are consecutive numbers.
#[derive(Clone, Copy)]
struct Run {
    first_code: u32,
    count: u16,
    /// Where its symbols start in `Code::sorted`.
    start: u16,
}

impl Code {
    const fn new() -> Self {
        let mut run = Run {
            first_code: 0,
            count: 0,
            start: 0,
        };
        let mut code = Self {
            by_symbol: [0; EOS + 1],
            sorted: [0; EOS + 1],
            by_length: [run; LONGEST as usize + 1],
        };
        let mut length = 1;
        while length <= LONGEST as usize {
            run.first_code = (run.first_code + run.count as u32) << 1;
            run.start += run.count;
            run.count = 0;
            let mut symbol = 0;
            while symbol <= EOS {
                if LENGTHS[symbol] as usize == length {
                    code.by_symbol[symbol] = run.first_code + run.count as u32;
                    code.sorted[(run.start + run.count) as usize] = symbol as u16;
                    run.count += 1;
                }
                symbol += 1;
            }
            code.by_length[length] = run;
            length += 1;
        }
        code
    }

    /// The symbol at the top of `bits`, and its code length. The search starts at `length`, which
    /// must not exceed that.
    const fn symbol_at(&self, bits: u64, mut length: u32) -> (usize, u32) {
        // The code is complete, so some length up to `LONGEST` matches any bits.
        loop {
            let run = self.by_length[length as usize];
            let rank = ((bits >> (64 - length)) as u32).wrapping_sub(run.first_code);
            if rank < run.count as u32 {
                return (
                    self.sorted[run.start as usize + rank as usize] as usize,
                    length,
                );
            }
            length += 1;
        }
    }
}

/// The complete symbols in one [`WINDOW`] of bits. There are none if it starts with a longer code.
#[derive(Clone, Copy)]
#[repr(align(4))]
struct Step {
    symbols: [u8; 2],
    count: u8,
    length: u8,
}

impl Step {
    const fn table() -> [Self; 1 << WINDOW] {
        let mut steps = [Self {
            symbols: [0; 2],
            count: 0,
            length: 0,
        }; 1 << WINDOW];
        let mut window = 0;
        while window < steps.len() {
            let step = &mut steps[window];
            while step.count < 2 {
                let bits = (window as u64) << (64 - WINDOW) << step.length;
                let (symbol, length) = CODE.symbol_at(bits, 5);
                if step.length as u32 + length > WINDOW {
                    break;
                }
                step.symbols[step.count as usize] = symbol as u8;
                step.count += 1;
                step.length += length as u8;
            }
            window += 1;
        }
        steps
    }

    fn at(bits: u64) -> Self {
        STEPS[(bits >> (64 - WINDOW)) as usize]
    }
}

struct BitReader<'a> {
    unread: &'a [u8],
    /// The top `count` bits are the next input. The bits below them are a prefix of `unread`, then
    /// zeros.
    bits: u64,
    count: u32,
}

impl BitReader<'_> {
    /// Loads at least 56 bits, or all that are left.
    fn refill(&mut self) {
        let word = match self.unread.first_chunk() {
            Some(word) => u64::from_be_bytes(*word),
            None => self
                .unread
                .iter()
                .rev()
                .fold(0, |word, &byte| word >> 8 | u64::from(byte) << 56),
        };
        let taken = self.unread.len().min((63 - self.count as usize) / 8);
        self.bits |= word >> self.count;
        self.count += 8 * taken as u32;
        self.unread = &self.unread[taken..];
    }

    fn skip(&mut self, length: u32) {
        self.bits <<= length;
        self.count -= length;
    }

    /// Takes one symbol, of at least `shortest` bits, or nothing if only valid padding is left.
    fn symbol(&mut self, shortest: u32) -> Result<Option<u8>, DecodeError> {
        self.refill();
        let all_ones = self.bits.leading_ones() >= self.count;
        if all_ones && self.count < 8 {
            return Ok(None);
        }
        let (symbol, length) = CODE.symbol_at(self.bits, shortest);
        if length <= self.count {
            self.skip(length);
            u8::try_from(symbol)
                .map(Some)
                .map_err(|_| DecodeError::HuffmanEos)
        } else if all_ones {
            Err(DecodeError::HuffmanPaddingTooLong)
        } else {
            Err(DecodeError::HuffmanPaddingNotOnes)
        }
    }
}

/// Decodes a whole string into the front of `scratch`, which only ever grows.
pub(super) fn decode<'a>(coded: &[u8], scratch: &'a mut Vec<u8>) -> Result<&'a [u8], DecodeError> {
    // A symbol has at least 5 bits, and a step writes two bytes even if it counts one.
    let room = coded.len() / 5 * 8 + 8;
    if scratch.len() < room {
        *scratch = alloc::vec![0; room];
    }
    let text = scratch.as_mut_slice();
    let mut len = 0;
    let mut reader = BitReader {
        unread: coded,
        bits: 0,
        count: 0,
    };
    loop {
        if reader.count < WINDOW {
            reader.refill();
        }
        let step = Step::at(reader.bits);
        if step.count > 0 && u32::from(step.length) <= reader.count {
            text[len..len + 2].copy_from_slice(&step.symbols);
            len += usize::from(step.count);
            reader.skip(step.length.into());
            continue;
        }
        // A long code, or the end of the string.
        let shortest = match step.count {
            0 => WINDOW + 1,
            _ => LENGTHS[usize::from(step.symbols[0])].into(),
        };
        let Some(symbol) = reader.symbol(shortest)? else {
            return Ok(&text[..len]);
        };
        text[len] = symbol;
        len += 1;
    }
}

/// The length of `text` once encoded, if that saves a byte.
pub(super) fn len_if_shorter(text: &[u8]) -> Option<usize> {
    let bits: u64 = text
        .iter()
        .map(|&byte| u64::from(LENGTHS[usize::from(byte)]))
        .sum();
    usize::try_from(bits.div_ceil(8))
        .ok()
        .filter(|&len| len < text.len())
}

/// Appends `text`, encoded and padded.
pub(super) fn encode(text: &[u8], block: &mut Vec<u8>) {
    // The low `count` bits are not yet written, and between symbols there are fewer than 32.
    let mut bits = 0_u64;
    let mut count = 0;
    for &byte in text {
        let length = u32::from(LENGTHS[usize::from(byte)]);
        bits = bits << length | u64::from(CODE.by_symbol[usize::from(byte)]);
        count += length;
        if count >= 32 {
            count -= 32;
            block.extend_from_slice(&((bits >> count) as u32).to_be_bytes());
        }
    }
    let padded = (bits << (32 - count)) as u32 | u32::MAX >> count;
    block.extend_from_slice(&padded.to_be_bytes()[..count.div_ceil(8) as usize]);
}
