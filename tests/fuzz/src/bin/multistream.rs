//! multistream-select in each part, given any messages.

#![no_main]

use sansmux_fuzz::negotiation::{Multistream, Talk};

libfuzzer_sys::fuzz_target!(|talk: Talk<Multistream>| talk.check());
