//! The yamux wire, as a pure machine.

mod backlog;
mod config;
mod frame;
mod inbound;
mod outbound;
mod reader;
mod session;

pub use config::Config;
pub use session::Session;
