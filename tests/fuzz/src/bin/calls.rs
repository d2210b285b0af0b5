//! Two connected machines on either wire, given any calls in any order.

#![no_main]

libfuzzer_sys::fuzz_target!(|program: sansmux_fuzz::program::Program| program.check());
