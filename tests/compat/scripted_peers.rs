//! Scripted peers on both wires, and the names of what a peer can do wrong.

#![allow(warnings)]

use sansmux::http::{Client, Server};
use sansmux::testing::script::http2::{flag, kind};
use sansmux::testing::script::{Peer, http2, yamux};
use sansmux::testing::{Faults, Sim, explore};
use sansmux::{Connection, Misbehaviour};

type Outcome = Result<(), Box<dyn std::error::Error>>;

fn main() {
    explore(0..2, async |sim| yamux_client(sim).await.unwrap());
    explore(0..2, async |sim| http2_client(sim).await.unwrap());
    explore(0..2, async |sim| http2_server(sim).await.unwrap());
    frames_as_bytes();
}

async fn yamux_client(sim: Sim) -> Outcome {
    use yamux::{ACK, FIN, Frame, Kind, RST, SYN};
    let (near, far) = sim.link(Faults::default());
    let (server, driver) = Connection::server(near, sim.clock(), Default::default());
    sim.spawn(driver);
    let mut client: Peer<Frame> = Peer::yamux(&sim, far);
    let script = [
        Frame::signal(1, SYN),
        Frame::window_update(1, 10),
        Frame::data(1, b"hi"),
        Frame::header(Kind::Data, FIN, 1, 0),
        Frame::ping(7),
    ];
    client.send(script).await?;
    let mut stream = server.accept().await?.unwrap();
    assert_eq!(stream.recv_to_end(2).await?, "hi");
    stream.reset();
    let frames = client.drain_answering().await?;
    assert!(frames.contains(&Frame::ping(7).answer().unwrap()));
    assert!(frames.iter().any(|it| it.signals(ACK)) && frames.iter().any(|it| it.signals(RST)));
    Ok(())
}

async fn http2_client(sim: Sim) -> Outcome {
    use http2::Frame;
    let (near, far) = sim.link(Faults::default());
    let (server, driver) = Server::new(near, sim.clock(), Default::default());
    sim.spawn(driver);
    let mut client: Peer<Frame> = Peer::http2_client(&sim, far);
    let head = [
        (":method", "POST"),
        (":scheme", "http"),
        (":authority", "a"),
        (":path", "/"),
    ];
    let script = [
        Frame::settings(&[(3, 100)]),
        Frame::headers(1, &head),
        Frame::data(1, "hi").end_stream(),
        Frame::window_update(0, 10),
    ];
    client.send(script).await?;
    let (mut request, responder) = server.accept().await?.unwrap();
    assert_eq!(request.body_mut().recv_to_end(2).await?, "hi");
    responder.respond(http::Response::new(()))?.finish()?;
    let frames = client.drain_answering().await?;
    assert!(frames.contains(&Frame::settings_ack()));
    assert!(frames.iter().any(|it| it.field(":status") == Some("200")));
    assert!(frames.iter().any(|it| it.stream == 1 && it.ends_stream()));

    client.send([Frame::new(kind::PING, 0, 0, [0; 7])]).await?;
    let error = server.closed().await.unwrap_err();
    assert_eq!(error.misbehaviour(), Some(Misbehaviour::MalformedFrame));
    Ok(())
}

async fn http2_server(sim: Sim) -> Outcome {
    use http2::Frame;
    let (near, far) = sim.link(Faults::default());
    let (client, driver) = Client::new(near, sim.clock(), Default::default());
    sim.spawn(driver);
    let mut server = Peer::http2_server(&sim, far);
    server.send([Frame::settings(&[])]).await?;
    let request = http::Request::get("http://a/").body(())?;
    let (_upload, response) = client.open(request).await?;
    let fields: Vec<(String, String)> = loop {
        let frame = server.recv().await?.unwrap();
        if frame.kind == kind::HEADERS {
            break frame.fields;
        }
    };
    assert!(fields.contains(&(":path".into(), "/".into())));
    let script = [Frame::reset(1, 7), Frame::go_away(0, 0)];
    server.send(script).await?;
    assert!(response.await.unwrap_err().is_retry_safe());
    Ok(())
}

fn frames_as_bytes() {
    let (ping, mut bytes) = (http2::Frame::ping(1), Vec::new());
    ping.answer().unwrap().encode(&mut bytes);
    let parsed = http2::Frame::parse(&mut &bytes[..]).unwrap();
    assert_eq!((parsed.flags, parsed.payload.len()), (flag::ACK, 8));
    assert_eq!(parsed, ping.with(flag::ACK));

    let (frame, mut bytes) = (yamux::Frame::go_away(1), Vec::new());
    frame.encode(&mut bytes);
    let expected = yamux::Frame {
        kind: yamux::Kind::GoAway,
        flags: 0,
        stream: 0,
        length: 1,
        payload: Vec::new(),
    };
    assert_eq!(yamux::Frame::parse(&mut bytes).unwrap(), Some(expected));
}

// The rest is checked and never called.

fn names(frame: yamux::Frame) {
    use Misbehaviour::*;
    use {flag::*, kind::*};
    let _: [u8; 16] = [
        DATA,
        HEADERS,
        PRIORITY,
        RST_STREAM,
        SETTINGS,
        PUSH_PROMISE,
        PING,
        GOAWAY,
        WINDOW_UPDATE,
        CONTINUATION,
        PRIORITY_UPDATE,
        ACK,
        END_STREAM,
        END_HEADERS,
        PADDED,
        HAS_PRIORITY,
    ];
    let _: [Misbehaviour; 19] = [
        WrongProtocol,
        MalformedFrame,
        UnexpectedFrame,
        InvalidStreamId,
        FlowControl,
        DataAfterFinish,
        InvalidSetting,
        Compression,
        MalformedMessage,
        HeadersTooLarge,
        ContinuationFlood,
        RapidReset,
        ProvokedResets,
        EmptyFrameFlood,
        UnreadReplies,
        SlowHeaderBlock,
        UnacknowledgedSettings,
        MalformedNegotiation,
        ProposalFlood,
    ];
    match frame.kind {
        yamux::Kind::Data | yamux::Kind::WindowUpdate | yamux::Kind::Ping | yamux::Kind::GoAway => {
        }
    }
}
