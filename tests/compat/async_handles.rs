//! A yamux connection, its streams and their halves as async handles.

#![allow(warnings)]

use std::future::poll_fn;
use std::time::Duration;

use futures::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use sansmux::bytes::Bytes;
use sansmux::testing::{End, Faults, Sim, SimClock, Task};
use sansmux::yamux::Config;
use sansmux::{
    Connection, ConnectionStats, Driver, Error, ErrorCode, ErrorKind, RecvHalf, SendHalf, Stream,
    StreamStats, Urgency, WaitReset,
};

type Outcome = Result<(), Box<dyn std::error::Error>>;

const TEXT: &str = "ab1234key=line\r\nskip;rest";

fn main() -> Outcome {
    run(whole_streams)?;
    run(halves)?;
    run(io_traits)?;
    run(resets)?;
    run(limits_and_close)?;
    run(abort)
}

fn run(scenario: impl AsyncFnOnce(Connection, Connection) -> Outcome + 'static) -> Outcome {
    let sim = Sim::new(0);
    let (near, far) = sim.link(Faults::default());
    let config = Config::default().send_reset_codes(true);
    let (client, driver): (Connection, Driver<End, SimClock>) =
        Connection::client(near, sim.clock(), config.clone());
    let _driving: Task<Result<(), Error>> = sim.spawn(driver);
    let (server, driver): (Connection, Driver<End, SimClock>) =
        Connection::server(far, sim.clock(), config);
    sim.spawn(driver);
    sim.run(async move { scenario(client, server).await })?
}

async fn open(client: &Connection, server: &Connection) -> Result<(Stream, Stream), Error> {
    let near: Stream = client.open().await?;
    let far: Option<Stream> = server.accept().await?;
    Ok((near, far.expect("a stream")))
}

async fn whole_streams(client: Connection, server: Connection) -> Outcome {
    let (mut near, mut far) = open(&client, &server).await?;
    Stream::set_urgency(&near, Urgency::LOWEST);
    let stats: StreamStats = Stream::stats(&near);
    assert_eq!(stats.urgency, Urgency::LOWEST);
    let () = near.send(Bytes::from(TEXT)).await?;
    let () = near.finish()?;

    let piece: Option<Bytes> = far.recv_up_to(1_usize).await?;
    assert_eq!(piece.expect("a piece"), "a");
    let mut byte = [0_u8];
    let count: usize = poll_fn(|cx| far.poll_recv_into(cx, &mut &mut byte[..])).await?;
    assert_eq!((count, &byte), (1, b"b"));
    let peeked: Bytes = far.peek(2_usize).await?;
    let exact: Bytes = far.recv_exact(4_usize).await?;
    assert_eq!([peeked, exact], ["12", "1234"]);
    let key: Option<Bytes> = far.recv_until(b"=", 80_usize).await?;
    let line: Option<Bytes> = far.recv_line(80_usize).await?;
    assert_eq!([key.unwrap(), line.unwrap()], ["key", "line"]);
    let found: bool = far.skip_through(b";", 80_usize).await?;
    assert!(found);
    let rest: Bytes = far.recv_to_end(80_usize).await?;
    assert_eq!(rest, "rest");

    let mut data = Bytes::from("!");
    let () = poll_fn(|cx| far.poll_send(cx, &mut data)).await?;
    assert!(data.is_empty());
    far.finish()?;
    let piece: Option<Bytes> = near.recv().await?;
    assert_eq!(piece.expect("a piece"), "!");
    let end: Option<Bytes> = poll_fn(|cx| near.poll_recv(cx)).await?;
    assert_eq!(end, None);
    let reset: WaitReset = Stream::wait_reset(&near);
    let reset: Option<Error> = reset.await;
    assert!(reset.is_none());
    Ok(())
}

