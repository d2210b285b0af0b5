//! A yamux client and server on async-std exchange a greeting over loopback.
//!
//! In a crate of your own, this file needs:
//!
//! ```toml
//! [dependencies]
//! sansmux = { path = "../sansmux/core" }
//! sansmux-async-std = { path = "../sansmux/adapter-async-std" }
//! async-std = "1"
//! ```

use std::io;
use std::time::Duration;

use async_std::net::{TcpListener, TcpStream};
use async_std::task;
use sansmux::{Budget, Connection, yamux::Config};
use sansmux_async_std::{Clock, tcp};

fn main() -> io::Result<()> {
    task::block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let socket = TcpStream::connect(listener.local_addr()?).await?;
        let server = task::spawn(greet(listener.accept().await?.0));

        let (client, driver) = Connection::client(tcp(socket)?, Clock::new(), Config::default());
        task::spawn(driver);
        let mut stream = client.open().await?;
        stream.send("world".into()).await?;
        stream.finish()?;
        let greeting = stream.recv_to_end(1024).await?;
        assert_eq!(greeting, "hello, world");
        println!("{}", String::from_utf8_lossy(&greeting));

        client.close(Duration::from_secs(5)).await?;
        server.await
    })
}

async fn greet(socket: TcpStream) -> io::Result<()> {
    let config = Config::default().untrusted(&Budget::new(64 << 20))?;
    let (server, driver) = Connection::server(tcp(socket)?, Clock::new(), config);
    task::spawn(driver);
    while let Some(mut stream) = server.accept().await? {
        let name = stream.recv_to_end(80).await?;
        stream.send("hello, ".into()).await?;
        stream.send(name).await?;
        stream.finish()?;
    }
    Ok(server.closed().await?)
}
