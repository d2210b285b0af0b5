//! Header blocks, decoded by a session and by another implementation.

#![no_main]

libfuzzer_sys::fuzz_target!(|blocks: sansmux_fuzz::hpack::Blocks| blocks.check());
