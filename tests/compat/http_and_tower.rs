//! The async HTTP/2 client and server, by hand and as tower services.

#![allow(warnings)]

use std::convert::Infallible;
use std::future::{Ready, poll_fn, ready};
use std::task::{Context, Poll};
use std::time::Duration;

use http::{HeaderMap, Request, Response};
use http_body_util::{BodyExt, Full};
use sansmux::bytes::Bytes;
use sansmux::http::{
    Client, ClientService, Handler, PendingResponse, Protocol, Responder, ResponseFuture, Server,
    Upload,
};
use sansmux::http2::{Config, PeerSettings, Setting, code};
use sansmux::testing::{End, Faults, Sim, SimClock};
use sansmux::{ConnectionStats, Driver, Error, ErrorKind, RecvHalf, SendHalf, Stream, WaitReset};
use tower_service::Service;

type Outcome = Result<(), Box<dyn std::error::Error>>;

const URL: &str = "https://example.com/";
const SECOND: Duration = Duration::from_secs(1);

fn main() -> Outcome {
    run(bodies_and_trailers)?;
    run(short_answers)?;
    run(tunnel)?;
    run(services)?;
    run(settings_and_abort)
}

fn run(scenario: impl AsyncFnOnce(Sim, Client, Server) -> Outcome + 'static) -> Outcome {
    let sim = Sim::new(0);
    let (near, far) = sim.link(Faults::default());
    let (client, driver): (Client, Driver<End, SimClock>) =
        Client::new(near, sim.clock(), Config::default());
    sim.spawn(driver);
    let (server, driver): (Server, Driver<End, SimClock>) =
        Server::new(far, sim.clock(), Config::default().extended_connect(true));
    sim.spawn(driver);
    sim.clone()
        .run(async move { scenario(sim, client, server).await })?
}

async fn accept(server: &Server) -> Result<(Request<RecvHalf>, Responder), Error> {
    Ok(server.accept().await?.expect("a request"))
}

fn checksum() -> HeaderMap {
    let mut trailers = HeaderMap::new();
    trailers.insert("checksum", 1.into());
    trailers
}

async fn bodies_and_trailers(_: Sim, client: Client, server: Server) -> Outcome {
    let (mut upload, mut pending): (SendHalf, PendingResponse) =
        client.open(Request::post(URL).body(())?).await?;
    upload.send(Bytes::from("ping")).await?;
    let () = upload.finish_with_trailers(checksum())?;

    let (mut request, mut responder) = accept(&server).await?;
    assert_eq!(request.uri(), URL);
    assert_eq!(request.body_mut().recv_to_end(80).await?, "ping");
    let trailers: Option<HeaderMap> = request.body().trailers()?;
    assert_eq!(trailers, Some(checksum()));
    let () = responder.respond_informational(Response::builder().status(103).body(())?)?;
    let hint: Option<Response<()>> = pending.informational().await?;
    assert_eq!(hint.expect("a 1xx response").status(), 103);

    let mut download: SendHalf = responder.respond(Response::new(()))?;
    download.send(Bytes::from("pong")).await?;
    download.finish_with_trailers(checksum())?;
    let response: Response<RecvHalf> = pending.await?;
    let body = response.into_body().collect().await?;
    assert_eq!(body.trailers(), Some(&checksum()));
    assert_eq!(body.to_bytes(), "pong");

    drop((upload, request, download));
    let () = client.close(SECOND).await?;
    let () = server.closed().await?;
    Ok(())
}

async fn short_answers(sim: Sim, client: Client, server: Server) -> Outcome {
    let get = || Request::get(URL).body(()).unwrap();
    let clone = client.clone();
    let asking = sim.spawn(async move { clone.request_without_body(get()).await });
    let (_request, responder) = accept(&server).await?;
    let () = responder.respond_without_body(Response::builder().status(404).body(())?)?;
    let response: Response<RecvHalf> = asking.await?;
    assert_eq!(response.status(), 404);

    let (_upload, pending): (SendHalf, PendingResponse) = client.try_open(get())?;
    let (_request, responder) = accept(&server).await?;
    responder.reset_with(code::REFUSED_STREAM);
    assert!(pending.await.unwrap_err().is_retry_safe());

    let (upload, _pending) = client.open(get()).await?;
    let (_request, responder) = accept(&server).await?;
    let given_up: WaitReset = responder.wait_reset();
    upload.reset_with(code::CANCEL);
    assert_eq!(given_up.await.expect("a reset").code(), Some(code::CANCEL));
    Ok(())
}

