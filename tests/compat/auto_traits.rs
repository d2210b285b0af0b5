//! The traits that public types and futures have. It passes by compiling.

#![allow(warnings)]

use std::cell::Cell;
use std::convert::Infallible;
use std::error::Error as StdError;
use std::fmt::{Debug, Display};
use std::future::Ready;
use std::hash::Hash;
use std::io;
use std::marker::PhantomPinned;
use std::ops::{Add, DerefMut};
use std::time::Duration;

use futures::{AsyncBufRead, AsyncRead, AsyncWrite};
use http::{Request, Response};
use http_body::Body;
use http_body_util::Full;
use http_body_util::combinators::UnsyncBoxBody;
use sansmux::bytes::{Buf, Bytes};
use sansmux::http::{
    Client, ClientService, Handler, PendingResponse, Protocol, Responder, ResponseFuture, Server,
    Upload,
};
use sansmux::http2::{ClientSession, Field, Headers, PeerSettings, ServerSession, Setting};
use sansmux::negotiate::{Agreement, Negotiator, Plan, Step};
use sansmux::testing::conformance::{Io, Nonconformance, check_clock};
use sansmux::testing::{End, Faults, Pair, Pattern, Pipe, Sim, SimClock, Stuck, Task};
use sansmux::yamux::Session;
use sansmux::{
    Action, Batch, Cause, Clock, Connection, ConnectionStats, Driver, Error, ErrorCode, ErrorKind,
    Event, FuturesIo, Machine, Negotiated, Origin, PingKey, RecvHalf, SendHalf, Stream, StreamId,
    StreamKey, StreamStats, Streams, Time, Transport, Urgency, WaitReset, http2, yamux,
};
use sansmux_tokio::{Compat, TokioIo};
use tower_service::Service;

// The functions below are checked and never called.
fn main() {}

/// Compiles if each of the types has the bounds.
macro_rules! have {
    ([$($bounds:tt)+] $($type:ty),+ $(,)?) => {
        const _: () = {
            const fn has<T: $($bounds)+>() {}
            $(has::<$type>();)+
        };
    };
}

type Tcp = TokioIo<tokio::net::TcpStream>;
type Wrapped = FuturesIo<smol::net::TcpStream>;
type Answer = Ready<Result<Response<Full<Bytes>>, Infallible>>;
type BoxError = Box<dyn StdError + Send + Sync>;
type BoxedBody = UnsyncBoxBody<Bytes, BoxError>;
type Requests = ClientService<fn(Upload<Full<Bytes>>)>;

