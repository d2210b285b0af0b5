//! Tests that call a pure machine step by step, against scripted bytes or a second machine. Nothing
//! here is async.

mod buffered_reads;
mod http2;
mod negotiation;
mod yamux;
