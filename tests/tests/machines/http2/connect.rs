//! Tunnels (RFC 9113, 8.5; RFC 8441).

use crate::http2::support::*;

const CONNECT: &Fields = &[(":method", "CONNECT"), (":authority", "example.com:443")];
const PROTOCOL: &Fields = &[(":protocol", "websocket")];

fn extended() -> Vec<(&'static str, &'static str)> {
    plus(&request_line("CONNECT"), PROTOCOL)
}

fn willing_server() -> Server {
    Server::with(Config::default().extended_connect(true), &[])
}

fn allowed_client() -> Client {
    Client::with(Config::default(), &[(ENABLE_CONNECT_PROTOCOL, 1)])
}

/// Stream 1 is a tunnel with no bytes in it yet.
fn assert_is_a_pipe<S: Role>(peer: &mut Peer<S>, key: StreamKey) {
    assert_misuse(peer.send_trailers(key, headers(&[("a", "b")])));
    peer.exchange(&[Frame::data(1, "in").end_stream()]);
    assert_eq!(peer.read_to_end(key), b"in");
    peer.put(key, "out");
    peer.finish(key).unwrap();
    assert_eq!(peer.output(), [Frame::data(1, "out").end_stream()]);
}

#[test]
fn a_tunnel_carries_bytes_and_closes_by_halves() {
    for request in [CONNECT, &extended()] {
        let mut server = willing_server();
        let key = server.request(request);
        server.respond(key, headers(OK)).unwrap();
        assert_is_a_pipe(&mut server, key);

        // A length in the response is to be ignored (RFC 9110, 9.3.6).
        for response in [
            &plus(OK, &[("content-length", "0")])[..],
            &[(":status", "204")],
        ] {
            let mut client = allowed_client();
            let key = client.request(request);
            client.feed(&[Frame::headers(1, response)]);
            assert_is_a_pipe(&mut client, key);
        }
    }
}

#[test]
fn a_tunnel_takes_no_trailers_but_a_refusal_does() {
    let forbidden = StreamError(PROTOCOL_ERROR, "CONNECT");
    let trailers = || Frame::headers(1, &[("a", "b")]).end_stream();
    for (status, verdict) in [("200", forbidden), ("403", Tolerated)] {
        let mut client = Client::new();
        let key = client.request(CONNECT);
        client.feed(&[Frame::headers(1, &[(":status", status)]), trailers()]);
        client.judge_stream(key, verdict).unwrap();
    }
    let mut server = Server::new();
    let key = server.request(CONNECT);
    server.respond(key, headers(OK)).unwrap();
    server.feed(&[trailers()]);
    server.judge_stream(key, forbidden).unwrap();
}

#[test]
fn a_connect_with_the_wrong_pseudo_headers_is_malformed_both_ways() {
    let rows = [
        (vec![(":method", "CONNECT")], ":authority"),
        (plus(CONNECT, &[(":scheme", "https")]), "CONNECT"),
        (plus(CONNECT, &[(":path", "/")]), "CONNECT"),
        (plus(CONNECT, &[PROTOCOL[0], (":path", "/")]), ":scheme"),
        (plus(CONNECT, &[PROTOCOL[0], (":scheme", "https")]), ":path"),
        (plus(GET, PROTOCOL), ":protocol"),
        (plus(&extended(), PROTOCOL), "pseudo"),
    ];
    check_rows(willing_server, rows, |server, (fields, words)| {
        assert_misuse(allowed_client().open(headers(fields)));
        server.judge_message(
            &[Frame::headers(1, fields)],
            StreamError(PROTOCOL_ERROR, words),
        )
    });
}

#[test]
fn a_server_takes_extended_connect_once_it_has_offered_it() {
    let mut server = Server::new();
    let verdict = StreamError(PROTOCOL_ERROR, ":protocol");
    server
        .judge_message(&[Frame::headers(1, &extended())], verdict)
        .unwrap();
    server.change_setting(Setting::ExtendedConnect).unwrap();
    assert_eq!(
        server.output(),
        [Frame::settings(&[(ENABLE_CONNECT_PROTOCOL, 1)])]
    );
    server
        .judge_message(&[Frame::headers(3, &extended())], Tolerated)
        .unwrap();
}

#[test]
fn a_client_sends_extended_connect_only_once_it_is_offered() {
    for mut client in [Client::silent(Config::default()), Client::new()] {
        let error = client.open(headers(&extended())).unwrap_err();
        assert!(error.to_string().contains("extended CONNECT"), "{error}");
        client.exchange(&[Frame::settings(&[(ENABLE_CONNECT_PROTOCOL, 1)])]);
        assert!(ready(client.peer_settings()).unwrap().extended_connect);
        client.open(headers(&extended())).unwrap();
        assert_eq!(client.output()[0].field(":protocol"), Some("websocket"));
    }
}

#[test]
fn the_offer_cannot_be_taken_back() {
    let mut client = allowed_client();
    client.feed(&[Frame::settings(&[(ENABLE_CONNECT_PROTOCOL, 0)])]);
    client.assert_failed(PROTOCOL_ERROR, "ENABLE_CONNECT_PROTOCOL");
}
