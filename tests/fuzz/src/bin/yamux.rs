//! A yamux session in either role, given any frames.

#![no_main]

use sansmux::yamux::Session;
use sansmux_fuzz::frames::YamuxFrame;
use sansmux_fuzz::script::Script;

libfuzzer_sys::fuzz_target!(|script: Script<YamuxFrame>| script.check::<Session>());
