//! Buffered reads against a plain model, pure and async, on both wires.

#[macro_use]
#[path = "../faults/harness.rs"]
#[allow(dead_code, reason = "shared with other targets")]
mod harness;
#[macro_use]
#[path = "../negotiation/sessions.rs"]
mod sessions;
#[path = "../machine/support.rs"]
#[allow(dead_code, reason = "shared with other targets")]
mod support;
#[path = "../faults/wire.rs"]
#[allow(dead_code, reason = "shared with other targets")]
mod wire;

mod credit;
mod model;
mod pieces;
mod properties;
mod read;
