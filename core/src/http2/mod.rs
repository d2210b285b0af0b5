//! HTTP/2 (RFC 9113), as two pure machines.
//!
//! A [`ClientSession`] opens a stream with a request's [`Headers`], and a [`ServerSession`] accepts
//! it. The bodies are the stream's two halves, used through [`Streams`](crate::Streams) as on any
//! wire. Server push is off.

mod allowance;
mod body_length;
mod characters;
mod client;
pub mod code;
mod config;
mod deadlines;
mod endpoint;
mod exchange;
mod frame;
mod go_away;
mod headers;
mod history;
mod hpack;
mod inbound;
mod message;
mod outbound;
#[cfg(feature = "http")]
mod parsed;
mod policy;
mod preface;
mod priority;
mod probe;
mod reader;
mod role;
mod server;
mod settings;
mod spare_lists;
mod text;
mod useless;
mod violation;
mod writer;

#[cfg(test)]
mod frame_cases;
#[cfg(test)]
mod test_data;

pub use client::ClientSession;
pub use config::Config;
#[cfg(feature = "http")]
pub(crate) use frame::PREFACE;
#[cfg(feature = "http")]
pub(crate) use headers::Packed;
pub use headers::{Field, Headers};
#[cfg(feature = "testing")]
pub(crate) use hpack::Decoder;
#[cfg(feature = "http")]
pub(crate) use parsed::{Parsed, ParsedEntries};
pub use server::ServerSession;
pub use settings::{PeerSettings, Setting};
#[cfg(feature = "http")]
pub(crate) use text::Text;
