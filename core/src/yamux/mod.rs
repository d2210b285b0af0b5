//! The yamux wire, as a pure machine.

mod backlog;
mod config;
mod frame;
mod inbound;
mod lingering;
mod orphans;
mod outbound;
mod policy;
mod reader;
mod session;
mod writer;

pub use config::Config;
pub use session::Session;
