//! What a library reads from a connection: its settings, its counters, and that it is draining.

#![allow(warnings)]

use std::error::Error as _;
use std::fmt::{Debug, Display};
use std::future::poll_fn;
use std::hash::Hash;
use std::task::Poll;
use std::time::Duration;

use sansmux::blocking::{Blocking, Socket};
use sansmux::bytes::Bytes;
use sansmux::http::{Client, Server};
use sansmux::testing::{EndIo, Faults, Sim, explore};
use sansmux::{
    Budget, BudgetStats, BytesSink, BytesStream, Cause, ConfigValues, Connection, ConnectionId,
    ConnectionStats, Error, ErrorCode, Event, Machine, Misbehaviour, Port, RecvHalf, SendHalf,
    Stream, StreamKey, Streams, Time, Transport, http2, yamux,
};

const SECOND: Duration = Duration::from_secs(1);

fn main() {
    explore(0..2, async |sim| polled_http2(sim).await.unwrap());
    a_draining_machine().unwrap();
    let values = http2::Config::default().send_date(false).values();
    assert_eq!(
        (values.send_date, values.early_go_away),
        (Some(false), None)
    );
}

async fn polled_http2(sim: Sim) -> Result<(), Box<dyn std::error::Error>> {
    let (near, far) = sim.link(Faults::default());
    assert!(near.has_half_close());
    let (mut client, driver) = Client::new(near, sim.clock(), Default::default());
    sim.spawn(driver);
    let (mut server, driver) = Server::new(far, sim.clock(), Default::default());
    sim.spawn(driver);
    assert_ne!(client.id(), server.id());

    let request = http::Request::post("http://a/").body(())?;
    let (mut upload, response) = client.open(request).await?;
    upload.finish()?;
    let (request, responder) = poll_fn(|cx| server.poll_accept(cx)).await?.unwrap();
    poll_fn(|cx| client.poll_ping(cx)).await?;
    poll_fn(|cx| server.poll_ping(cx)).await?;
    assert!(request.body().stats().has_peer_finished);
    upload.reset_with_cause(Some(http2::code::CANCEL), Cause::new("mine"));
    assert!(response.await.unwrap_err().source().is_some());
    drop((upload, request, responder));
    assert_eq!(client.stats().opened_streams, 1);
    assert_eq!(server.stats().accepted_streams, 1);

    assert!(!client.is_draining());
    poll_fn(|cx| server.poll_close(cx, SECOND)).await?;
    let _: Error = poll_fn(|cx| client.poll_draining(cx)).await;
    let _: [Error; 2] = [client.draining().await, server.draining().await];
    poll_fn(|cx| client.poll_close(cx, SECOND)).await?;
    poll_fn(|cx| client.poll_closed(cx)).await?;
    poll_fn(|cx| server.poll_closed(cx)).await?;
    assert!(server.is_draining());
    Ok(())
}

fn a_draining_machine() -> Result<(), Error> {
    let mut session = yamux::Session::client(Default::default());
    let key = session.open()?;
    assert_eq!(key.connection_id(), session.connection_id());
    session.reset_with_cause(key, None, Cause::new("mine"));
    assert!(session.draining().is_pending());
    session.close(SECOND);
    assert!(std::iter::from_fn(|| session.poll_event()).any(|it| it == Event::Draining));
    assert!(session.draining().is_ready());
    Ok(())
}

// The rest is checked and never called.

fn counters(it: ConnectionStats, budget: BudgetStats) {
    let _: [u64; 4] = [
        it.local_resets,
        it.peer_resets,
        it.lost_streams,
        it.rejected_requests,
    ];
    let _: [u64; 4] = [
        budget.limit,
        budget.connections,
        budget.refused_streams,
        budget.ended_connections,
    ];
}

fn values(it: ConfigValues) {
    let _: [u32; 5] = [
        it.max_own_streams,
        it.max_peer_streams,
        it.max_waiting_opens,
        it.max_owed_replies,
        it.receive_budget,
    ];
    let _: ((usize, usize), (u32, u32)) = (it.watermarks, it.stream_window);
    let _: (Option<(Duration, Duration)>, Option<Budget>) = (it.keep_alive, it.budget);
    let _: [Duration; 2] = [it.handshake_timeout, it.close_timeout];
    let _: [Option<Duration>; 5] = [
        it.stall_timeout,
        it.accept_timeout,
        it.linger,
        it.max_idle,
        it.max_age,
    ];
    let _: [Option<bool>; 4] = [
        it.send_reset_codes,
        it.extended_connect,
        it.strict_field_values,
        it.inline_handlers,
    ];
    let _: [Option<u32>; 7] = [
        it.header_table_size,
        it.max_frame_size,
        it.max_header_list_size,
        it.max_continuations,
        it.max_peer_resets,
        it.max_provoked_resets,
        it.max_empty_frames,
    ];
}

fn ports(client: http2::ClientSession, server: http2::ServerSession, bytes: &Bytes) -> usize {
    let (_, _): (Client, Port) = Client::with_port(client);
    let (_, mut port): (Server, Port) = Server::with_port(server);
    port.receive_some_shared(Time::ZERO, bytes, bytes.len())
}

fn traits() {
    fn shared<T: Send + Sync + Unpin + Debug + 'static>() {}
    fn cloned<T: Send + Sync + Unpin + Debug + Clone + 'static>() {}
    fn key<T: Send + Sync + Debug + Copy + Eq + Hash>() {}
    fn shown<T: Display + Ord>() {}
    fn io<T: futures::AsyncRead + futures::AsyncWrite + Unpin>() {}
    fn blocking<T: std::io::BufRead + std::io::Write>() {}
    fn from_tcp<T: From<std::net::TcpStream>>() {}
    (
        cloned::<Budget>,
        cloned::<BudgetStats>,
        cloned::<ConfigValues>,
        cloned::<Port>,
    );
    (
        cloned::<Blocking<Connection>>,
        cloned::<Blocking<Client>>,
        cloned::<Blocking<Server>>,
    );
    (
        shared::<Blocking<SendHalf>>,
        shared::<Blocking<RecvHalf>>,
        shared::<Blocking<Stream>>,
    );
    (
        shared::<BytesSink>,
        shared::<BytesStream>,
        shared::<Socket>,
        from_tcp::<Socket>,
    );
    (
        key::<ConnectionId>,
        key::<Misbehaviour>,
        shown::<ConnectionId>,
        shown::<StreamKey>,
    );
    (io::<EndIo>, blocking::<Blocking<Stream>>);
}
