//! What the feature `tracing` reports, and what it never does.

use std::fmt::{Debug, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use sansmux::http2::{self, ClientSession, Headers, ServerSession};
use sansmux::negotiate::Plan;
use sansmux::testing::Pair;
use sansmux::{Machine, Streams, Time, yamux};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber, field::Field};

const SECRET: &str = "s3cret";

struct Log(Arc<Mutex<String>>);

impl Subscriber for Log {
    fn event(&self, event: &Event<'_>) {
        let mut log = self.0.lock().unwrap();
        write!(
            log,
            "\n{} {}",
            event.metadata().level(),
            event.metadata().target()
        )
        .unwrap();
        event.record(&mut |field: &Field, value: &dyn Debug| match field.name() {
            "connection" => {}
            // Its connection's number depends on the other tests.
            "key" => write!(
                log,
                " key={}",
                format!("{value:?}").split_once('.').unwrap().1
            )
            .unwrap(),
            "message" => write!(log, " {value:?}").unwrap(),
            name => write!(log, " {name}={value:?}").unwrap(),
        });
    }

    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[track_caller]
fn assert_logs(scenario: impl FnOnce(), lines: &[&str]) {
    let log = Arc::<Mutex<String>>::default();
    tracing::subscriber::with_default(Log(log.clone()), scenario);
    let log = log.lock().unwrap();
    for line in lines {
        assert!(log.contains(line), "no {line:?} in:{log}");
    }
    assert!(!log.contains(SECRET), "{log}");
}

#[test]
fn yamux_reports_its_frames_and_no_payload() {
    let scenario = || {
        let config = yamux::Config::default;
        let mut pair = Pair::new(
            yamux::Session::client(config()),
            yamux::Session::server(config()),
        );
        let sent = pair.client.open().unwrap();
        // The listener takes the payload for a proposal, and quotes it in its error.
        let payload = format!("\x13/multistream/1.0.0\n\x08/{SECRET}\n");
        let _ = pair.client.write(sent, payload.as_bytes());
        pair.client.finish(sent).unwrap();
        let received = pair
            .run_until(|pair| pair.server.accept())
            .unwrap()
            .unwrap()
            .unwrap();
        pair.server
            .negotiate(received, &Plan::listen(["/a"]).unwrap())
            .unwrap();
        let refusal = pair
            .run_until(|pair| pair.server.negotiation_step(received))
            .unwrap();
        assert!(refusal.unwrap_err().to_string().contains(SECRET));
        pair.client.close(Duration::from_secs(1));
        pair.settle();
    };
    assert_logs(
        scenario,
        &[
            "DEBUG sansmux connection started",
            "DEBUG sansmux stream opened stream=1 key=0",
            "DEBUG sansmux stream opened by the peer stream=1 key=0",
            "TRACE sansmux frame sent kind=Data flags=0 stream=1 length=29",
            "TRACE sansmux frame received kind=Data flags=0 stream=1 length=29",
            r#"received=29 failure="Unsupported""#,
            "DEBUG sansmux connection closing",
            "DEBUG sansmux connection ended",
        ],
    );
}

#[test]
fn http2_reports_its_frames_and_no_header_value() {
    let scenario = || {
        let config = http2::Config::default;
        let mut pair = Pair::new(ClientSession::new(config()), ServerSession::new(config()));
        let request = Headers::request("POST", "http", SECRET, format!("/{SECRET}"));
        let sent = pair.client.open(request.with("cookie", SECRET)).unwrap();
        let _ = pair.client.write(sent, SECRET.as_bytes());
        pair.settle();
        let malformed = [b"\0\0\x0a\x01\x05\0\0\0\x03\0\x01X\x06", SECRET.as_bytes()].concat();
        pair.server.receive(Time::ZERO, &malformed);
        let go_away = [
            b"\0\0\x0e\x07\0\0\0\0\0\0\0\0\0\0\0\0\x02",
            SECRET.as_bytes(),
        ]
        .concat();
        pair.client.receive(Time::ZERO, &go_away);
        pair.settle();
    };
    assert_logs(
        scenario,
        &[
            r#"TRACE sansmux frame sent kind="HEADERS" flags=4 stream=1"#,
            r#"TRACE sansmux frame received kind="DATA" flags=0 stream=1 length=6"#,
            r#"request rejected stream=3 failure="HTTP/2 PROTOCOL_ERROR: malformed message"#,
            r#"connection ended failure="Aborted by the peer, with code 2""#,
        ],
    );
}
