//! Buffered reads on the handles of both wires.

mod cancelling;
mod credit;
