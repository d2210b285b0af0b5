//! axum on compio and io_uring. `src/lib.rs` runs the connections, and is the file to copy.
//!
//! ```sh
//! cargo run --example completion
//! ```

use std::io;
use std::time::Duration;

use axum::{Router, http::Request, routing::get};
use compio::net::{TcpListener, TcpStream};
use compio::runtime::{Runtime, spawn};
use sansmux::Budget;
use sansmux::http::{Client, Server};
use sansmux::http2::{ClientSession, Config, ServerSession};

fn main() -> io::Result<()> {
    Runtime::new()?.block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let dialed = TcpStream::connect(listener.local_addr()?).await?;
        let (accepted, _) = listener.accept().await?;
        dialed.set_nodelay(true)?;
        accepted.set_nodelay(true)?;

        let router = Router::new().route("/", get(async || "hello from axum"));
        let config = Config::default().untrusted(&Budget::new(64 << 20))?;
        let (server, port) = Server::with_port(ServerSession::new(config));
        spawn(sansmux_ports::run(port, accepted)).detach();
        spawn(async move { server.serve(router, |it| spawn(it).detach()).await }).detach();

        let (client, port) = Client::with_port(ClientSession::new(Config::default()));
        spawn(sansmux_ports::run(port, dialed)).detach();
        let request = Request::get("http://localhost/")
            .body(())
            .map_err(io::Error::other)?;
        let mut body = client.request_without_body(request).await?.into_body();
        let text = body.recv_to_end(1024).await?;
        assert_eq!(text, "hello from axum");
        println!("received: {text:?}");
        Ok(client.close(Duration::from_secs(5)).await?)
    })
}
