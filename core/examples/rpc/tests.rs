//! No runtime, socket or real clock: each test runs on the kit, under 20 interleavings.

use std::future::{pending, ready};

use sansmux::ErrorKind;
use sansmux::testing::{Faults, Pattern, Pipe, Sim, explore};

use super::*;

const SEEDS: std::ops::Range<u64> = 0..20;

/// The two ends of a rough link, and its direction towards the client.
fn connect(sim: &Sim) -> (Client, Server, Pipe) {
    let (near, far) = sim.link(Faults::default().short_io(true).pending(true));
    let to_client = far.outgoing();
    let (client, driver) = Client::new(near, sim.clock());
    sim.spawn(driver);
    let (server, driver) = Server::new(far, sim.clock());
    sim.spawn(driver);
    (client, server, to_client)
}

/// Starts a call, and gives both of its ends.
async fn start_call(
    sim: &Sim,
    (client, server): (&Client, &Server),
    request: impl Into<Bytes>,
) -> (impl Future<Output = Result<Bytes, CallError>>, Call) {
    let (client, request) = (client.clone(), request.into());
    let response = sim.spawn(async move { client.call(request).await });
    (response, server.accept().await.unwrap().unwrap())
}

fn echo(request: Bytes) -> impl Future<Output = Result<Bytes, String>> {
    ready(Ok(request))
}

fn stream_failure(outcome: Result<Bytes, CallError>) -> ErrorKind {
    match outcome {
        Err(CallError::Stream(error)) => error.kind(),
        other => panic!("the stream did not fail: {other:?}"),
    }
}

#[test]
fn messages_of_every_allowed_size_arrive_whole() {
    explore(SEEDS, async |sim| {
        let (client, server, _) = connect(&sim);
        for size in [0, 1, MAX_MESSAGE] {
            let request = Pattern::new(1).bytes(0, size);
            let (response, call) = start_call(&sim, (&client, &server), request.clone()).await;
            call.answer(echo).await.unwrap();
            assert!(response.await.unwrap() == request);
        }
    });
}

#[test]
fn a_call_overtakes_an_earlier_one() {
    explore(SEEDS, async |sim| {
        let (client, server, _) = connect(&sim);
        let first = start_call(&sim, (&client, &server), "first").await;
        let second = start_call(&sim, (&client, &server), "second").await;
        for ((response, call), expected) in [(second, "second"), (first, "first")] {
            call.answer(echo).await.unwrap();
            assert_eq!(response.await.unwrap(), expected);
        }
    });
}

#[test]
fn a_rejection_carries_its_reason() {
    explore(SEEDS, async |sim| {
        let (client, server, _) = connect(&sim);
        let (response, call) = start_call(&sim, (&client, &server), "please").await;
        call.answer(async |_| Err("no".into())).await.unwrap();
        assert!(matches!(response.await, Err(CallError::Rejected(reason)) if reason == "no"));
    });
}

#[test]
fn an_unknown_status_is_malformed() {
    explore(SEEDS, async |sim| {
        let (client, server, _) = connect(&sim);
        let (response, Call(mut stream)) = start_call(&sim, (&client, &server), "").await;
        stream.send("?".into()).await.unwrap();
        stream.finish().unwrap();
        assert!(matches!(response.await, Err(CallError::Malformed)));
    });
}

#[test]
fn an_oversized_request_costs_only_its_own_call() {
    explore(SEEDS, async |sim| {
        let (client, server, _) = connect(&sim);
        let (response, call) = start_call(&sim, (&client, &server), vec![0; MAX_MESSAGE + 1]).await;
        let refusal = call.answer(echo).await.unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::LimitExceeded);
        assert_eq!(stream_failure(response.await), ErrorKind::Reset);

        let (response, call) = start_call(&sim, (&client, &server), "small").await;
        call.answer(echo).await.unwrap();
        assert_eq!(response.await.unwrap(), "small");
    });
}

#[test]
fn a_timeout_cancels_the_handler() {
    explore(SEEDS, async |sim| {
        let (client, server, _) = connect(&sim);
        let handler = sim.spawn(async move {
            let call = server.accept().await.unwrap().unwrap();
            (call.answer(|_| pending()).await, server)
        });
        let hour = Duration::from_secs(3600);
        let outcome = client.call_within("".into(), hour, sim.clock()).await;
        assert!(matches!(outcome, Err(CallError::TimedOut)));
        assert_eq!(handler.await.0.unwrap_err().kind(), ErrorKind::Reset);
        assert_eq!(sim.elapsed(), hour);
    });
}

#[test]
fn a_silent_server_fails_the_call() {
    explore(SEEDS, async |sim| {
        let (client, server, to_client) = connect(&sim);
        let (response, _call) = start_call(&sim, (&client, &server), "").await;
        to_client.black_hole();
        // Either end's keep-alive may be the first to notice.
        let kind = stream_failure(response.await);
        assert!(
            matches!(kind, ErrorKind::TimedOut | ErrorKind::ConnectionLost),
            "{kind:?}"
        );
    });
}

#[test]
fn the_server_sees_the_client_leave() {
    explore(SEEDS, async |sim| {
        let (client, server, _) = connect(&sim);
        drop(client);
        assert!(server.accept().await.unwrap().is_none());
    });
}
