//! The pure machines, driven by hand.

mod accounting;
mod endings;
mod engine;
mod http2_engine;
mod misuse;
mod settings;
mod support;
mod yamux_wire;
