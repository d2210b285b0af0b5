//! sansmux over rustls. A LIBRARY is `tokio-rustls` or `futures-rustls`.
//!
//! `serve` writes a new certificate to a file and answers HTTPS. `transfer` runs both ends of one connection.

mod library;
mod transfer;
mod watched;

use integrations::{BoxError, listen, site};
use library::{Identity, Library};
use sansmux::http::Server;
use sansmux::http2::Config;

const USAGE: &str = "usage: tls-peer serve LIBRARY CERTIFICATE-FILE
       tls-peer transfer yamux|http2 CLIENT-LIBRARY SERVER-LIBRARY client-closes|server-closes";

fn main() -> Result<(), BoxError> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["serve", library, file] => serve(library.parse()?, file),
        ["transfer", wire, client, server, closer] => {
            let libraries = [client.parse()?, server.parse()?];
            let client_closes = match closer {
                "client-closes" => true,
                "server-closes" => false,
                _ => return Err(USAGE.into()),
            };
            library::block_on(&libraries, transfer::run(wire, libraries, client_closes))
        }
        _ => Err(USAGE.into()),
    }
}

/// Takes one connection at a time, and prints how each ends.
fn serve(library: Library, certificate_file: &str) -> Result<(), BoxError> {
    let identity = Identity::new(b"h2")?;
    std::fs::write(certificate_file, &identity.certificate_pem)?;
    for socket in listen()?.incoming() {
        let outcome = library::block_on(&[library], async {
            let (transport, clock) = library.accept(socket?, &identity).await?;
            let (server, driver) = Server::new(transport, clock, Config::default());
            let serving = server.serve(site::router(), |handler| library.spawn(handler));
            Ok(smol::future::try_zip(serving, driver).await.map(drop)?)
        });
        println!("ended {outcome:?}");
    }
    Ok(())
}
