//! Many ordered byte streams over one connection, with no I/O, clock or runtime in the protocol code.
//!
//! The crate has two layers, and the upper one uses only what the lower one offers in public.
//!
//! - **Machines**, such as [`yamux::Session`] and [`http2::ServerSession`], are plain state. [`Machine`] is their transport side
//!   and [`Streams`] their stream side. They need `alloc` and nothing else.
//! - **The driver** (feature `driver`, on by default) runs a machine over a `Transport` and a
//!   `Clock`, and gives out async handles: `Connection` and `Stream`. The crates `sansmux-tokio`,
//!   `sansmux-smol` and `sansmux-async-std` supply the transport and the clock. The feature `http`
//!   adds the module `http`, with an HTTP/2 client and server.
//!
//! # Driving a machine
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

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod batch;
#[cfg(feature = "driver")]
mod driver;
mod engine;
mod error;
pub mod http2;
mod key;
mod machine;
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
#[cfg(feature = "http")]
pub use driver::http;
#[cfg(feature = "driver")]
pub use driver::{
    Clock, Connection, Driver, FuturesIo, Negotiated, RecvHalf, SendHalf, Stream, Transport,
    WaitReset,
};
pub use error::{Cause, Error, ErrorCode, ErrorKind, Origin};
pub use key::{PingKey, StreamId, StreamKey};
pub use machine::{Action, Machine};
pub use stats::{ConnectionStats, StreamStats};
pub use streams::{Event, Streams};
pub use time::Time;
pub use urgency::Urgency;