async fn tunnel(_: Sim, client: Client, server: Server) -> Outcome {
    let connect = Request::connect(URL)
        .extension(Protocol::new("websocket"))
        .body(())?;
    let (send, pending) = client.open(connect).await?;
    let (request, responder) = accept(&server).await?;
    let protocol: Option<&str> = request.extensions().get().map(Protocol::as_str);
    assert_eq!(protocol, Some("websocket"));

    let mut far = Stream::from_halves(responder.respond(Response::new(()))?, request.into_body());
    let mut near = Stream::from_halves(send, pending.await?.into_body());
    near.send(Bytes::from("through")).await?;
    near.finish()?;
    assert_eq!(far.recv_to_end(80).await?, "through");

    // A tunnel has no trailers, so these go on an ordinary request.
    let (send, pending) = client.open(Request::post(URL).body(())?).await?;
    let (request, responder) = accept(&server).await?;
    let mut far = Stream::from_halves(responder.respond(Response::new(()))?, request.into_body());
    let mut near = Stream::from_halves(send, pending.await?.into_body());
    let () = near.finish_with_trailers(checksum())?;
    assert_eq!(far.recv().await?, None);
    let trailers: Option<HeaderMap> = far.trailers()?;
    assert_eq!(trailers, Some(checksum()));
    Ok(())
}

struct Echo;

type Echoed = Ready<Result<Response<RecvHalf>, Infallible>>;

impl Service<Request<RecvHalf>> for Echo {
    type Response = Response<RecvHalf>;
    type Error = Infallible;
    type Future = Echoed;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<RecvHalf>) -> Echoed {
        ready(Ok(Response::new(request.into_body())))
    }
}

async fn services(sim: Sim, client: Client, server: Server) -> Outcome {
    let (clone, spawner) = (server.clone(), sim.clone());
    let spawn =
        move |handler: Handler<Echoed, RecvHalf>| drop(spawner.spawn::<Result<(), Error>>(handler));
    let serving = sim.spawn(async move { clone.serve(Echo, spawn).await });

    let spawn = |upload: Upload<Full<Bytes>>| drop(sim.spawn::<Result<(), Error>>(upload));
    let mut service: ClientService<_> = client.clone().into_service(spawn);
    poll_fn(|cx| service.poll_ready(cx)).await?;
    let call: ResponseFuture = service.call(Request::post(URL).body(Full::from("echo"))?);
    let response: Result<Response<RecvHalf>, Error> = call.await;
    assert_eq!(response?.into_body().collect().await?.to_bytes(), "echo");

    let () = server.close(SECOND).await?;
    let served: Result<(), Error> = serving.await;
    let () = client.closed().await?;
    Ok(served?)
}

async fn settings_and_abort(sim: Sim, client: Client, server: Server) -> Outcome {
    let () = client.change_setting(Setting::MaxFrameSize(20_000))?;
    let () = server.change_setting(Setting::MaxHeaderListSize(9_000))?;
    Server::set_max_peer_streams(&server, 5_u32);
    sim.settle().await;
    let of_client: PeerSettings = server.peer_settings().await?;
    assert_eq!(of_client.max_frame_size, 20_000);
    let of_server: PeerSettings = client.peer_settings().await?;
    assert_eq!(of_server.max_concurrent_streams, Some(5));

    let round_trips: [Duration; 2] = [client.ping().await?, server.ping().await?];
    let stats: [ConnectionStats; 2] = [client.stats(), server.stats()];
    assert_eq!(
        stats.map(|stats| stats.round_trip_time),
        round_trips.map(Some)
    );
    let rejection: Option<Error> = server.last_rejection();
    assert!(rejection.is_none());

    Client::set_max_own_streams(&client, 1_u32);
    let _running = client.try_open(Request::post(URL).body(())?)?;
    let error = client.try_open(Request::post(URL).body(())?).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::LimitExceeded);

    Client::abort(&client);
    Server::abort(&server);
    assert_eq!(
        client.closed().await.unwrap_err().kind(),
        ErrorKind::Aborted
    );
    assert_eq!(
        server.closed().await.unwrap_err().kind(),
        ErrorKind::Aborted
    );
    Ok(())
}
