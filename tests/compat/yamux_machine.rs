//! Two yamux machines, driven by hand with no I/O.

#![allow(warnings)]

use std::io::IoSlice;
use std::task::Poll;
use std::time::Duration;

use sansmux::bytes::{Buf, Bytes};
use sansmux::yamux::{Config, Session};
use sansmux::{
    Action, Batch, Cause, ConnectionStats, Error, ErrorCode, ErrorKind, Event, Machine, Origin,
    PingKey, StreamId, StreamKey, StreamStats, Streams, Time, Urgency,
};

fn main() -> Result<(), Error> {
    writes_and_reads()?;
    buffered_reads()?;
    limits()?;
    back_pressure_and_reset()?;
    ping_and_close()?;
    failures()
}

fn sessions(config: Config) -> (Session, Session) {
    (Session::client(config.clone()), Session::server(config))
}

/// Carries out the actions of `from`, and says whether it had any.
fn carry(from: &mut dyn Machine, to: &mut dyn Machine) -> bool {
    let now: Time = Time::ZERO;
    let mut was_busy = false;
    while let Some(action) = from.poll_action(now) {
        was_busy = true;
        match action {
            Action::NeedWrite(batch) => {
                let mut batch: Batch = batch;
                let slices: Vec<&[u8]> = batch.slices().collect();
                let bytes = Bytes::from(slices.concat());
                assert_eq!(bytes.len(), batch.remaining());
                let mut vectored = [IoSlice::new(&[]); 4];
                assert_ne!(batch.chunks_vectored(&mut vectored), 0);
                assert!(bytes.starts_with(&vectored[0]) && bytes.starts_with(batch.chunk()));
                to.receive(now, &bytes[..1]);
                to.receive_shared(now, bytes.slice(1..), bytes.len());
                batch.advance(bytes.len());
                from.write_done(now, batch);
            }
            Action::NeedFlush => from.flush_done(now),
            Action::NeedShutdown => {
                to.receive_eof();
                from.shutdown_done(now);
            }
        }
    }
    was_busy
}

fn exchange(client: &mut Session, server: &mut Session) {
    while carry(client, server) | carry(server, client) {}
}

#[track_caller]
fn ready<T>(poll: Poll<Result<T, Error>>) -> Result<T, Error> {
    match poll {
        Poll::Ready(result) => result,
        Poll::Pending => panic!("still pending"),
    }
}

fn events(streams: &mut dyn Streams) -> Vec<Event> {
    std::iter::from_fn(|| streams.poll_event()).collect()
}

fn stream_of(event: Event) -> Option<StreamKey> {
    match event {
        Event::Admitted(key)
        | Event::Readable(key)
        | Event::Writable(key)
        | Event::Flushed(key)
        | Event::Negotiated(key)
        | Event::Ended(key) => Some(key),
        Event::Incoming | Event::Pong | Event::Settings => None,
        _ => None,
    }
}

fn open(client: &mut Session, server: &mut Session) -> Result<(StreamKey, StreamKey), Error> {
    let near: StreamKey = client.open()?;
    exchange(client, server);
    let far: Option<StreamKey> = ready(server.accept())?;
    Ok((near, far.expect("a stream")))
}

