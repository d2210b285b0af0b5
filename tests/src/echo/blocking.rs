//! The echo on blocking sockets, with a thread for each stream.

use std::io::{self, BufRead, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

use http::{Method, Request, Response, StatusCode};
use sansmux::blocking::Blocking;
use sansmux::http::{Responder, Server};
use sansmux::negotiate::Plan;
use sansmux::{Connection, RecvHalf, SendHalf, Stream};

use super::machine::GREETING;
use super::verify::{Expected, pieces};
use super::{CLOSE_TIMEOUT, Configs, Failure, Load, Protocol, connect, report};
use crate::runtime::ACCEPT_PAUSE;

/// As many as the default stream limit lets run at once.
const MOST_WORKERS: u32 = 256;

/// Echoes every stream of every connection.
pub fn serve(listener: &TcpListener, wire: Protocol, configs: &Configs) -> ! {
    loop {
        let accepted = listener.accept();
        if let Err(error) = accepted.and_then(|(socket, _)| start(socket, wire, configs.clone())) {
            eprintln!("accept failed: {error}");
            thread::sleep(ACCEPT_PAUSE);
        }
    }
}

fn start(socket: TcpStream, wire: Protocol, configs: Configs) -> io::Result<()> {
    if let Protocol::Http2 = wire {
        let server = Blocking::http2_server(socket, configs.http2)?;
        return spawn(move || report(answer_requests(&server)));
    }
    let server = Blocking::server(socket, configs.yamux)?;
    spawn(move || report(answer_streams(&server, wire.listener())))
}

/// Echoes every stream of one connection, and gives its outcome. The client learns of a failure from the reset.
pub fn answer_streams(
    server: &Blocking<Connection>,
    plan: Option<Plan>,
) -> Result<(), sansmux::Error> {
    while let Ok(Some(stream)) = server.accept() {
        let plan = plan.clone();
        let _ = spawn(move || {
            let (send, recv) = negotiated(stream, plan.as_ref())?.into_split();
            echo(send, recv)
        });
    }
    server.closed()
}

/// [`answer_streams`] on HTTP/2.
pub fn answer_requests(server: &Blocking<Server>) -> Result<(), sansmux::Error> {
    while let Ok(Some((request, responder))) = server.accept() {
        let _ = spawn(|| answer(request, responder));
    }
    server.closed()
}

fn answer(request: Request<Blocking<RecvHalf>>, responder: Blocking<Responder>) -> io::Result<()> {
    let (head, mut recv) = request.into_parts();
    if head.method == Method::POST && head.uri.path() == "/echo" {
        return echo(responder.respond(Response::new(()))?, recv);
    }
    io::copy(&mut recv, &mut io::sink())?;
    let mut send = responder.respond(Response::new(()))?;
    if head.method != Method::HEAD {
        send.write_all(GREETING.as_bytes())?;
    }
    Ok(send.finish()?)
}

fn echo(mut send: Blocking<SendHalf>, mut recv: Blocking<RecvHalf>) -> io::Result<()> {
    while let Some(bytes) = recv.recv()? {
        send.send(bytes)?;
    }
    Ok(send.finish()?)
}

/// Runs the load against an echo server, and fails unless every echo is exact and ends cleanly.
pub fn check(server: SocketAddr, wire: Protocol, load: Load) -> Result<(), Failure> {
    let socket = connect(server)?;
    if let Protocol::Http2 = wire {
        let mut client = Blocking::http2_client(socket, Default::default())?;
        // A server with a low limit would refuse requests that leave before its SETTINGS are here.
        client.wait(async |it| it.peer_settings().await)?;
        run_streams(load, |number| {
            let request = Request::post(format!("http://{server}/echo")).body(())?;
            let (send, mut pending) = client.open(request)?;
            exchange(send, number, load, move || {
                match pending.response()?.into_parts() {
                    (head, body) if head.status == StatusCode::OK => Ok(body),
                    (head, _) => Err(format!("the status is {}", head.status).into()),
                }
            })
        })?;
        return Ok(client.close(CLOSE_TIMEOUT)?);
    }
    let (client, plan) = (Blocking::client(socket, Default::default())?, wire.dialer());
    run_streams(load, |number| {
        let (send, recv) = negotiated(client.open()?, plan.as_ref())?.into_split();
        exchange(send, number, load, || Ok(recv))
    })?;
    Ok(client.close(CLOSE_TIMEOUT)?)
}

fn run_streams(
    load: Load,
    stream: impl Fn(u32) -> Result<(), Failure> + Sync,
) -> Result<(), Failure> {
    let next = AtomicU32::new(0);
    let work = || -> Result<(), Failure> {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for number in numbers.take_while(|number| *number < load.streams) {
            stream(number).map_err(|error| format!("stream {number}: {error}"))?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..load.streams.min(MOST_WORKERS))
            .map(|_| scope.spawn(work))
            .collect();
        let outcomes: Vec<_> = workers.into_iter().map(|it| it.join()).collect();
        outcomes
            .into_iter()
            .try_for_each(|it| it.map_err(|_| "a thread died")?)
    })
}

/// Writes the stream's pattern on a thread of its own, and reads the echo on this one.
fn exchange(
    mut send: Blocking<SendHalf>,
    number: u32,
    load: Load,
    body: impl FnOnce() -> Result<Blocking<RecvHalf>, Failure>,
) -> Result<(), Failure> {
    let writer = thread::Builder::new().spawn(move || -> io::Result<()> {
        pieces(number, load.bytes).try_for_each(|piece| send.write_all(&piece))?;
        Ok(send.finish()?)
    })?;
    let (mut recv, mut expected) = (body()?, Expected::new(number, load.bytes));
    while let piece @ [_, ..] = recv.fill_buf().map_err(|it| expected.interrupted(it))? {
        let len = piece.len();
        expected.take(piece)?;
        recv.consume(len);
    }
    expected.end()?;
    Ok(writer.join().map_err(|_| "a thread died")??)
}

fn negotiated(mut stream: Blocking<Stream>, plan: Option<&Plan>) -> io::Result<Blocking<Stream>> {
    if let Some(plan) = plan {
        stream.wait(async |it| it.negotiate(plan).await)?;
    }
    Ok(stream)
}

fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<()> {
    thread::Builder::new().spawn(work).map(drop)
}
