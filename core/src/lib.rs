//! Many ordered byte streams over one connection, by yamux or HTTP/2, with no I/O, clock or runtime in
//! the protocol code.
//!
//! The crate has two layers.
//!
//! - **Async handles** are what most programs use. One driver future runs the connection over a
//!   `Transport` and a `Clock`, which the crates `sansmux-tokio`, `sansmux-smol` and
//!   `sansmux-async-std` supply. Any other I/O loop runs the same handles through a `Port`.
//! - **Machines** are the plain state underneath, for ports to other kinds of I/O. [`Machine`] is their
//!   transport side and [`Streams`] their stream side. They need `alloc` and nothing else.
//!
//! | For | Async | Machine |
//! | --- | --- | --- |
//! | yamux | `Connection`, `Stream` | [`yamux::Session`] |
//! | HTTP/2 | `http::Client`, `http::Server` | [`http2::ClientSession`], [`http2::ServerSession`] |
//! | Protocol negotiation | `Negotiated`, `Stream::negotiate` | [`negotiate::Negotiator`], [`Streams::negotiate`] |
//!
//! For many connections, a client takes `Pool` (yamux) or `http::Pool`, and an HTTP/2 server takes `http::Acceptor`. One
//! [`Budget`] bounds the memory of them all.
//!
//! # Features
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `std` | Conversions between [`Error`] and `std::io::Error`, and `IoSlice`s from a [`Batch`] |
//! | `driver` (default) | The driver and the async handles of yamux. It implies `std` |
//! | `handles` | The async handles of yamux and their `Port`, with no driver and no need of `std` |
//! | `blocking` | The module `blocking`: the handles on threads, with the traits of `std::io`. It implies `driver` |
//! | `http` | The module `http`: async HTTP/2 with the types of the crates `http`, `http-body` and `tower-service`. It implies `driver` |
//! | `testing` | The module `testing`: a seeded executor, a fake clock and in-memory links. It implies `driver` |
//! | `tracing` | Events for connections, streams and frames, with the target `sansmux` |
//!
#![cfg_attr(feature = "driver", doc = include_str!("driver/guide.md"))]
//!
//! # Driving a machine
//!
//! [`Machine`] has the rules. Here the "transport" hands a client's bytes straight to a server.
//!
//! ```
//! use core::task::Poll;
//! use sansmux::bytes::Buf;
//! use sansmux::yamux::{Config, Session};
//! use sansmux::{Action, Machine, Streams, Time};
//!
//! let now = Time::ZERO;
//! let mut client = Session::client(Config::default());
//! let mut server = Session::server(Config::default());
//!
//! let request = client.open()?;
//! assert_eq!(client.write(request, b"hello")?, Poll::Ready(5));
//! while let Some(action) = client.poll_action(now) {
//!     match action {
//!         Action::NeedWrite(mut batch) => {
//!             let written = batch.chunk().len();
//!             server.receive(now, batch.chunk());
//!             batch.advance(written);
//!             client.write_done(now, batch);
//!         }
//!         Action::NeedFlush => client.flush_done(now),
//!         Action::NeedShutdown => client.shutdown_done(now),
//!     }
//! }
//!
//! let Poll::Ready(Some(accepted)) = server.accept()? else { panic!("no stream") };
//! assert_eq!(server.recv(accepted)?, Poll::Ready(Some("hello".into())));
//! # Ok::<(), sansmux::Error>(())
//! ```

#![no_std]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![warn(clippy::missing_errors_doc, clippy::missing_panics_doc)]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod batch;
#[cfg(feature = "blocking")]
pub mod blocking;
mod budget;
mod config_values;
#[cfg(feature = "driver")]
mod driver;
mod engine;
mod error;
#[cfg(any(feature = "driver", feature = "handles"))]
mod handles;
pub mod http2;
mod key;
mod machine;
mod misbehaviour;
mod mux;
pub mod negotiate;
mod settings;
mod stats;
mod streams;
#[cfg(feature = "testing")]
pub mod testing;
mod time;
mod trace;
mod urgency;
pub mod yamux;

pub use bytes;

pub use batch::Batch;
pub use budget::{Budget, BudgetStats};
pub use config_values::ConfigValues;
#[cfg(feature = "driver")]
pub use driver::{Clock, Driver, FuturesIo, Negotiated, Task, Transport, sleep, timeout};
pub use error::{Cause, Error, ErrorCode, ErrorKind, Origin};
#[cfg(feature = "http")]
pub use handles::http;
#[cfg(any(feature = "driver", feature = "handles"))]
pub use handles::{
    BytesSink, BytesStream, Connection, Port, RecvHalf, SendHalf, Stream, WaitReset,
};
#[cfg(feature = "driver")]
pub use handles::{Pool, PoolConfig};
pub use key::{ConnectionId, PingKey, StreamId, StreamKey};
pub use machine::{Action, Machine};
pub use misbehaviour::Misbehaviour;
pub use stats::{ConnectionStats, StreamStats};
pub use streams::{Event, Streams};
pub use time::Time;
pub use urgency::Urgency;