have! { [Send + Sync + Unpin + Debug + 'static]
    Session, ClientSession, ServerSession, Negotiator, Action, Batch, Event,
    yamux::Config, http2::Config, Plan, Agreement, Step,
    Headers, Field<'static>, PeerSettings, Setting,
    Error, Cause, ErrorCode, ErrorKind, Origin,
    PingKey, StreamId, StreamKey, ConnectionStats, StreamStats, Time, Urgency,
    Connection, Stream, SendHalf, RecvHalf, WaitReset,
    Client, Server, Responder, PendingResponse, Protocol,
    Requests, ResponseFuture, Upload<Full<Bytes>>, Handler<Answer, Full<Bytes>>,
    Faults, Pattern, Stuck, Io, Nonconformance,
    sansmux_tokio::Clock, sansmux_smol::Clock, sansmux_async_std::Clock,
    Tcp, Wrapped, FuturesIo<async_std::net::TcpStream>,
    Compat<Stream>, Compat<SendHalf>, Compat<RecvHalf>,
    Negotiated<Tcp, sansmux_tokio::Clock>,
    Driver<Tcp, sansmux_tokio::Clock>,
    Driver<Wrapped, sansmux_smol::Clock>,
    Driver<FuturesIo<async_std::net::TcpStream>, sansmux_async_std::Clock>,
}
have! { [Unpin + Debug] Sim, SimClock, End, Pipe, Task<()>, Pair<Session, Session> }

have! { [Clone]
    yamux::Config, http2::Config, Plan, Error, Cause, Connection, Client, Server, Requests, Sim, Pipe,
}
have! { [Clone + Eq] Step, ConnectionStats, StreamStats, Stuck, Nonconformance }
have! { [Clone + Eq + Hash] Headers, Agreement, Protocol }
have! { [Copy] Faults, Pattern }
have! { [Copy + Eq] Field<'static>, PeerSettings }
have! { [Copy + Eq + Hash] ErrorCode, ErrorKind, Origin, Event, PingKey, Setting, Urgency }
have! { [Copy + Ord + Hash] StreamId, StreamKey, Time }
have! { [Default]
    yamux::Config, http2::Config, Headers, ConnectionStats, StreamStats, Time, Urgency, Faults,
}
have! { [Display] ErrorCode, StreamId }
have! { [StdError] Error, Cause, Stuck, Nonconformance }
have! { [From<Error>] io::Error }
have! { [From<io::Error>] Cause }
have! { [Add<Duration, Output = Time>] Time }
have! { [Buf] Batch }

have! { [Machine] Negotiator }
have! { [Machine + Streams] Session, ClientSession, ServerSession }
have! { [Transport]
    Tcp, Wrapped, End, Negotiated<End, SimClock>, Box<dyn Transport + Send>, &mut dyn Transport,
}
have! { [Clock] SimClock, Box<dyn Clock + Send>, &mut dyn Clock }
have! { [Clock + Default] sansmux_tokio::Clock, sansmux_smol::Clock, sansmux_async_std::Clock }

have! { [AsyncRead + AsyncBufRead] Stream, RecvHalf }
have! { [AsyncWrite] Stream, SendHalf }
have! { [AsyncRead + AsyncWrite] Io }
have! { [tokio::io::AsyncRead + tokio::io::AsyncBufRead] Compat<Stream>, Compat<RecvHalf> }
have! { [tokio::io::AsyncWrite] Compat<Stream>, Compat<SendHalf> }
have! { [DerefMut<Target = Stream>] Compat<Stream> }
have! { [Body<Data = Bytes, Error = Error>] RecvHalf }
have! {
    [Service<Request<Full<Bytes>>, Response = Response<RecvHalf>, Error = Error, Future = ResponseFuture>]
    Requests
}

have! { [Future<Output = Option<Error>>] WaitReset }
have! { [Future<Output = Result<Response<RecvHalf>, Error>>] PendingResponse, ResponseFuture }
have! { [Future<Output = Result<(), Error>>] Upload<Full<Bytes>>, Handler<Answer, Full<Bytes>> }
have! { [Future<Output = ()>] Task<()> }
// `End` and `SimClock` are not `Send`, and a borrowed transport is not `'static`.
have! { [Future<Output = Result<(), Error>>] Driver<End, SimClock>, Driver<&mut End, &mut SimClock> }
have! { [Unpin] Driver<PhantomPinned, PhantomPinned> }
have! { [Send] Driver<Cell<u8>, Cell<u8>>, Upload<Cell<u8>>, Handler<Cell<u8>, Cell<u8>> }

fn supertrait(streams: &mut dyn Streams) -> &mut dyn Machine {
    streams
}

fn is_send(_: impl Future + Send) {}

fn connection_futures(connection: &Connection) {
    is_send(connection.open());
    is_send(connection.accept());
    is_send(connection.refuse());
    is_send(connection.ping());
    is_send(connection.close(Duration::ZERO));
    is_send(connection.closed());
}

fn stream_futures(mut stream: Stream, plan: &Plan, socket: tokio::net::TcpStream) {
    is_send(stream.send(Bytes::new()));
    is_send(stream.recv());
    is_send(stream.recv_up_to(1));
    is_send(stream.recv_exact(1));
    is_send(stream.recv_until(b";", 1));
    is_send(stream.recv_line(1));
    is_send(stream.recv_to_end(1));
    is_send(stream.peek(1));
    is_send(stream.skip_through(b";", 1));
    is_send(stream.negotiate(plan));
    is_send(stream.negotiate_with_predicate(plan, |_| true));
    is_send(stream.list_protocols());
    is_send(stream.confirmed());
    is_send(sansmux_tokio::splice(stream, socket));
}

fn half_futures(send: &mut SendHalf, recv: &mut RecvHalf) {
    is_send(send.send(Bytes::new()));
    is_send(send.confirmed());
    is_send(recv.recv());
    is_send(recv.recv_up_to(1));
    is_send(recv.recv_exact(1));
    is_send(recv.recv_until(b";", 1));
    is_send(recv.recv_line(1));
    is_send(recv.recv_to_end(1));
    is_send(recv.peek(1));
    is_send(recv.skip_through(b";", 1));
}

fn client_futures(client: &Client, pending: &mut PendingResponse) {
    is_send(client.open(Request::new(())));
    is_send(client.request_without_body(Request::new(())));
    is_send(client.peer_settings());
    is_send(client.ping());
    is_send(client.close(Duration::ZERO));
    is_send(client.closed());
    is_send(pending.informational());
}

fn server_futures<S, B>(server: &Server, service: S)
where
    S: Service<Request<RecvHalf>, Response = Response<B>, Error = io::Error> + Send,
    S::Future: Send,
    B: Body<Data = Bytes, Error = io::Error> + Send,
{
    is_send(server.accept());
    is_send(server.serve(service, is_send));
    is_send(server.peer_settings());
    is_send(server.ping());
    is_send(server.close(Duration::ZERO));
    is_send(server.closed());
}

/// Inside an async block the compiler has to prove `Send` for every lifetime, which a boxed error
/// can defeat.
fn spawned_with_boxed_errors<S>(server: Server, service: S, client: Client, body: BoxedBody)
where
    S: Service<Request<RecvHalf>, Response = Response<BoxedBody>, Error = BoxError>,
    S: Send + 'static,
    S::Future: Send,
{
    let spawn = |handler| drop(tokio::spawn(handler));
    tokio::spawn(async move { server.serve(service, spawn).await });
    tokio::spawn(async move {
        let mut service = client.into_service(|upload| drop(tokio::spawn(upload)));
        service.call(Request::new(body)).await
    });
}

/// Neither the transport nor the clock has to be `Sync` or `Unpin`.
fn futures_over_any_port<T: Transport + Send, C: Clock + Send>(
    transport: fn() -> T,
    clock: fn() -> C,
    mut negotiated: Negotiated<T, C>,
    plan: &Plan,
) {
    is_send(Connection::client(transport(), clock(), yamux::Config::default()).1);
    is_send(Connection::server(transport(), clock(), yamux::Config::default()).1);
    is_send(Client::new(transport(), clock(), http2::Config::default()).1);
    is_send(Server::new(transport(), clock(), http2::Config::default()).1);
    is_send(Negotiated::new(transport(), clock(), plan));
    is_send(Negotiated::with_predicate(
        transport(),
        clock(),
        plan,
        |_| true,
    ));
    is_send(Negotiated::list_protocols(transport(), clock()));
    is_send(negotiated.confirmed());
    is_send(negotiated.into_parts());
    is_send(check_clock(clock()));
}

/// The handles can go to other threads even when the driver cannot.
fn over_a_local_port(transport: impl Transport, clock: impl Clock) {
    let (connection, driver) = Connection::client(transport, clock, yamux::Config::default());
    is_send(async move { connection.open().await });
    let _: Result<(), Error> = smol::block_on(driver);
}
