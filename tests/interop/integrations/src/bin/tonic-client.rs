//! `tonic-client ADDR CASE`: a tonic client on smol. No tokio runtime is started. `grpc-peer.py`
//! describes the service, and has most of the same cases.

use std::time::Duration;

use bytes::Bytes;
use integrations::echo_client::EchoClient;
use integrations::{BoxError, pattern};
use sansmux::PoolConfig;
use sansmux::http::{Client, Pool, grpc};
use sansmux::http2::Config;
use sansmux_smol::{Clock, tcp};
use smol::channel::Sender;
use smol::stream::{self, StreamExt};
use tonic::{Code, Request, Status, Streaming};

type Echo = EchoClient<grpc::Client<Pool>>;
type Outcome = Result<(), BoxError>;

/// Several windows, and below gRPC's limit for a message.
const LARGE: usize = 3_000_000;
const WAIT_TIMEOUT: Duration = Duration::from_secs(5);

fn main() -> Outcome {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [address, case] = &arguments[..] else {
        return Err("usage: tonic-client ADDR CASE".into());
    };
    smol::block_on(run(address, case))
}

async fn run(address: &str, case: &str) -> Outcome {
    let origin = format!("http://{address}").parse()?;
    let address: std::net::SocketAddr = address.parse()?;
    let connect = async move || {
        let transport = tcp(smol::net::TcpStream::connect(address).await?)?;
        Ok(Client::new(transport, Clock::new(), Config::default()))
    };
    let config = PoolConfig::default().wait_timeout(WAIT_TIMEOUT)?;
    let (pool, keeper) = Pool::new(config, connect, Clock::new(), |task| {
        smol::spawn(task).detach()
    });
    smol::spawn(keeper).detach();
    let echo = &mut EchoClient::with_origin(grpc::Client::new(pool.clone(), Clock::new()), origin);
    match case {
        "unary" => unary(echo).await,
        "many-at-once" => many_at_once(echo).await,
        "client-streaming" => client_streaming(echo).await,
        "server-streaming" => server_streaming(echo).await,
        "both-streaming" => both_streaming(echo).await,
        "error-status" => error_status(echo).await,
        "padded-status" => padded_status(echo).await,
        "error-in-stream" => error_in_stream(echo).await,
        "cancel-unary" => cancel_unary(echo).await,
        "cancel-stream" => cancel_stream(echo).await,
        "graceful-restarts" => graceful_restarts(echo).await,
        "hard-stop" => hard_stop(echo).await,
        "deadline" => deadline(echo).await,
        _ => Err(format!("there is no case {case}").into()),
    }?;
    // A stream that the case has left open would hold this up.
    Ok(pool.close(Duration::MAX).await?)
}

async fn unary(echo: &mut Echo) -> Outcome {
    for length in [0, 5, LARGE] {
        let mut request = Request::new(pattern(length));
        request.metadata_mut().insert("x-token", length.into());
        let response = echo.say(request).await?;
        assert_eq!(response.metadata().get("x-token"), Some(&length.into()));
        assert!(response.into_inner() == pattern(length));
    }
    Ok(())
}

async fn many_at_once(echo: &mut Echo) -> Outcome {
    let start = |length| {
        let mut echo = echo.clone();
        smol::spawn(async move { echo.say(pattern(length)).await })
    };
    let calls: Vec<_> = (0..500).map(start).collect();
    for (length, call) in calls.into_iter().enumerate() {
        assert_eq!(call.await?.into_inner(), pattern(length));
    }
    Ok(())
}

async fn client_streaming(echo: &mut Echo) -> Outcome {
    let whole = pattern(LARGE);
    let pieces: Vec<_> = whole.chunks(1000).map(Bytes::copy_from_slice).collect();
    assert!(echo.join(stream::iter(pieces)).await?.into_inner() == whole);
    Ok(())
}

async fn server_streaming(echo: &mut Echo) -> Outcome {
    let whole = pattern(LARGE);
    let answers = echo.split(whole.clone()).await?.into_inner();
    let pieces: Vec<Bytes> = answers.try_collect().await?;
    assert!(pieces.iter().eq(whole.chunks(1000)));
    Ok(())
}

async fn both_streaming(echo: &mut Echo) -> Outcome {
    let (outbox, mut answers) = start_chat(echo).await?;
    for length in [0, 5, LARGE, 5] {
        outbox.send(pattern(length)).await?;
        assert!(answers.message().await? == Some(pattern(length)));
    }
    drop(outbox);
    assert_eq!(answers.message().await?, None);
    Ok(())
}

async fn error_status(echo: &mut Echo) -> Outcome {
    expect_failure(echo.say(Bytes::from("fail")).await.unwrap_err());
    Ok(())
}

