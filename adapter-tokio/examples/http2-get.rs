//! Fetches an `http://` URL over HTTP/2 by prior knowledge, and prints the body.
//!
//! ```sh
//! cargo run -p sansmux-tokio --example http2-get -- http://127.0.0.1:8080/
//! ```

use std::error::Error;
use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use http::{Request, Uri};
use sansmux::{http::Client, http2::Config};
use sansmux_tokio::Clock;
use tokio::net::TcpStream;

#[tokio::main]
async fn main() -> ExitCode {
    match get().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("http2-get: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn get() -> Result<(), Box<dyn Error>> {
    let text = std::env::args().nth(1).ok_or("usage: http2-get URL")?;
    let url: Uri = text
        .parse()
        .map_err(|error| format!("{text:?} is not a URL: {error}"))?;
    let address = address_of(&url)?;
    let socket = TcpStream::connect(&address).await;
    let socket = socket.map_err(|error| format!("cannot connect to {address}: {error}"))?;

    let (client, driver) =
        Client::new(sansmux_tokio::tcp(socket)?, Clock::new(), Config::default());
    tokio::spawn(driver);

    let request = Request::get(url).body(())?;
    let (head, mut body) = client.request_without_body(request).await?.into_parts();
    while let Some(piece) = body.recv().await? {
        std::io::stdout().write_all(&piece)?;
    }
    client.close(Duration::from_secs(1)).await?;

    if !head.status.is_success() {
        return Err(format!("the server answered {}", head.status).into());
    }
    Ok(())
}

/// The `HOST:PORT` to connect to.
fn address_of(url: &Uri) -> Result<String, &'static str> {
    match (url.scheme_str(), url.authority()) {
        (Some("http"), Some(authority)) if authority.as_str().contains('@') => {
            Err("HTTP/2 allows no user name in a URL")
        }
        (Some("http"), Some(authority)) if authority == authority.host() => {
            Ok(format!("{authority}:80"))
        }
        // A port is left as written, so that a bad one fails instead of becoming 80.
        (Some("http"), Some(authority)) => Ok(authority.to_string()),
        (Some("https"), _) => Err("https needs TLS, which this example does not have"),
        _ => Err("the URL must start with http://"),
    }
}
