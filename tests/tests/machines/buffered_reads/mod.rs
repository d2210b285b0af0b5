//! Buffered reads on the sessions of both wires.

mod pieces;
mod properties;