/// grpcio sends the blank at the end of a status text as it is, where tonic would escape it.
async fn padded_status(echo: &mut Echo) -> Outcome {
    let alone = echo.say(Bytes::from("fail padded")).await.unwrap_err();
    let (outbox, mut answers) = start_chat(echo).await?;
    outbox.send("fail padded".into()).await?;
    for status in [alone, answers.message().await.unwrap_err()] {
        assert_eq!(status.code(), Code::NotFound, "{status}");
        assert_eq!(status.message(), "no such user:");
    }
    Ok(())
}

async fn error_in_stream(echo: &mut Echo) -> Outcome {
    let (outbox, mut answers) = start_chat(echo).await?;
    outbox.send("fail".into()).await?;
    expect_failure(answers.message().await.unwrap_err());
    outbox.closed().await; // the upload is dropped
    Ok(())
}

async fn cancel_unary(echo: &mut Echo) -> Outcome {
    let mut caller = echo.clone();
    let call = smol::spawn(async move { caller.say(Bytes::from("hang")).await });
    expect_event(echo, "hanging").await?;
    drop(call);
    expect_event(echo, "cancelled").await
}

async fn cancel_stream(echo: &mut Echo) -> Outcome {
    let (outbox, answers) = start_chat(echo).await?;
    outbox.send("hang".into()).await?;
    expect_event(echo, "hanging").await?;
    drop(answers);
    outbox.closed().await; // the upload is dropped
    expect_event(echo, "cancelled").await
}

async fn graceful_restarts(echo: &mut Echo) -> Outcome {
    let start = |caller| {
        let mut echo = echo.clone();
        smol::spawn(async move {
            let mut dropped_by_grpcio = 0;
            for call in 0..300 {
                if caller == 0 && call % 100 == 50 {
                    echo.say(Bytes::from("restart 30 0.3")).await?;
                }
                let message = Bytes::from(format!("once {caller} {call}"));
                let mut answer = echo.say(message.clone()).await;
                // grpcio answers so itself to a call that it has read and not begun when it stops (grpc/grpc#41785).
                if answer.as_ref().is_err_and(|it| it.message() == "CANCELLED") {
                    dropped_by_grpcio += 1;
                    answer = echo.say(message.clone()).await;
                }
                assert_eq!(answer?.into_inner(), message);
            }
            assert!(dropped_by_grpcio <= 3, "there are only three restarts");
            Outcome::Ok(())
        })
    };
    for caller in Vec::from_iter((0..8).map(start)) {
        caller.await?;
    }
    Ok(())
}

/// The server gives its calls a moment, and then stays away for longer than a call waits.
async fn hard_stop(echo: &mut Echo) -> Outcome {
    let mut caller = echo.clone();
    let unanswered = smol::spawn(async move { caller.say(Bytes::from("hang")).await });
    expect_event(echo, "hanging").await?;
    let (_outbox, mut answers) = start_chat(echo).await?;
    echo.say(Bytes::from("restart 0.3 7")).await?;
    let (before_body, within_body) = (
        unanswered.await.unwrap_err(),
        answers.message().await.unwrap_err(),
    );
    let while_down = echo.say(Bytes::new()).await.unwrap_err();
    assert!(
        while_down.message().contains("cannot connect"),
        "{while_down}"
    );
    for status in [before_body, within_body, while_down] {
        assert_eq!(status.code(), Code::Unavailable, "{status}");
    }
    expect_event(echo, "cancelled").await
}

async fn deadline(echo: &mut Echo) -> Outcome {
    fn hurried<T>(message: T) -> Request<T> {
        let mut request = Request::new(message);
        request.set_timeout(Duration::from_millis(500));
        request
    }
    let before_body = echo.say(hurried(Bytes::from("hang"))).await.unwrap_err();
    let messages = stream::once(Bytes::from("first")).chain(stream::pending());
    let mut answers = echo.chat(hurried(messages)).await?.into_inner();
    assert_eq!(answers.message().await?, Some("first".into()));
    for status in [before_body, answers.message().await.unwrap_err()] {
        assert_eq!(status.code(), Code::DeadlineExceeded, "{status}");
    }
    expect_event(echo, "hanging").await?;
    expect_event(echo, "cancelled").await
}

/// Gives a call that has had one answer, and is open both ways.
async fn start_chat(echo: &mut Echo) -> Result<(Sender<Bytes>, Streaming<Bytes>), BoxError> {
    let (outbox, messages) = smol::channel::unbounded();
    outbox.send(Bytes::from("first")).await?;
    let mut answers = echo.chat(messages).await?.into_inner();
    assert_eq!(answers.message().await?, Some("first".into()));
    Ok((outbox, answers))
}

async fn expect_event(echo: &mut Echo, event: &str) -> Outcome {
    assert_eq!(echo.next_event(Bytes::new()).await?.into_inner(), event);
    Ok(())
}

fn expect_failure(status: Status) {
    assert_eq!(status.code(), Code::NotFound, "{status}");
    assert_eq!(status.message(), "100% übel");
}
