//! `tonic-server [UNIX-SOCKET]`: a tonic server on smol. No tokio runtime is started. `grpc-peer.py`
//! describes the service.

use bytes::Bytes;
use integrations::echo_server::{Echo, EchoServer};
use integrations::{serve_each, serve_on_smol};
use smol::channel::{Receiver, Sender};
use smol::net::unix::UnixListener;
use smol::stream::{self, Boxed, StreamExt};
use tonic::service::Routes;
use tonic::{Request, Response, Status, Streaming};

type Reply<T> = Result<Response<T>, Status>;
type Messages = Boxed<Result<Bytes, Status>>;

struct Echoes {
    report: Sender<&'static str>,
    events: Receiver<&'static str>,
}

/// Lives in a handler that never ends, so only a cancellation drops it.
struct Hanging(Sender<&'static str>);

impl Drop for Hanging {
    fn drop(&mut self) {
        self.0.try_send("cancelled").expect("an open channel");
    }
}

async fn answer(message: Bytes, report: Sender<&'static str>) -> Result<Bytes, Status> {
    match &message[..] {
        b"fail" => Err(Status::not_found("100% übel")),
        b"hang" => {
            report.try_send("hanging").expect("an open channel");
            let _hanging = Hanging(report);
            std::future::pending().await
        }
        _ => Ok(message),
    }
}

#[tonic::async_trait]
impl Echo for Echoes {
    type SplitStream = Messages;
    type ChatStream = Messages;

    async fn say(&self, request: Request<Bytes>) -> Reply<Bytes> {
        let (metadata, _, message) = request.into_parts();
        let mut response = Response::new(answer(message, self.report.clone()).await?);
        if let Some(token) = metadata.get("x-token") {
            response.metadata_mut().insert("x-token", token.clone());
        }
        Ok(response)
    }

    async fn join(&self, request: Request<Streaming<Bytes>>) -> Reply<Bytes> {
        let pieces: Vec<Bytes> = request.into_inner().try_collect().await?;
        Ok(Response::new(pieces.concat().into()))
    }

    async fn split(&self, request: Request<Bytes>) -> Reply<Messages> {
        let whole = request.into_inner();
        let pieces: Vec<_> = whole.chunks(1000).map(Bytes::copy_from_slice).collect();
        Ok(Response::new(stream::iter(pieces).map(Ok).boxed()))
    }

    async fn chat(&self, request: Request<Streaming<Bytes>>) -> Reply<Messages> {
        let report = self.report.clone();
        let answers = request.into_inner().then(move |message| {
            let report = report.clone();
            async move { answer(message?, report).await }
        });
        Ok(Response::new(answers.boxed()))
    }

    async fn next_event(&self, _: Request<Bytes>) -> Reply<Bytes> {
        let event = self.events.recv().await.expect("an open channel");
        Ok(Response::new(event.into()))
    }
}

fn main() -> std::io::Result<()> {
    let (report, events) = smol::channel::unbounded();
    let routes = Routes::new(EchoServer::new(Echoes { report, events })).prepare();
    let routes = sansmux::http::grpc::Server::new(routes, sansmux_smol::Clock::new());
    let Some(path) = std::env::args().nth(1) else {
        return smol::block_on(serve_on_smol(routes));
    };
    let listener = UnixListener::bind(&path)?;
    println!("listening unix:{path}");
    let accept = async || Ok(sansmux_smol::unix(listener.accept().await?.0));
    smol::block_on(serve_each(accept, routes))
}
