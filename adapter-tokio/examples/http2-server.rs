//! Answers every HTTP/2 request with a greeting. An argument replaces the address.
//!
//! ```sh
//! cargo run -p sansmux-tokio --example http2-server
//! curl --http2-prior-knowledge http://127.0.0.1:8080/
//! ```

use std::error::Error;
use std::time::Duration;

use http::{Method, Request, Response};
use sansmux::http::{Responder, Server};
use sansmux::{Budget, RecvHalf, http2::Config};
use sansmux_tokio::Clock;
use tokio::net::{TcpListener, TcpStream};

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

#[tokio::main]
async fn main() -> Outcome {
    let address = std::env::args().nth(1);
    let listener = TcpListener::bind(address.as_deref().unwrap_or("127.0.0.1:8080")).await?;
    println!("listening {}", listener.local_addr()?);
    // Clones of the config share the budget.
    let config = Config::default().untrusted(&Budget::new(256 << 20))?;
    loop {
        match listener.accept().await {
            Ok((socket, _)) => drop(tokio::spawn(report(
                "connection",
                serve(socket, config.clone()),
            ))),
            // Clients can cause this, by an early reset or by using up the open files.
            Err(error) => {
                eprintln!("cannot accept a connection: {error}");
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

async fn serve(socket: TcpStream, config: Config) -> Outcome {
    let (server, driver) = Server::new(sansmux_tokio::tcp(socket)?, Clock::new(), config);
    tokio::spawn(driver);
    while let Some((request, responder)) = server.accept().await? {
        tokio::spawn(report("request", answer(request, responder)));
    }
    Ok(())
}

async fn answer(request: Request<RecvHalf>, responder: Responder) -> Outcome {
    let (head, mut upload) = request.into_parts();
    // Some clients take an answer in the middle of their upload for a failure.
    while upload.recv().await?.is_some() {}

    let response = Response::builder()
        .header("content-type", "text/plain")
        .body(())?;
    if head.method == Method::HEAD {
        return Ok(responder.respond_without_body(response)?);
    }
    let mut body = responder.respond(response)?;
    body.send("hello, world\n".into()).await?;
    Ok(body.finish()?)
}

async fn report(what: &str, task: impl Future<Output = Outcome>) {
    if let Err(error) = task.await {
        eprintln!("a {what} failed: {error}");
    }
}
