//! Seeded traffic from our encoder to our decoder.

use alloc::format;

use super::super::{huffman, static_table};
use super::*;

/// A linear congruential generator.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }

    /// Mostly from a small stock, so that the tables are hit.
    fn text(&mut self) -> Vec<u8> {
        match self.below(40) {
            0 => vec![b'e'; self.below(5000)],
            1..5 => (0..self.below(40)).map(|_| self.below(256) as u8).collect(),
            5..10 => Vec::new(),
            _ => format!("x-{}", self.below(12)).into(),
        }
    }

    fn fields(&mut self) -> Vec<Field> {
        let field = |random: &mut Self| {
            let name = static_table::get(random.below(200)).map(|(name, _)| name.to_vec());
            let name = name.unwrap_or_else(|| random.text());
            let is_secret = name == b"cookie" || name.ends_with(b"authorization");
            (name, random.text(), is_secret || random.below(10) == 0)
        };
        (0..self.below(12)).map(|_| field(self)).collect()
    }
}

#[test]
fn fields_survive_changes_of_the_table_size() {
    for seed in 0..20 {
        let mut random = Random(seed);
        let mut encoder = Encoder::new();
        let mut decoder = Decoder::new();
        for _ in 0..300 {
            while random.below(30) == 0 {
                let limit = [0, 33, 100, 1000, 4096, u32::MAX][random.below(6)];
                encoder.set_limit(limit);
                decoder.set_limit(limit);
            }
            if random.below(20) == 0 {
                decoder.release_spare_memory();
            }
            let fields = random.fields();
            let block = encode(&mut encoder, &fields);
            assert_eq!(decode(&mut decoder, &block), Ok(fields), "seed {seed}");
        }
    }
}

#[test]
fn a_cut_block_gives_its_first_fields_or_is_truncated() {
    for seed in 0..30 {
        let fields = Random(seed).fields();
        let block = encode(&mut Encoder::new(), &fields);
        for len in 0..block.len() {
            match decode(&mut Decoder::new(), &block[..len]) {
                Ok(first) => assert_eq!(first, fields[..first.len()], "seed {seed}"),
                Err(error) => assert_eq!(error, DecodeError::Truncated, "seed {seed}"),
            }
        }
    }
}

#[test]
fn a_damaged_block_never_overfills_the_table() {
    for seed in 0..2000 {
        let mut random = Random(seed);
        let mut block = encode(&mut Encoder::new(), &random.fields());
        block.insert(random.below(block.len() + 1), random.below(256) as u8);
        let mut decoder = decoder_with_table_size(100);
        decoder.set_limit(100);
        let outcome = decode(&mut decoder, &block);
        let entries = table(&mut decoder);
        let size: usize = entries
            .iter()
            .map(|(name, value, _)| name.len() + value.len() + 32)
            .sum();
        assert!(size <= 100, "seed {seed}: {outcome:?}");
    }
}

#[test]
fn every_pair_of_bytes_survives_huffman_coding() {
    let mut scratch = Vec::new();
    for pair in (0..=u16::MAX).map(u16::to_be_bytes) {
        let mut coded = Vec::new();
        huffman::encode(&pair, &mut coded);
        assert_eq!(huffman::decode(&coded, &mut scratch), Ok(&pair[..]));
    }
}
