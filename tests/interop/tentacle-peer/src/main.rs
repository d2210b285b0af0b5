//! A tentacle service, without secio, that echoes messages or checks their echo.
//!
//! `serve --listen ADDR` or `check --connect ADDR --bytes M`, with `--protocols A,B --versions V,W`.
//! A check opens every protocol, and prints `agreed NAME VERSION` for each or fails with `refused`.

use std::{env, error::Error, net::SocketAddr, process::ExitCode, str::FromStr};

use tentacle::{
    async_trait,
    builder::{MetaBuilder, ServiceBuilder},
    bytes::Bytes,
    context::{ProtocolContextMutRef, ServiceContext},
    secio::NoopKeyProvider,
    service::{ProtocolHandle, Service, ServiceError, ServiceEvent, TargetProtocol},
    traits::{ServiceHandle, SessionProtocol},
    utils::{multiaddr_to_socketaddr, socketaddr_to_multiaddr},
};
use tokio::sync::mpsc::{self, UnboundedSender};

type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let outcome = match env::args().nth(1).as_deref() {
        Some("serve") => serve().await,
        Some("check") => check().await,
        _ => Err("usage: serve --listen ADDR | check --connect ADDR --bytes M".into()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

async fn serve() -> Result {
    let mut service = service((), |_| Echo)?;
    let address: SocketAddr = option("--listen")?;
    let bound = service.listen(socketaddr_to_multiaddr(address)).await?;
    println!(
        "listening {}",
        multiaddr_to_socketaddr(&bound).ok_or("no socket address")?
    );
    service.run().await;
    Err("the service stopped".into())
}

async fn check() -> Result {
    let length: usize = option("--bytes")?;
    let (report, mut reports) = mpsc::unbounded_channel();
    let mut service = service(Failures(report.clone()), |name| Check {
        name: name.into(),
        message: name
            .bytes()
            .chain((0u32..).flat_map(u32::to_le_bytes))
            .take(length)
            .collect(),
        report: report.clone(),
    })?;
    let address = socketaddr_to_multiaddr(option("--connect")?);
    service.dial(address, TargetProtocol::All).await?;
    tokio::spawn(async move { service.run().await });
    for _ in list("--protocols")? {
        reports.recv().await.ok_or("the service stopped")??;
    }
    Ok(())
}

fn service<H, P>(handle: H, protocol: impl Fn(&str) -> P) -> Result<Service<H, NoopKeyProvider>>
where
    H: ServiceHandle + Unpin + 'static,
    P: SessionProtocol + Clone + Unpin + 'static,
{
    let mut builder = ServiceBuilder::new().forever(true);
    for (id, name) in list("--protocols")?.into_iter().enumerate() {
        let protocol = protocol(&name);
        let meta = MetaBuilder::new()
            .id(id.into())
            .name(move |_| name.clone())
            .support_versions(list("--versions")?)
            .session_handle(move || ProtocolHandle::Callback(Box::new(protocol.clone())));
        builder = builder.insert_protocol(meta.build());
    }
    Ok(builder.build(handle))
}

#[derive(Clone)]
struct Echo;

#[async_trait]
impl SessionProtocol for Echo {
    async fn received(&mut self, context: ProtocolContextMutRef<'_>, message: Bytes) {
        context
            .send_message(message)
            .await
            .expect("the service runs");
    }
}

#[derive(Clone)]
struct Check {
    name: String,
    message: Bytes,
    report: UnboundedSender<Result>,
}

#[async_trait]
impl SessionProtocol for Check {
    async fn connected(&mut self, context: ProtocolContextMutRef<'_>, version: &str) {
        println!("agreed {} {version}", self.name);
        context
            .send_message(self.message.clone())
            .await
            .expect("the service runs");
    }

    async fn received(&mut self, _: ProtocolContextMutRef<'_>, echo: Bytes) {
        let verdict = (echo == self.message).then_some(());
        let _ = self.report.send(verdict.ok_or("the echo differs".into()));
    }
}

struct Failures(UnboundedSender<Result>);

#[async_trait]
impl ServiceHandle for Failures {
    async fn handle_error(&mut self, _: &mut ServiceContext, error: ServiceError) {
        let _ = self.0.send(Err(match error {
            // The name is known only if an answer arrived and was understood.
            ServiceError::ProtocolSelectError {
                proto_name: Some(_),
                ..
            } => "refused".into(),
            error => format!("{error:?}").into(),
        }));
    }

    async fn handle_event(&mut self, _: &mut ServiceContext, event: ServiceEvent) {
        if let ServiceEvent::SessionClose { .. } = event {
            let _ = self.0.send(Err("the connection ended".into()));
        }
    }
}

fn option<T: FromStr>(name: &str) -> Result<T> {
    let value = env::args().skip_while(|arg| arg != name).nth(1);
    let parsed = value.and_then(|value| value.parse().ok());
    parsed.ok_or_else(|| format!("{name} is missing or invalid").into())
}

fn list(name: &str) -> Result<Vec<String>> {
    Ok(option::<String>(name)?
        .split(',')
        .map(String::from)
        .collect())
}
