//! rustls between two ends, with a certificate made for the run.

use std::sync::Arc;

use anyhow::Result;
use tokio::net::TcpStream;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig, pki_types::PrivateKeyDer};
use tokio_rustls::{TlsAcceptor, TlsConnector, TlsStream};

const HOST: &str = "localhost";

pub enum Role {
    Client(TlsConnector),
    Server(TlsAcceptor),
}

/// The client's role and the server's.
#[expect(
    deprecated,
    reason = "ring builds quickly, and has the same bulk ciphers"
)]
pub fn roles() -> Result<(Role, Role)> {
    let made = rcgen::generate_simple_self_signed([HOST.into()])?;
    let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    let mut roots = RootCertStore::empty();
    roots.add(made.cert.der().clone())?;
    let client = ClientConfig::builder().with_root_certificates(roots);
    let server = ServerConfig::builder().with_no_client_auth();
    let server = server.with_single_cert(vec![made.cert.der().clone()], key)?;
    Ok((
        Role::Client(Arc::new(client.with_no_client_auth()).into()),
        Role::Server(Arc::new(server).into()),
    ))
}

impl Role {
    pub async fn shake_hands(self, socket: TcpStream) -> Result<TlsStream<TcpStream>> {
        Ok(match self {
            Self::Client(connector) => connector.connect(HOST.try_into()?, socket).await?.into(),
            Self::Server(acceptor) => acceptor.accept(socket).await?.into(),
        })
    }
}
