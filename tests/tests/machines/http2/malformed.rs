//! The rules of a message, inbound and outbound (RFC 9113, 8.1.1 to 8.3).

use crate::http2::support::*;

/// A list, and words of the rule that it breaks.
type Row = (Vec<(&'static str, &'static str)>, &'static str);

const BAD_FIELDS: [(&str, &str, &str); 23] = [
    ("", "x", "name"),
    ("Upper", "x", "name"),
    ("a b", "x", "name"),
    ("a:b", "x", "name"),
    ("a\0", "x", "name"),
    ("a\x7f", "x", "name"),
    ("é", "x", "name"),
    ("a", "x\0y", "value"),
    ("a", "x\ry", "value"),
    ("a", "x\ny", "value"),
    ("a", " x", "value"),
    ("a", "x ", "value"),
    ("a", "\tx", "value"),
    ("a", "x\t", "value"),
    ("connection", "keep-alive", "connection"),
    ("proxy-connection", "close", "connection"),
    ("keep-alive", "timeout=5", "connection"),
    ("transfer-encoding", "chunked", "connection"),
    ("upgrade", "h2c", "connection"),
    ("te", "gzip", "trailers"),
    ("te", "trailers, deflate", "trailers"),
    (":unknown", "x", "pseudo"),
    (":", "x", "pseudo"),
];

fn with_bad_fields(base: &Fields<'static>) -> Vec<Row> {
    let row = |(name, value, words)| (plus(base, &[(name, value)]), words);
    BAD_FIELDS.map(row).into()
}

fn bad_heads(is_request: bool) -> Vec<Row> {
    let (base, other) = if is_request { (GET, OK) } else { (OK, GET) };
    let mut rows = with_bad_fields(base);
    rows.push((plus(&[("a", "b")], base), "pseudo"));
    for field in base.iter().chain(other) {
        rows.push((plus(base, &[*field]), "pseudo"));
    }
    for length in [
        "",
        "x",
        "-1",
        "+1",
        "1.0",
        "0x1",
        "1,2",
        "99999999999999999999",
    ] {
        rows.push((plus(base, &[("content-length", length)]), "content-length"));
    }
    let lengths = [("content-length", "1"), ("content-length", "2")];
    rows.push((plus(base, &lengths), "content-length"));
    rows.extend(if is_request {
        bad_requests()
    } else {
        bad_responses()
    });
    rows
}

fn bad_requests() -> Vec<Row> {
    let without = |name| (GET.iter().copied().filter(|f| f.0 != name)).collect::<Vec<_>>();
    let replaced = |name, value| (plus(&without(name), &[(name, value)]), name);
    vec![
        (vec![], ":method"),
        (without(":method"), ":method"),
        (without(":scheme"), ":scheme"),
        (without(":path"), ":path"),
        replaced(":method", ""),
        replaced(":method", "GET /"),
        replaced(":scheme", ""),
        replaced(":path", ""),
        replaced(":path", "relative"),
        replaced(":path", "/a b"),
        replaced(":path", "*"),
        replaced(":authority", "user@example.com"),
        (plus(GET, &[("host", "example.org")]), ":authority"),
        (plus(GET, &[("host", "example.com:443")]), ":authority"),
    ]
}

fn bad_responses() -> Vec<Row> {
    let statuses = ["", "20", "2000", "099", "abc", "+20"];
    let mut rows = statuses.map(|s| (vec![(":status", s)], ":status")).to_vec();
    rows.extend([(vec![], ":status"), (vec![(":status", "101")], "101")]);
    rows
}

fn bad_trailers() -> Vec<Row> {
    let mut rows = with_bad_fields(&[]);
    rows.extend(GET.iter().chain(OK).map(|field| (vec![*field], "pseudo")));
    rows
}

fn judge_misuse<T>(result: Result<T, Error>, words: &str) -> Result<(), String> {
    match result {
        Err(e) if e.kind() == ErrorKind::Misuse && e.to_string().contains(words) => Ok(()),
        other => Err(format!("{:?}", other.err())),
    }
}

fn strict<S: Role>() -> Peer<S> {
    Peer::with(Config::default().strict_field_values(true), &[])
}

fn a_malformed_head_costs_its_stream<S: Role>() {
    check_rows(
        strict::<S>,
        bad_heads(!S::IS_CLIENT),
        |peer, (fields, words)| {
            let verdict = StreamError(PROTOCOL_ERROR, words);
            peer.judge_message(&[Frame::headers(1, fields)], verdict)?;
            peer.judge_message(&[Frame::headers(3, S::INBOUND)], Tolerated)
        },
    );
}

fn a_malformed_head_is_not_sent<S: Role>() {
    check_rows(
        Peer::<S>::new,
        bad_heads(S::IS_CLIENT),
        |peer, (fields, words)| {
            judge_misuse(S::give_head(peer, headers(fields)), words)?;
            assert_eq!(peer.output(), []);
            Ok(())
        },
    );
}

fn malformed_trailers_cost_their_stream<S: Role>() {
    let rows = bad_trailers().into_iter();
    let rows = rows.map(|(fields, words)| (Frame::headers(1, &fields).end_stream(), words));
    let unended = (Frame::headers(1, &[("a", "b")]), "END_STREAM");
    check_rows(
        strict::<S>,
        rows.chain([unended]),
        |peer, (frame, words)| {
            let (key, _) = peer.stream();
            peer.feed(std::slice::from_ref(frame));
            peer.judge_stream(key, StreamError(PROTOCOL_ERROR, words))
        },
    );
}

fn blanks_around_a_received_value_are_trimmed<S: Role>() {
    let rows = [
        ("grpc-message", "no such user: ", "no such user:"),
        ("content-security-policy", "img-src *; ", "img-src *;"),
        ("user-agent", " \t a  b\t ", "a  b"),
        ("blank", "  ", ""),
        ("content-length", " 0 ", "0"),
    ];
    check_rows(Peer::<S>::new, rows, |peer, (name, sent, trimmed)| {
        let field = [(*name, *sent)];
        let head = Frame::headers(1, &plus(S::INBOUND, &field));
        let (key, head) = peer.head(&[head]).map_err(|error| error.to_string())?;
        peer.feed(&[Frame::headers(1, &field).end_stream()]);
        for list in [&head, peer.peer_trailers(key).unwrap().unwrap()] {
            assert_eq!(list.get(name), Some(trimmed.as_bytes()));
        }
        peer.judge_stream(key, Tolerated)
    });
}

fn only_blanks_are_trimmed_and_only_from_regular_fields<S: Role>() {
    let values = ["x\r", "\nx", " x\r\n ", "x\0 ", "\x0cx"];
    let mut rows = values.map(|v| plus(S::INBOUND, &[("a", v)])).to_vec();
    rows.push(if S::IS_CLIENT {
        vec![(":status", "200 ")]
    } else {
        plus(&POST[..3], &[(":path", "/admin ")])
    });
    check_rows(Peer::<S>::new, rows, |peer, fields| {
        let verdict = StreamError(PROTOCOL_ERROR, "value");
        peer.judge_message(&[Frame::headers(1, fields)], verdict)
    });
}

fn malformed_trailers_are_not_sent<S: Role>() {
    check_rows(Peer::<S>::new, bad_trailers(), |peer, (fields, words)| {
        let (key, _) = peer.stream();
        judge_misuse(peer.send_trailers(key, headers(fields)), words)?;
        assert_eq!(peer.output(), []);
        Ok(())
    });
}

fn with_length(head: &Fields<'static>, length: &'static str) -> Vec<(&'static str, &'static str)> {
    plus(head, &[("content-length", length)])
}

fn a_body_must_be_as_long_as_its_head_says<S: Role>() {
    let head = |length| Frame::headers(1, &with_length(S::INBOUND, length));
    let data = |text| Frame::data(1, text);
    let trailers = || Frame::headers(1, &[("a", "b")]).end_stream();
    let wrong = StreamError(PROTOCOL_ERROR, "content-length");
    let rows = [
        (vec![head("0").end_stream()], Tolerated),
        (
            vec![head("4"), data("ab").padded(9), data("cd").end_stream()],
            Tolerated,
        ),
        (vec![head("02"), data("ab"), trailers()], Tolerated),
        (vec![head("1").end_stream()], wrong),
        (vec![head("0"), data("a")], wrong),
        (vec![head("1"), data("test").end_stream()], wrong),
        (vec![head("5"), data("test"), data("test")], wrong),
        (vec![head("5"), data("test").end_stream()], wrong),
        (vec![head("5"), data("test"), trailers()], wrong),
    ];
    check_rows(Peer::<S>::new, rows, |peer, (frames, verdict)| {
        peer.judge_message(frames, *verdict)
    });
}

fn a_short_body_never_reads_as_whole<S: Role>() {
    let mut peer = Peer::<S>::new();
    let head = Frame::headers(1, &with_length(S::INBOUND, "5"));
    let (key, _) = peer.head(&[head]).unwrap();
    peer.feed(&[Frame::data(1, "test").end_stream()]);
    assert_eq!(failure(peer.read_all(key).1).kind(), ErrorKind::Protocol);
}

fn a_body_that_disagrees_with_its_length_is_not_sent<S: Role>() {
    type Call<S> = fn(&mut Peer<S>, StreamKey) -> Result<(), Error>;
    let mistakes: [Call<S>; 4] = [
        |peer, key| ready(peer.write(key, b"cde")).map(drop),
        |peer, key| ready(peer.send(key, &mut "cde".into())),
        |peer, key| peer.finish(key),
        |peer, key| peer.send_trailers(key, headers(&[("a", "b")])),
    ];
    check_rows(Peer::<S>::new, mistakes, |peer, mistake| {
        let key = S::give_head(peer, headers(&with_length(S::OUTBOUND, "4"))).unwrap();
        peer.put(key, "ab");
        judge_misuse(mistake(peer, key), "content-length")?;
        let frames = peer.output();
        assert!(data_len(&frames) <= 2 && !frames.iter().any(Frame::ends_stream));
        Ok(())
    });
}

in_both_roles! {
    a_malformed_head_costs_its_stream,
    a_malformed_head_is_not_sent,
    malformed_trailers_cost_their_stream,
    malformed_trailers_are_not_sent,
    blanks_around_a_received_value_are_trimmed,
    only_blanks_are_trimmed_and_only_from_regular_fields,
    a_body_must_be_as_long_as_its_head_says,
    a_short_body_never_reads_as_whole,
    a_body_that_disagrees_with_its_length_is_not_sent,
}

#[test]
fn unusual_but_valid_requests_pass_unchanged() {
    let rows = [
        plus(
            GET,
            &[
                ("te", "trailers"),
                ("empty", ""),
                ("a", "x \t y"),
                ("a", "é"),
            ],
        ),
        plus(
            GET,
            &[
                ("!#$%&'*+-.^_`|~09", "x"),
                ("cookie", "a=1"),
                ("cookie", "b=2"),
            ],
        ),
        plus(GET, &[("host", "EXAMPLE.com:80")]),
        plus(GET, &[("content-length", "3"), ("content-length", "3")]),
        GET.iter().copied().rev().collect(),
        vec![
            (":method", "OPTIONS"),
            (":scheme", "https"),
            (":path", "*"),
            ("host", "a"),
        ],
        vec![
            (":method", "M-SEARCH"),
            (":scheme", "http"),
            (":path", "//?a=%20"),
        ],
        vec![(":method", "GET"), (":scheme", "urn"), (":path", "isbn:1")],
    ];
    check_rows(Server::new, rows, |server, fields| {
        let head = server.head(&[Frame::headers(1, fields)]);
        let (key, head) = head.map_err(|error| error.to_string())?;
        assert_eq!(head, headers(fields));
        Client::new().open(head).unwrap();
        server.judge_stream(key, Tolerated)
    });
}

#[test]
fn some_responses_have_no_body_whatever_length_they_state() {
    for (method, status) in [("HEAD", "200"), ("GET", "204"), ("GET", "304")] {
        let response = [(":status", status), ("content-length", "5")];
        let mut client = Client::new();
        let [bare, bodied] = [(); 2].map(|()| client.request(&request_line(method)));
        client.feed(&[Frame::headers(1, &response).end_stream()]);
        assert_eq!(client.read_to_end(bare), b"");
        client.feed(&[Frame::headers(3, &response), Frame::data(3, "hello")]);
        let verdict = StreamError(PROTOCOL_ERROR, "body");
        client.judge_stream(bodied, verdict).unwrap();

        let mut server = Server::new();
        let key = server.request(&request_line(method));
        server.respond(key, headers(&response)).unwrap();
        server.finish(key).unwrap();
        assert!(server.output().iter().any(Frame::ends_stream));
    }
}

#[test]
fn a_response_starts_with_a_final_head() {
    let hint = Frame::headers(1, &[(":status", "103")]);
    let rows = [
        (vec![Frame::data(1, "x")], "DATA"),
        (vec![Frame::data(1, "").end_stream()], "DATA"),
        (vec![hint.clone(), Frame::data(1, "x")], "DATA"),
        (vec![hint.clone().end_stream()], "END_STREAM"),
        (
            vec![hint, Frame::headers(1, &[("a", "b")]).end_stream()],
            ":status",
        ),
    ];
    check_rows(Client::new, rows, |client, (frames, words)| {
        client.judge_message(frames, StreamError(PROTOCOL_ERROR, words))
    });
}
