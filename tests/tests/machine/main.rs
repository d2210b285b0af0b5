//! The pure machines, driven by hand.

mod engine;
mod misuse;
mod settings;
mod support;
mod yamux_wire;