async fn halves(client: Connection, server: Connection) -> Outcome {
    let (near, far) = open(&client, &server).await?;
    let (mut send, mut back): (SendHalf, RecvHalf) = near.into_split();
    let (mut answer, mut recv) = far.into_split();
    SendHalf::set_urgency(&send, Urgency::LOWEST);
    let stats: StreamStats = RecvHalf::stats(&back);
    assert_eq!(stats.urgency, Urgency::LOWEST);
    RecvHalf::set_urgency(&back, Urgency::HIGHEST);
    let stats: StreamStats = SendHalf::stats(&send);
    assert_eq!(stats.urgency, Urgency::HIGHEST);
    let () = send.send(Bytes::from(TEXT)).await?;
    let () = send.finish()?;

    let piece: Option<Bytes> = recv.recv_up_to(1_usize).await?;
    assert_eq!(piece.expect("a piece"), "a");
    let mut byte = [0_u8];
    let count: usize = poll_fn(|cx| recv.poll_recv_into(cx, &mut &mut byte[..])).await?;
    assert_eq!((count, &byte), (1, b"b"));
    let peeked: Bytes = recv.peek(2_usize).await?;
    let exact: Bytes = recv.recv_exact(4_usize).await?;
    assert_eq!([peeked, exact], ["12", "1234"]);
    let key: Option<Bytes> = recv.recv_until(b"=", 80_usize).await?;
    let line: Option<Bytes> = recv.recv_line(80_usize).await?;
    assert_eq!([key.unwrap(), line.unwrap()], ["key", "line"]);
    let found: bool = recv.skip_through(b";", 80_usize).await?;
    assert!(found);
    let rest: Bytes = recv.recv_to_end(80_usize).await?;
    assert_eq!(rest, "rest");

    let mut data = Bytes::from("!");
    let () = poll_fn(|cx| answer.poll_send(cx, &mut data)).await?;
    let mut joined: Stream = Stream::from_halves(answer, recv);
    joined.finish()?;
    let piece: Option<Bytes> = back.recv().await?;
    assert_eq!(piece.expect("a piece"), "!");
    let end: Option<Bytes> = poll_fn(|cx| back.poll_recv(cx)).await?;
    assert_eq!(end, None);
    Ok(())
}

async fn io_traits(client: Connection, server: Connection) -> Outcome {
    let (mut near, far) = open(&client, &server).await?;
    let (mut send, mut recv) = far.into_split();
    near.write_all(b"one\ntwo").await?;
    near.close().await?;
    let mut text = String::new();
    recv.read_line(&mut text).await?;
    assert_eq!(text, "one\n");
    recv.read_to_string(&mut text).await?;

    send.write_all(text.as_bytes()).await?;
    send.flush().await?;
    send.close().await?;
    let mut echo = String::new();
    near.read_line(&mut echo).await?;
    near.read_to_string(&mut echo).await?;
    assert_eq!(echo, "one\ntwo");
    Ok(())
}

async fn resets(client: Connection, server: Connection) -> Outcome {
    const CODE: ErrorCode = ErrorCode::new(7);
    let ways: [(fn(Stream), bool); 7] = [
        (|stream| Stream::reset_with(&stream, CODE), true),
        (
            |stream| SendHalf::reset_with(&stream.into_split().0, CODE),
            true,
        ),
        (
            |stream| RecvHalf::reset_with(&stream.into_split().1, CODE),
            true,
        ),
        (|stream| Stream::reset(&stream), false),
        (|stream| SendHalf::reset(&stream.into_split().0), false),
        (|stream| RecvHalf::reset(&stream.into_split().1), false),
        (drop, false),
    ];
    for (reset, has_code) in ways {
        let (near, far) = open(&client, &server).await?;
        client.ping().await?;
        let (send, recv) = far.into_split();
        let waits: [WaitReset; 2] = [SendHalf::wait_reset(&send), RecvHalf::wait_reset(&recv)];
        reset(near);
        for wait in waits {
            let error = wait.await.expect("a reset");
            assert_eq!(error.kind(), ErrorKind::Reset);
            assert_eq!(error.code() == Some(CODE), has_code);
        }
    }
    Ok(())
}

async fn limits_and_close(client: Connection, server: Connection) -> Outcome {
    Connection::set_max_own_streams(&client, 1_u32);
    let mut first: Stream = client.try_open()?;
    assert_eq!(
        client.try_open().unwrap_err().kind(),
        ErrorKind::LimitExceeded
    );
    let refused: bool = server.refuse().await?;
    assert!(refused);
    assert_eq!(first.recv().await.unwrap_err().kind(), ErrorKind::Refused);
    drop(first);

    Connection::set_max_peer_streams(&server, 0_u32);
    let error = client.open().await?.recv().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Refused);

    let round_trip: Duration = client.ping().await?;
    let stats: ConnectionStats = client.stats();
    assert_eq!(stats.round_trip_time, Some(round_trip));
    let () = client.close(Duration::from_secs(1)).await?;
    assert!(server.accept().await?.is_none());
    let () = server.closed().await?;
    Ok(())
}

async fn abort(client: Connection, server: Connection) -> Outcome {
    let (_near, mut far) = open(&client, &server).await?;
    Connection::abort(&client);
    assert_eq!(
        client.closed().await.unwrap_err().kind(),
        ErrorKind::Aborted
    );
    assert!(far.recv().await.is_err());
    Ok(())
}
