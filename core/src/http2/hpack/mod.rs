//! HPACK, the header compression of HTTP/2 (RFC 7541).
//!
//! Each direction of a connection has one table, so blocks must be decoded in the order in which
//! they were encoded, and none may be skipped.

mod decoder;
mod dynamic_table;
mod encoder;
mod error;
mod huffman;
mod primitives;
mod static_table;

#[cfg(test)]
mod tests;

pub(crate) use decoder::Decoder;
pub(crate) use encoder::Encoder;
use error::DecodeError;
