//! A yamux session against scripted frames. It also stands for the engine that both wires share.

mod accounting;
mod endings;
mod engine;
mod framing;
mod misuse;
mod settings;
mod support;
