//! The two async wrappers of rustls, each with its own runtime's sockets and adapter.

use std::net::TcpStream;
use std::str::FromStr;
use std::sync::Arc;

use integrations::BoxError;
use rustls::pki_types::PrivateKeyDer;
use rustls::{ClientConfig, CommonState, RootCertStore, ServerConfig};
use sansmux::{Clock, Transport};

const HOST: &str = "127.0.0.1";

pub type End = (Box<dyn Transport>, Box<dyn Clock>);

/// A new self-signed certificate, a server that has it, and a client that trusts it.
pub struct Identity {
    pub certificate_pem: String,
    protocol: &'static [u8],
    server: Arc<ServerConfig>,
    client: Arc<ClientConfig>,
}

impl Identity {
    pub fn new(protocol: &'static [u8]) -> Result<Self, BoxError> {
        let made = rcgen::generate_simple_self_signed([HOST.to_owned()])?;
        let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
        #[expect(
            deprecated,
            reason = "ring builds quickly, and tests need no post-quantum keys"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut server = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![made.cert.der().clone()], key)?;
        server.alpn_protocols = vec![protocol.into()];
        let mut roots = RootCertStore::empty();
        roots.add(made.cert.der().clone())?;
        let mut client = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        client.alpn_protocols = vec![protocol.into()];
        Ok(Self {
            certificate_pem: made.cert.pem(),
            protocol,
            server: server.into(),
            client: client.into(),
        })
    }

    /// rustls lets a peer through that offers no protocol at all.
    fn check_protocol(&self, session: &CommonState) -> Result<(), BoxError> {
        if session.alpn_protocol() == Some(self.protocol) {
            Ok(())
        } else {
            Err("no protocol was agreed".into())
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Library {
    Tokio,
    Futures,
}

impl FromStr for Library {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "tokio-rustls" => Ok(Self::Tokio),
            "futures-rustls" => Ok(Self::Futures),
            _ => Err(format!("there is no library {name}")),
        }
    }
}

impl Library {
    pub async fn accept(self, socket: TcpStream, identity: &Identity) -> Result<End, BoxError> {
        let config = identity.server.clone();
        socket.set_nodelay(true)?;
        match self {
            Self::Tokio => {
                let acceptor = tokio_rustls::TlsAcceptor::from(config);
                let stream = acceptor.accept(tokio_socket(socket)?).await?;
                on_tokio(stream.into(), identity)
            }
            Self::Futures => {
                let acceptor = futures_rustls::TlsAcceptor::from(config);
                on_smol(acceptor.accept(socket.try_into()?).await?.into(), identity)
            }
        }
    }

    pub async fn connect(self, socket: TcpStream, identity: &Identity) -> Result<End, BoxError> {
        let (config, host) = (identity.client.clone(), HOST.try_into()?);
        socket.set_nodelay(true)?;
        match self {
            Self::Tokio => {
                let connector = tokio_rustls::TlsConnector::from(config);
                let stream = connector.connect(host, tokio_socket(socket)?).await?;
                on_tokio(stream.into(), identity)
            }
            Self::Futures => {
                let connector = futures_rustls::TlsConnector::from(config);
                let stream = connector.connect(host, socket.try_into()?).await?;
                on_smol(stream.into(), identity)
            }
        }
    }

    pub fn spawn(self, task: impl Future<Output: Send> + Send + 'static) {
        match self {
            Self::Tokio => drop(tokio::spawn(task)),
            Self::Futures => smol::spawn(task).detach(),
        }
    }
}

/// Starts tokio only if one of the libraries needs it. smol's sockets work under any executor.
pub fn block_on(
    libraries: &[Library],
    work: impl Future<Output = Result<(), BoxError>>,
) -> Result<(), BoxError> {
    if libraries.contains(&Library::Tokio) {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        builder.enable_all().build()?.block_on(work)
    } else {
        smol::block_on(work)
    }
}

fn tokio_socket(socket: TcpStream) -> std::io::Result<tokio::net::TcpStream> {
    socket.set_nonblocking(true)?;
    socket.try_into()
}

fn on_tokio(
    stream: tokio_rustls::TlsStream<tokio::net::TcpStream>,
    identity: &Identity,
) -> Result<End, BoxError> {
    identity.check_protocol(stream.get_ref().1)?;
    let transport = sansmux_tokio::transport(stream);
    Ok((Box::new(transport), Box::new(sansmux_tokio::Clock::new())))
}

fn on_smol(
    stream: futures_rustls::TlsStream<smol::net::TcpStream>,
    identity: &Identity,
) -> Result<End, BoxError> {
    identity.check_protocol(stream.get_ref().1)?;
    let transport = sansmux_smol::transport(stream);
    Ok((Box::new(transport), Box::new(sansmux_smol::Clock::new())))
}
