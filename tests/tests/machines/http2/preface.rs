//! How a connection starts (RFC 9113, 3.4).

use crate::http2::support::*;

const TLS_HELLO: &[u8] = b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03 and random bytes";

fn check_openings<S: Role>(rows: &[(&[u8], &'static str)]) {
    let connect = || Peer::<S>::silent(Config::default());
    check_rows(connect, rows, |peer, (bytes, words)| {
        peer.feed_bytes(bytes);
        peer.judge(ConnectionError(PROTOCOL_ERROR, words), None)
    });
}

#[test]
fn a_server_says_what_came_instead_of_the_preface() {
    check_openings::<ServerSession>(&[
        (b"GET / HTTP/1.1\r\nHost: example.com\r\n\r\n", "HTTP/1"),
        (b"GET / HTTP/1.0\r\n\r\n", "HTTP/1"),
        (
            b"POST /a/path/longer/than/the/preface HTTP/1.1\r\n",
            "HTTP/1",
        ),
        (b"PUT / HTTP/1.1\r\n\r\n", "HTTP/1"),
        (b"OPTIONS * HTTP/1.1\r\n\r\n", "HTTP/1"),
        (TLS_HELLO, "TLS"),
        (b"INVALID CONNECTION PREFACE\r\n\r\n", "preface"),
        (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\r", "preface"),
        (&encoded(&[Frame::settings(&[])]), "preface"),
    ]);
}

#[test]
fn a_client_says_what_came_instead_of_settings() {
    check_openings::<ClientSession>(&[
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", "HTTP/1"),
        (TLS_HELLO, "TLS"),
        (b"\x15\x03\x03\x00\x02\x02\x46", "TLS"),
        (b"SSH-2.0-OpenSSH_9.2\r\n", "SETTINGS"),
    ]);
}

#[test]
fn a_short_opening_is_named_without_waiting_for_more() {
    let mut server = Server::silent(Config::default());
    server.feed_bytes(b"GET / HTTP/1.0\r\n\r\n");
    server.output();
    assert!(failure(server.accept()).to_string().contains("HTTP/1"));

    let mut client = Client::silent(Config::default());
    let key = client.request(GET);
    client.feed_bytes(b"\x15\x03\x03\x00\x02\x02\x46");
    client.receive_eof();
    assert!(failure(client.response(key)).to_string().contains("TLS"));
}

fn the_first_frame_must_be_settings<S: Role>() {
    let rows = [
        Frame::ping(0),
        Frame::settings_ack(),
        Frame::window_update(0, 1),
        Frame::headers(1, S::INBOUND),
        Frame::new(0xff, 0, 0, []),
    ];
    let connect = || Peer::<S>::silent(Config::default());
    check_rows(connect, rows, |peer, frame| {
        peer.feed_magic();
        peer.feed(std::slice::from_ref(frame));
        peer.judge(ConnectionError(PROTOCOL_ERROR, "SETTINGS"), None)
    });
}

fn own_settings_go_first_whatever_is_owed<S: Role>() {
    for input in [Frame::settings(&[]), Frame::data(0, "x")] {
        let mut peer = Peer::<S>::silent(Config::default());
        peer.ping();
        peer.feed_magic();
        let first = &peer.exchange(&[input])[0];
        assert_eq!((first.kind, first.flags), (SETTINGS, 0));
    }
}

fn a_peer_that_never_completes_its_preface_is_given_up<S: Role>() {
    let mut peer = Peer::<S>::silent(Config::default());
    peer.feed_magic();
    peer.wait(9 * SECOND);
    peer.feed_bytes(&[0, 0, 6, SETTINGS, 0, 0, 0, 0, 0]);
    assert!(peer.outcome().is_none() && peer.settings().is_pending());
    peer.wait(SECOND);
    let error = peer.outcome().unwrap().unwrap_err();
    assert!(error.to_string().contains("handshake_timeout"), "{error}");
    assert!(peer.events().contains(&Event::Settings));
    assert_eq!(failure(peer.settings()).kind(), ErrorKind::TimedOut);
}

in_both_roles! {
    the_first_frame_must_be_settings,
    own_settings_go_first_whatever_is_owed,
    a_peer_that_never_completes_its_preface_is_given_up,
}
