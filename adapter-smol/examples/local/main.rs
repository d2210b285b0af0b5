//! Both ends of a yamux connection on one thread, over a transport that is not `Send`.
//!
//! ```sh
//! cargo run --example local
//! ```
//!
//! `transport.rs` implements `Transport` on readiness I/O, and is the file to copy.

mod transport;

use std::io;
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use sansmux::{Budget, Connection, yamux::Config};
use sansmux_smol::Clock;

use transport::LocalTcp;

fn main() -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let dialed = LocalTcp::new(TcpStream::connect(listener.local_addr()?)?)?;
    let accepted = LocalTcp::new(listener.accept()?.0)?;

    let executor = smol::LocalExecutor::new();
    let (client, driver) = Connection::client(dialed, Clock::new(), Config::default());
    executor.spawn(driver).detach();
    let config = Config::default().untrusted(&Budget::new(64 << 20))?;
    let (_server, driver) = Connection::server(accepted, Clock::new(), config);
    executor.spawn(driver).detach();

    smol::block_on(executor.run(async {
        println!("ping: {:.0?}", client.ping().await?);
        Ok(client.close(Duration::from_secs(5)).await?)
    }))
}
