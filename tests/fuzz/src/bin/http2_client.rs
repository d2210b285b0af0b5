//! An HTTP/2 client, given any frames.

#![no_main]

use sansmux::http2::ClientSession;
use sansmux_fuzz::frames::Http2Frame;
use sansmux_fuzz::script::Script;

libfuzzer_sys::fuzz_target!(|script: Script<Http2Frame>| script.check::<ClientSession>());
