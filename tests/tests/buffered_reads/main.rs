//! Buffered reads against a plain model, pure and async, on both wires.

mod credit;
mod model;
mod pieces;
mod properties;
mod read;
