//! An async HTTP/2 client and server, with the types of the `http` crate.
//!
//! Bodies are the same [`SendHalf`](crate::SendHalf) and [`RecvHalf`](crate::RecvHalf) as on yamux.
//! A `RecvHalf` is also an `http_body::Body`, with trailers. [`Server::serve`] and
//! [`Client::into_service`] connect both ends to `tower_service::Service`. Those are for one connection. For a whole
//! client or server, start from [`Pool`] or [`Acceptor`].
//!
//! Add the crate `http` 1 to your dependencies. [`Client::new`] and [`Server::new`] take an
//! [`http2::Config`](crate::http2::Config), and give a [`Driver`](crate::Driver) to spawn.
//!
//! ```
//! use http::{Request, Response};
//! use sansmux::bytes::Bytes;
//! use sansmux::http::{Client, Responder};
//! use sansmux::{Error, RecvHalf};
//!
#![doc = include_str!("example.rs")]
//! ```

mod acceptor;
mod body;
mod client;
mod date;
pub mod grpc;
mod handler;
mod incoming;
mod informational;
mod outgoing;
mod pool;
mod protocol;
mod replay;
mod serve;
mod server;
mod service;
mod sessions;
mod sniff;
mod task;
mod tunnel;

pub use acceptor::{Acceptor, AcceptorStats, CutOff, Incoming};
pub use client::{Client, PendingResponse};
pub use handler::Handler;
pub use informational::Informational;
pub use pool::Pool;
pub use protocol::Protocol;
pub use server::{Responder, Server};
pub use service::{ClientService, ResponseFuture, Upload};
pub use sniff::{Sniffed, sniff};
pub use tunnel::Tunnel;

/// Defines the methods that `Client` and `Server` share. Each has a field `handle:
/// Handle<$session>`.
macro_rules! http_methods {
    ($session:ident) => {
        /// The peer's latest settings, once its first have come.
        ///
        /// # Errors
        /// If the connection ends before that.
        ///
        /// # Cancel safety
        /// Cancelling changes nothing.
        pub async fn peer_settings(&self) -> Result<$crate::http2::PeerSettings, $crate::Error> {
            let topic = $crate::handles::wakers::Topic::Settings;
            let shared = &self.handle.shared;
            shared
                .wait(topic, |state| state.machine.peer_settings())
                .await
        }

        /// Tells the peer of a new value.
        ///
        /// # Errors
        /// [`InvalidSetting`](crate::ErrorKind::InvalidSetting) if it is outside its range.
        pub fn change_setting(&self, setting: $crate::http2::Setting) -> Result<(), $crate::Error> {
            let shared = &self.handle.shared;
            shared.with_machine(|session| session.change_setting(setting))
        }

        $crate::handles::handle::connection_methods!($session);
    };
}

use http_methods;