fn writes_and_reads() -> Result<(), Error> {
    let (mut client, mut server) = sessions(Config::default());
    client.set_vectored(false);
    assert!(server.accept().is_pending());
    let (near, far) = open(&mut client, &mut server)?;
    assert!(events(&mut server).contains(&Event::Incoming));
    assert!(server.recv(far).is_pending());

    client.set_urgency(near, Urgency::HIGHEST);
    let count: usize = ready(client.write(near, b"ab"))?;
    assert_eq!(count, 2);
    let needs_poll: bool = client.needs_poll();
    assert!(needs_poll);
    let mut data = Bytes::from("cd");
    let () = ready(client.send(near, &mut data))?;
    assert!(data.is_empty());
    let () = client.finish(near)?;
    assert!(client.flush(near).is_pending());

    let stats: StreamStats = client.stream_stats(near).expect("a live key");
    let id: Option<StreamId> = stats.id;
    assert_eq!(id.map(StreamId::get), Some(1_u32));
    assert_eq!(stats.urgency, Urgency::HIGHEST);
    assert_eq!([stats.queued_to_send, stats.bytes_sent], [4_u64, 0]);
    assert_eq!(stats.credit_stalls, 0_u64);
    assert!(stats.send_credit >= 256_u64 * 1024);
    assert_eq!(client.stats().queued_to_send, 4_u64);

    exchange(&mut client, &mut server);
    assert!(events(&mut client).contains(&Event::Flushed(near)));
    let () = ready(client.flush(near))?;
    let readable = events(&mut server);
    assert!(readable.contains(&Event::Readable(far)));
    assert!(
        readable
            .into_iter()
            .filter_map(stream_of)
            .all(|key| key == far)
    );

    let stats: StreamStats = server.stream_stats(far).expect("a live key");
    assert_eq!(stats.id, id);
    assert_eq!([stats.bytes_received, stats.queued_to_read], [4_u64, 4]);
    assert!(stats.receive_window >= 256_u64 * 1024);
    let stats: ConnectionStats = server.stats();
    assert_eq!([stats.queued_to_read, stats.credit_stalls], [4_u64, 0]);
    assert_eq!([stats.window_growth, stats.stalled_streams], [0_u64; 2]);
    let moved: [u64; 2] = [stats.bytes_received, client.stats().bytes_sent];
    assert_eq!(moved[0], moved[1]);

    let lent: Option<Bytes> = ready(server.lend(far))?;
    assert_eq!(lent.expect("a piece")[0], b'a');
    server.consume(far, 1_usize);
    let piece: Option<Bytes> = ready(server.recv_up_to(far, 1_usize))?;
    assert_eq!(piece.expect("a piece"), "b");
    let mut rest: Vec<u8> = Vec::new();
    let count: usize = ready(server.read(far, &mut rest))?;
    assert_eq!((count, &rest[..]), (2, &b"cd"[..]));
    let end: Option<Bytes> = ready(server.recv(far))?;
    assert_eq!(end, None);

    server.finish(far)?;
    exchange(&mut client, &mut server);
    let () = ready(client.ended(near))?;
    client.release_send(near);
    client.release_recv(near);
    assert_eq!(client.stream_stats(near), None);
    assert_eq!(client.finish(near).unwrap_err().kind(), ErrorKind::Misuse);
    Ok(())
}

fn buffered_reads() -> Result<(), Error> {
    let (mut client, mut server) = sessions(Config::default());
    let (near, far) = open(&mut client, &mut server)?;
    ready(client.send(near, &mut Bytes::from("1234key=line\r\nskip;rest")))?;
    client.finish(near)?;
    exchange(&mut client, &mut server);

    let peeked: Bytes = ready(server.peek(far, 2_usize))?;
    assert_eq!(peeked, "12");
    let exact: Bytes = ready(server.recv_exact(far, 4_usize))?;
    assert_eq!(exact, "1234");
    let key: Option<Bytes> = ready(server.recv_until(far, b"=", 80_usize))?;
    assert_eq!(key.expect("a key"), "key");
    let line: Option<Bytes> = ready(server.recv_line(far, 80_usize))?;
    assert_eq!(line.expect("a line"), "line");
    let mut left: usize = 10;
    let found: bool = ready(server.skip_through(far, b";", &mut left))?;
    assert_eq!((found, left), (true, 6));
    let short = ready(server.recv_exact(far, 5)).unwrap_err();
    assert_eq!(short.kind(), ErrorKind::UnexpectedEnd);
    let rest: Bytes = ready(server.recv_to_end(far, 80_usize))?;
    assert_eq!(rest, "rest");
    Ok(())
}

