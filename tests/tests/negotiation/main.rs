//! multistream-select and tentacle's protocol select: pure and async, on a transport and on streams.

mod cases;
mod ends;
mod interleavings;
mod lazy;
mod plans;
mod scripts;
mod waiting;
