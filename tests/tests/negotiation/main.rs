//! multistream-select and tentacle's protocol select: pure and async, on a transport and on streams.

#[macro_use]
#[path = "../faults/harness.rs"]
#[allow(dead_code, reason = "shared with other targets")]
mod harness;
#[macro_use]
mod sessions;
#[path = "../machine/support.rs"]
#[allow(dead_code, reason = "shared with other targets")]
mod support;
#[path = "../faults/wire.rs"]
#[allow(dead_code, reason = "shared with other targets")]
mod wire;

mod cases;
mod ends;
mod interleavings;
mod lazy;
mod plans;
mod scripts;
mod waiting;
