//! A yamux client and an echo server on blocking sockets, with threads and no async.
//!
//! ```sh
//! cargo run --example blocking
//! ```

use std::io::{self, BufRead, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use sansmux::blocking::Blocking;
use sansmux::yamux::Config;
use sansmux::{Budget, Connection, Stream};

const TIMEOUT: Duration = Duration::from_secs(5);

fn main() -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let mut client = Blocking::client(
        TcpStream::connect(listener.local_addr()?)?,
        Config::default(),
    )?;
    client.set_timeout(Some(TIMEOUT));

    let config = Config::default().untrusted(&Budget::new(64 << 20))?;
    let server = Blocking::server(listener.accept()?.0, config)?;
    thread::spawn(move || serve(&server));

    let mut stream = client.open()?;
    writeln!(stream, "hello\nover blocking sockets")?;
    stream.finish()?;
    let lines = stream.lines().collect::<io::Result<Vec<_>>>()?;
    assert_eq!(lines, ["hello", "over blocking sockets"]);
    println!("echoed: {lines:?}");
    Ok(client.close(TIMEOUT)?)
}

fn serve(connection: &Blocking<Connection>) -> io::Result<()> {
    while let Some(stream) = connection.accept()? {
        // The client learns of a failure from the reset.
        thread::spawn(|| echo(stream));
    }
    Ok(())
}

fn echo(stream: Blocking<Stream>) -> io::Result<()> {
    let (mut send, mut recv) = stream.into_split();
    io::copy(&mut recv, &mut send)?;
    Ok(send.finish()?)
}
