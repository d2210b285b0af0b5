//! Runs [`sansmux`] on tokio.
//!
//! ```no_run
//! use sansmux::{Connection, yamux::Config};
//!
//! # async fn dial() -> std::io::Result<()> {
//! let socket = tokio::net::TcpStream::connect("127.0.0.1:4000").await?;
//! let (transport, clock) = (sansmux_tokio::tcp(socket)?, sansmux_tokio::Clock::new());
//! let (connection, driver) = Connection::client(transport, clock, Config::default());
//! tokio::spawn(driver);
//!
//! let stream = sansmux_tokio::Compat::new(connection.open().await?); // has tokio's I/O traits
//! # Ok(())
//! # }
//! ```

#![cfg_attr(docsrs, feature(doc_cfg))]
#![warn(clippy::missing_errors_doc, clippy::missing_panics_doc)]

mod clock;
mod compat;
mod splice;
mod transport;

pub use clock::Clock;
pub use compat::Compat;
pub use splice::splice;
#[cfg(unix)]
pub use transport::unix;
pub use transport::{TokioIo, tcp, transport};
