//! Tentacle's protocol select in each part, given any messages.

#![no_main]

use sansmux_fuzz::negotiation::{Talk, Tentacle};

libfuzzer_sys::fuzz_target!(|talk: Talk<Tentacle>| talk.check());
