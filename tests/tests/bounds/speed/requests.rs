//! A server's allocations for a request with a browser's fields.

use std::future::ready;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use allocation_counter::measure;
use bytes::{Buf, Bytes};
use http::{Request, Response};
use http_body_util::Full;
use sansmux::http::Server;
use sansmux::http2::{ClientSession, Config, Headers, ServerSession};
use sansmux::{Action, Budget, Error, Machine, RecvHalf, Streams, Time};

const IN_FLIGHT: u64 = 100;

fn browser() -> Headers {
    let fields = [
        (
            "user-agent",
            "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0",
        ),
        (
            "accept",
            "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8",
        ),
        ("accept-encoding", "gzip, deflate, br, zstd"),
        ("accept-language", "en-US,en;q=0.9"),
        ("referer", "https://example.com/"),
        ("sec-fetch-dest", "document"),
        ("sec-fetch-mode", "navigate"),
        ("x-custom", "a name that nobody knows"),
        ("cookie", "session=0123456789abcdef0123456789abcdef"),
    ];
    let head = Headers::request("GET", "https", "example.com", "/search?q=1");
    fields
        .iter()
        .fold(head, |head, (name, value)| head.with(name, value))
}

/// Carries out a machine's actions, and appends what it writes.
fn drain(machine: &mut impl Machine, into: &mut Vec<u8>) {
    while let Some(action) = machine.poll_action(Time::ZERO) {
        match action {
            Action::NeedWrite(mut batch) => {
                batch
                    .slices()
                    .for_each(|slice| into.extend_from_slice(slice));
                batch.advance(batch.remaining());
                machine.write_done(Time::ZERO, batch);
            }
            _ => machine.flush_done(Time::ZERO),
        }
    }
}

/// The path and the two parts of the field map are what `http::Request` forces. The rest are the boxes of the
/// service's future and of the response's body.
#[test]
fn a_request_with_a_browsers_fields_allocates_five_times() {
    let config = Config::default()
        .untrusted(&Budget::new(256 << 20))
        .unwrap();
    let (server, mut port) = Server::with_port(ServerSession::new(config.inline_handlers(true)));
    let service = tower::service_fn(|request: Request<RecvHalf>| {
        assert_eq!(request.headers().len(), 9);
        ready(Ok::<_, Error>(Response::new(Full::new(
            Bytes::from_static(b"hello"),
        ))))
    });
    let mut serving = pin!(server.serve(service, |_| panic!("no handler has to wait")));
    let mut client = ClientSession::new(Config::default());
    let (mut requests, mut responses) = (Vec::new(), Vec::with_capacity(1 << 20));
    let mut allocations = 0;
    for _ in 0..4 {
        let keys = Vec::from_iter((0..IN_FLIGHT).map(|_| client.open(browser()).unwrap()));
        keys.iter().for_each(|key| client.finish(*key).unwrap());
        drain(&mut client, &mut requests);
        let counts = measure(|| {
            port.receive(Time::ZERO, &requests);
            assert!(
                serving
                    .as_mut()
                    .poll(&mut Context::from_waker(Waker::noop()))
                    .is_pending()
            );
            drain(&mut port, &mut responses);
        });
        allocations = counts.count_total;
        client.receive(Time::ZERO, &responses);
        for key in keys {
            assert!(matches!(client.recv_to_end(key, 5), Poll::Ready(Ok(body)) if body == "hello"));
            client.release_send(key);
            client.release_recv(key);
        }
        requests.clear();
        responses.clear();
    }
    assert!(
        allocations <= 5 * IN_FLIGHT + 5,
        "{allocations} for {IN_FLIGHT} requests"
    );
}
