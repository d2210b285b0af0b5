//! An HTTP/2 client and server as machines.

#![allow(warnings)]

use std::task::Poll;

use sansmux::http2::{
    ClientSession, Config, Field, Headers, PeerSettings, ServerSession, Setting, code,
};
use sansmux::testing::Pair;
use sansmux::{Error, ErrorCode, ErrorKind, Event, StreamKey, Streams};

fn main() -> Result<(), Error> {
    header_lists();
    codes();
    exchange()?;
    refusals()?;
    settings()
}

fn connect(server: Config) -> Pair<ClientSession, ServerSession> {
    Pair::new(
        ClientSession::new(Config::default()),
        ServerSession::new(server),
    )
}

#[track_caller]
fn ready<T>(poll: Poll<Result<T, Error>>) -> Result<T, Error> {
    match poll {
        Poll::Ready(result) => result,
        Poll::Pending => panic!("still pending"),
    }
}

fn post() -> Headers {
    Headers::request("POST", b"https", String::from("example.com"), "/")
}

fn header_lists() {
    const EMPTY: Headers = Headers::new();
    let mut headers = EMPTY;
    assert!(headers.is_empty());
    headers.push("accept", b"*/*");
    headers.push_sensitive(String::from("cookie"), vec![b'a']);
    let value: Option<&[u8]> = headers.get("accept");
    assert_eq!(value, Some(&b"*/*"[..]));

    let fields: Vec<Field<'_>> = headers.iter().clone().collect();
    let Field {
        name,
        value,
        sensitive,
        ..
    } = fields[1];
    let parts: (&[u8], &[u8], bool) = (name, value, sensitive);
    assert_eq!(parts, (&b"cookie"[..], &b"a"[..], true));
    assert_eq!(
        [headers.status(), Headers::response(404_u16).status()],
        [None, Some(404_u16)]
    );
}

fn codes() {
    const IN_ORDER: [ErrorCode; 14] = [
        code::NO_ERROR,
        code::PROTOCOL_ERROR,
        code::INTERNAL_ERROR,
        code::FLOW_CONTROL_ERROR,
        code::SETTINGS_TIMEOUT,
        code::STREAM_CLOSED,
        code::FRAME_SIZE_ERROR,
        code::REFUSED_STREAM,
        code::CANCEL,
        code::COMPRESSION_ERROR,
        code::CONNECT_ERROR,
        code::ENHANCE_YOUR_CALM,
        code::INADEQUATE_SECURITY,
        code::HTTP_1_1_REQUIRED,
    ];
    assert!(IN_ORDER.into_iter().map(ErrorCode::get).eq(0..14));
}

fn exchange() -> Result<(), Error> {
    let mut pair = connect(Config::default());
    let trailers = Headers::new().with("checksum", "1");
    let near: StreamKey = pair.client.open(post().with("content-length", "4"))?;
    assert_eq!(ready(pair.client.write(near, b"ping"))?, 4);
    let () = pair.client.finish_with_trailers(near, trailers.clone())?;
    pair.settle();

    let accepted: Option<(StreamKey, Headers)> = ready(pair.server.accept())?;
    let (far, request) = accepted.expect("a request");
    assert_eq!(request.get(":method"), Some(&b"POST"[..]));
    assert_eq!(pair.server.body_length(far), Some(4_u64));
    assert_eq!(ready(pair.server.recv_to_end(far, 80))?, "ping");
    let received: Option<&Headers> = pair.server.trailers(far)?;
    assert_eq!(received, Some(&trailers));

    let () = pair.server.respond(far, Headers::response(103))?;
    pair.server
        .respond(far, Headers::response(200).with("content-length", "5"))?;
    assert_eq!(ready(pair.server.write(far, b"pong!"))?, 5);
    let () = pair.server.finish_with_trailers(far, trailers.clone())?;
    pair.settle();

    let hint: Option<Headers> = ready(pair.client.informational(near))?;
    assert_eq!(hint.expect("a 1xx response").status(), Some(103));
    let response: Headers = ready(pair.client.response(near))?;
    assert_eq!(response.status(), Some(200));
    assert_eq!(pair.client.body_length(near), Some(5_u64));
    assert_eq!(ready(pair.client.recv_to_end(near, 80))?, "pong!");
    let received: Option<&Headers> = pair.client.trailers(near)?;
    assert_eq!(received, Some(&trailers));
    Ok(())
}

fn refusals() -> Result<(), Error> {
    let mut pair = connect(Config::default());
    assert_eq!(
        pair.client.open(Headers::new()).unwrap_err().kind(),
        ErrorKind::Misuse
    );
    let near: StreamKey = pair.client.try_open(post())?;
    pair.settle();
    let (far, _) = ready(pair.server.accept())?.expect("a request");
    pair.server.reset(far, Some(code::REFUSED_STREAM));
    pair.settle();

    let error = ready(pair.client.response(near)).unwrap_err();
    assert_eq!(error.code(), Some(code::REFUSED_STREAM));
    assert!(error.is_retry_safe());
    let rejection: Option<Error> = pair.server.last_rejection();
    assert!(rejection.is_none());
    Ok(())
}

fn settings() -> Result<(), Error> {
    let mut pair = connect(Config::default().max_peer_streams(9));
    assert!(pair.client.peer_settings().is_pending());
    pair.settle();
    assert!(std::iter::from_fn(|| pair.client.poll_event()).any(|event| event == Event::Settings));

    for setting in [
        Setting::InitialWindowSize(70_000_u32),
        Setting::HeaderTableSize(512_u32),
        Setting::MaxFrameSize(20_000_u32),
        Setting::MaxHeaderListSize(9_000_u32),
        Setting::ExtendedConnect,
    ] {
        let () = pair.server.change_setting(setting)?;
    }
    let () = pair.client.change_setting(Setting::MaxFrameSize(30_000))?;
    pair.settle();

    let PeerSettings {
        header_table_size,
        max_concurrent_streams,
        initial_window_size,
        max_frame_size,
        max_header_list_size,
        extended_connect,
        ..
    } = ready(pair.client.peer_settings())?;
    let sizes: [u32; 3] = [initial_window_size, header_table_size, max_frame_size];
    assert_eq!(sizes, [70_000, 512, 20_000]);
    let limits: [Option<u32>; 2] = [max_concurrent_streams, max_header_list_size];
    assert_eq!(limits, [Some(9), Some(9_000)]);
    assert!(extended_connect);
    let of_client: PeerSettings = ready(pair.server.peer_settings())?;
    assert_eq!(of_client.max_frame_size, 30_000);
    Ok(())
}
