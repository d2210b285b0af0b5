//! A yamux client and an echo server on blocking sockets, with threads and no async.
//!
//! ```sh
//! cargo run --example blocking
//! ```
//!
//! `port.rs` drives any machine, and is the file to copy. `echo.rs` serves many streams from one thread.

mod echo;
mod port;

use std::io;
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use sansmux::bytes::Bytes;
use sansmux::yamux::{Config, Session};
use sansmux::{Budget, Streams};

use echo::Echo;
use port::Port;

const MESSAGE: &str = "hello over blocking sockets";

fn main() -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let dialed = TcpStream::connect(listener.local_addr()?)?;
    let (accepted, _) = listener.accept()?;
    dialed.set_nodelay(true)?;
    accepted.set_nodelay(true)?;

    let client = Port::new(Session::client(Config::default()));
    let config = Config::default().untrusted(&Budget::new(64 << 20))?;
    let server = Port::new(Session::server(config));
    let mut echo = Echo::new(None);
    thread::scope(|scope| {
        scope.spawn(|| server.run(accepted));
        scope.spawn(|| server.wait(|session| echo.poll(session)));
        let running = scope.spawn(|| client.run(dialed));

        let reply = request(&client);
        client.call(|session| session.close(Duration::from_secs(5)));
        running.join().expect("the port does not panic")?;
        assert_eq!(reply?, MESSAGE);
        println!("echoed: {MESSAGE}");
        Ok(())
    })
}

/// Sends the message on a new stream, and returns the reply.
fn request(port: &Port<Session>) -> Result<Bytes, sansmux::Error> {
    let key = port.call(Session::open)?;
    let mut message = MESSAGE.into();
    port.wait(|session| session.send(key, &mut message))?;
    port.call(|session| session.finish(key))?;
    let reply = port.wait(|session| session.recv_to_end(key, 1024));
    port.call(|session| {
        session.release_send(key);
        session.release_recv(key);
    });
    reply
}
