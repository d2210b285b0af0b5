//! A yamux client sends a message to a server, both on compio.
//!
//! ```sh
//! cargo run --example completion
//! ```
//!
//! `src/lib.rs` drives any machine, and is the file to copy.

use std::io;
use std::time::Duration;

use compio::net::{TcpListener, TcpStream};
use sansmux::yamux::{Config, Session};
use sansmux::{Budget, Error, Streams};
use sansmux_completion::Port;

const MESSAGE: &str = "hello over compio";

fn main() -> io::Result<()> {
    compio::runtime::Runtime::new()?.block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let dialed = TcpStream::connect(listener.local_addr()?).await?;
        let (accepted, _) = listener.accept().await?;
        dialed.set_nodelay(true)?;
        accepted.set_nodelay(true)?;

        let client = Port::new(Session::client(Config::default()));
        let config = Config::default().untrusted(&Budget::new(64 << 20))?;
        let server = Port::new(Session::server(config));
        futures::try_join!(
            client.run(dialed),
            server.run(accepted),
            send(&client),
            receive(&server),
        )?;
        Ok(())
    })
}

async fn send(port: &Port<Session>) -> Result<(), Error> {
    let key = port.call(Session::open)?;
    let mut message = MESSAGE.into();
    port.wait(|session| session.send(key, &mut message)).await?;
    port.call(|session| session.finish(key))?;
    // The server finishes once it has read the message.
    port.wait(|session| session.recv_to_end(key, 1024)).await?;
    port.call(|session| {
        session.release_send(key);
        session.release_recv(key);
        session.close(Duration::from_secs(5));
    });
    Ok(())
}

async fn receive(port: &Port<Session>) -> Result<(), Error> {
    let key = port.wait(Session::accept).await?.expect("a stream");
    let message = port.wait(|session| session.recv_to_end(key, 1024)).await?;
    assert_eq!(message, MESSAGE);
    println!("received: {MESSAGE}");
    port.call(|session| {
        session.finish(key)?;
        session.release_send(key);
        session.release_recv(key);
        Ok(())
    })
}