fn limits() -> Result<(), Error> {
    let (mut client, mut server) = sessions(Config::default());
    client.set_max_own_streams(1_u32);
    server.set_max_peer_streams(1_u32);
    let first: StreamKey = client.try_open()?;
    assert_eq!(
        client.try_open().unwrap_err().kind(),
        ErrorKind::LimitExceeded
    );
    let second = client.open()?;
    let indices: [usize; 2] = [first.index(), second.index()];
    assert_ne!(indices[0], indices[1]);
    assert!(client.admitted(second).is_pending());
    exchange(&mut client, &mut server);
    let (near, far) = (client.stats(), server.stats());
    assert_eq!([near.own_streams, near.waiting_to_open], [1_u32; 2]);
    assert_eq!([far.peer_streams, far.waiting_for_accept], [1_u32; 2]);

    client.set_max_own_streams(2);
    exchange(&mut client, &mut server);
    assert!(events(&mut client).contains(&Event::Admitted(second)));
    assert_eq!(server.stats().refused_streams, 1_u64);
    assert_eq!(server.stats().turned_away_streams, 0_u64);
    let refused: bool = ready(server.refuse())?;
    assert!(refused);
    exchange(&mut client, &mut server);
    for key in [first, second] {
        assert_eq!(
            ready(client.ended(key)).unwrap_err().kind(),
            ErrorKind::Refused
        );
    }
    Ok(())
}

fn back_pressure_and_reset() -> Result<(), Error> {
    let config = Config::default().watermarks(4, 8)?.send_reset_codes(true);
    let (mut client, mut server) = sessions(config);
    let (near, far) = open(&mut client, &mut server)?;
    let () = ready(client.admitted(near))?;
    ready(client.send(near, &mut Bytes::from("over the watermark")))?;
    assert!(client.write(near, b"more").is_pending());
    exchange(&mut client, &mut server);
    assert!(events(&mut client).contains(&Event::Writable(near)));

    assert!(server.ended(far).is_pending());
    client.reset(near, Some(ErrorCode::new(7)));
    exchange(&mut client, &mut server);
    assert!(events(&mut server).contains(&Event::Ended(far)));
    assert_eq!(ready(server.recv_exact(far, 18))?, "over the watermark");
    let error = ready(server.recv(far)).unwrap_err();
    assert_eq!(
        (error.kind(), error.origin()),
        (ErrorKind::Reset, Origin::Peer)
    );
    assert_eq!(error.code(), Some(ErrorCode::new(7)));
    Ok(())
}

fn ping_and_close() -> Result<(), Error> {
    let (mut client, mut server) = sessions(Config::default());
    let ping: PingKey = client.ping();
    assert!(client.pong(ping).is_pending());
    exchange(&mut client, &mut server);
    assert!(events(&mut client).contains(&Event::Pong));
    let round_trip: Duration = ready(client.pong(ping))?;
    assert_eq!(client.stats().round_trip_time, Some(round_trip));

    client.close(Duration::from_secs(1));
    assert_eq!(client.open().unwrap_err().kind(), ErrorKind::Closed);
    exchange(&mut client, &mut server);
    assert_eq!(ready(server.accept())?, None);
    let outcome: Option<Result<(), Error>> = client.outcome();
    outcome.expect("closed")
}

fn failures() -> Result<(), Error> {
    let failure = |session: &Session| session.outcome().expect("ended").unwrap_err().kind();

    let (mut aborted, mut unreadable) = sessions(Config::default());
    aborted.abort("enough");
    assert_eq!(failure(&aborted), ErrorKind::Aborted);
    unreadable.read_failed(Cause::new("broken"));
    assert_eq!(failure(&unreadable), ErrorKind::Transport);

    let mut unwritable = Session::client(Config::default());
    unwritable.open()?;
    assert!(unwritable.poll_action(Time::ZERO).is_some());
    unwritable.write_failed(Cause::new("broken"));
    unwritable.receive_eof();
    assert_eq!(failure(&unwritable), ErrorKind::Transport);

    let mut lonely = Session::server(Config::default());
    lonely.tick(Time::ZERO);
    while lonely.outcome().is_none() {
        let deadline: Option<Time> = lonely.deadline();
        lonely.tick(deadline.expect("a silent peer is given up"));
    }
    assert_eq!(failure(&lonely), ErrorKind::TimedOut);
    Ok(())
}
