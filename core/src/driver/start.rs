//! The constructors that give a handle with its driver.

use super::run::Driver;
use super::transport::{Clock, Transport};
use crate::Connection;
use crate::yamux::{Config, Session};

impl Connection {
    /// Starts the end that dialed. Nothing moves until the driver is polled.
    pub fn client<T: Transport, C: Clock>(
        transport: T,
        clock: C,
        config: Config,
    ) -> (Self, Driver<T, C>) {
        let (connection, port) = Self::with_port(Session::client(config));
        (connection, Driver::new(port, transport, clock))
    }

    /// Starts the end that listened. Nothing moves until the driver is polled.
    pub fn server<T: Transport, C: Clock>(
        transport: T,
        clock: C,
        config: Config,
    ) -> (Self, Driver<T, C>) {
        let (connection, port) = Self::with_port(Session::server(config));
        (connection, Driver::new(port, transport, clock))
    }
}

#[cfg(feature = "http")]
mod http {
    use super::{Clock, Driver, Transport};
    use crate::http::{Client, Server};
    use crate::http2::{ClientSession, Config, ServerSession};

    impl Client {
        /// Starts the connection. Nothing moves until the driver is polled.
        pub fn new<T: Transport, C: Clock>(
            transport: T,
            clock: C,
            config: Config,
        ) -> (Self, Driver<T, C>) {
            let (client, port) = Self::with_port(ClientSession::new(config));
            (client, Driver::new(port, transport, clock))
        }
    }

    impl Server {
        /// Starts the connection. Nothing moves until the driver is polled.
        pub fn new<T: Transport, C: Clock>(
            transport: T,
            clock: C,
            config: Config,
        ) -> (Self, Driver<T, C>) {
            let (server, port) = Self::with_port(ServerSession::new(config));
            (server, Driver::new(port, transport, clock))
        }
    }
}
