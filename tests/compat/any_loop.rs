//! Blocking handles, a port, and what a library that polls uses.

#![allow(warnings)]

use std::future::poll_fn;
use std::io::{BufRead, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures::{SinkExt, TryStreamExt};
use sansmux::blocking::Blocking;
use sansmux::bytes::Buf;
use sansmux::testing::script::{Peer, yamux::Frame};
use sansmux::testing::{Faults, explore, explore_mut};
use sansmux::{
    Action, BytesSink, BytesStream, Connection, ErrorKind, FuturesIo, Machine, Misbehaviour, Port,
    Time, http2, yamux,
};

const SECOND: Duration = Duration::from_secs(1);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    blocking_yamux()?;
    blocking_http2()?;
    ports()?;
    polled_calls_and_views();
    a_scripted_peer();
    let values = yamux::Config::default()
        .wait_for_credit(true)
        .max_own_streams(7)
        .values();
    assert!(values.wait_for_credit && values.max_own_streams == 7);
    Ok(())
}

fn sockets() -> std::io::Result<(TcpStream, TcpStream)> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    Ok((
        TcpStream::connect(listener.local_addr()?)?,
        listener.accept()?.0,
    ))
}

fn blocking_yamux() -> std::io::Result<()> {
    let (near, far) = sockets()?;
    let mut client = Blocking::client(near, yamux::Config::default())?;
    client.set_timeout(Some(60 * SECOND));
    let server = Blocking::server(far, yamux::Config::default())?;
    let (mut send, mut recv) = client.open()?.into_split();
    send.write_all(b"one\ntwo\n")?;
    send.finish()?;
    let mut inbound = server.accept()?.unwrap();
    let mut line = String::new();
    inbound.read_line(&mut line)?;
    assert_eq!(line, "one\n");
    assert_eq!(
        inbound.wait(async |it| it.recv_line(80).await)?.unwrap(),
        "two"
    );
    inbound.send("!".into())?;
    inbound.into_inner().finish()?;
    assert_eq!(recv.recv()?.unwrap(), "!");
    client.ping()?;
    client.close(60 * SECOND)?;
    Ok(server.closed()?)
}

fn blocking_http2() -> Result<(), Box<dyn std::error::Error>> {
    let (near, far) = sockets()?;
    let client = Blocking::http2_client(near, http2::Config::default())?;
    let server = Blocking::http2_server(far, http2::Config::default())?;
    let (mut upload, mut pending) = client.open(http::Request::post("http://a/").body(())?)?;
    upload.finish()?;
    let (_request, responder) = server.accept()?.unwrap();
    let mut body = responder.respond(http::Response::new(()))?;
    body.write_all(b"body")?;
    body.finish()?;
    let mut text = String::new();
    pending.response()?.into_body().read_to_string(&mut text)?;
    assert_eq!(text, "body");
    Ok(())
}

fn carry(from: &mut Port, to: &mut Port) {
    let (now, cx) = (Time::ZERO, &mut Context::from_waker(Waker::noop()));
    assert!(from.poll_needed(cx).is_ready());
    to.begin_turn(cx, now);
    while let Some(action) = from.poll_action(now) {
        match action {
            Action::NeedWrite(mut batch) => {
                let taken = to.receive_some(now, batch.chunk());
                batch.advance(taken);
                from.write_done(now, batch);
            }
            Action::NeedFlush => from.flush_done(now),
            Action::NeedShutdown => from.shutdown_done(now),
        }
    }
    let _must_yield: bool = to.end_turn(false);
}

fn ports() -> Result<(), sansmux::Error> {
    let (client, mut near) = Connection::with_port(yamux::Session::client(Default::default()));
    let (mut server, mut far) = Connection::with_port(yamux::Session::server(Default::default()));
    near.set_half_close(false);
    assert!(near.clone().reserve_buffers(4096));
    let _outbound = client.try_open()?;
    carry(&mut near, &mut far);
    assert!(!near.has_timeout_by(Time::ZERO));
    let Poll::Ready(Some(inbound)) = server.poll_accept(&mut Context::from_waker(Waker::noop()))?
    else {
        panic!("no stream")
    };
    assert_eq!(inbound.key().connection_id(), server.id());
    Ok(())
}

fn polled_calls_and_views() {
    let mut runs = 0;
    explore_mut(0..2, async |sim| {
        let (near, far) = sim.link(Faults::default());
        let [near, far] = [near, far].map(|end| FuturesIo::new(end.into_io()).without_half_close());
        let (mut client, driver) = Connection::client(near, sim.clock(), Default::default());
        sim.spawn(driver);
        let (mut server, driver) = Connection::server(far, sim.clock(), Default::default());
        sim.spawn(driver);

        let (send, _recv) = poll_fn(|cx| client.poll_open(cx))
            .await
            .unwrap()
            .into_split();
        let mut sink = BytesSink::from(send);
        sink.send("piece".into()).await.unwrap();
        sink.close().await.unwrap();
        let (mut send, recv) = server.accept().await.unwrap().unwrap().into_split();
        let pieces: Vec<_> = BytesStream::from(recv).try_collect().await.unwrap();
        assert_eq!(pieces.concat(), b"piece");
        send.finish().unwrap();

        sansmux::sleep(sim.clock(), SECOND).await;
        let late = sansmux::timeout(sim.clock(), SECOND, client.draining()).await;
        assert_eq!(late.unwrap_err().kind(), ErrorKind::TimedOut);
        poll_fn(|cx| client.poll_ping(cx)).await.unwrap();
        poll_fn(|cx| client.poll_close(cx, SECOND)).await.unwrap();
        poll_fn(|cx| server.poll_draining(cx)).await;
        poll_fn(|cx| server.poll_closed(cx)).await.unwrap();
        assert!(server.is_draining());
        runs += 1;
    });
    assert!(runs > 0);
}

fn a_scripted_peer() {
    explore(0..2, async |sim| {
        let (near, far) = sim.link(Faults::default());
        let (server, driver) = Connection::server(near, sim.clock(), Default::default());
        sim.spawn(driver);
        let mut client = Peer::yamux(&sim, far);
        client.send_bytes(&[9; 12]).await.unwrap();
        let cause: Option<Misbehaviour> = server.closed().await.unwrap_err().misbehaviour();
        assert!(cause.is_some());
        assert!(client.drain().await.unwrap().contains(&Frame::go_away(1)));
    });
}
