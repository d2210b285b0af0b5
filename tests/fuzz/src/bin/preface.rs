//! The first bytes of a connection, given to `sniff` and to an HTTP/2 server.

#![no_main]

libfuzzer_sys::fuzz_target!(|start: sansmux_fuzz::preface::Start| start.check());
