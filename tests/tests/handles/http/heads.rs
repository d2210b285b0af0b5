//! What is put into a head comes out of it.

use std::future::poll_fn;
use std::io::IoSlice;

use http::{HeaderValue, Method, Version};
use sansmux::http::Server;
use sansmux::http2::{Config, code};
use sansmux::testing::Sim;
use sansmux::{ErrorKind, Transport};
use sansmux_tests::raw_http2::{Frame, PREFACE, encoded};

use crate::http::support::*;

tests!(
    a_request_and_its_response_keep_every_part,
    a_target_keeps_its_meaning_in_every_form,
    a_host_field_stands_in_for_the_authority,
    a_request_that_fits_no_uri_is_turned_away_and_the_server_can_learn_why,
    an_authority_that_fits_no_uri_is_given_as_the_host_and_can_be_forwarded,
    heads_larger_than_a_frame_arrive_whole,
    informational_responses_come_in_order_before_the_final_one,
    a_client_that_awaits_only_the_response_skips_informational_ones,
    an_upload_can_wait_for_100_continue,
    a_response_to_head_has_a_length_and_no_body,
    cookies_are_joined_and_set_cookies_are_not,
    empty_cookie_crumbs_are_left_out,
    blanks_around_received_values_are_trimmed,
    sensitive_values_stay_marked_and_are_never_indexed,
    an_invalid_request_fails_alone_and_sends_nothing,
    a_status_of_the_wrong_class_is_misuse,
);

async fn a_request_and_its_response_keep_every_part(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let uri = "https://example.test:8443/a%20b?c=d";
    let mut headers = fields(&[("x-many", "2"), ("x-empty", ""), ("x-many", "1")]);
    headers.insert("x-latin", HeaderValue::from_bytes(b"caf\xe9").unwrap());
    let mut sent = request("PURGE", uri);
    *sent.headers_mut() = headers.clone();
    let call = ends.call(sent).await;
    assert_eq!(call.request.method(), "PURGE");
    assert_eq!(call.request.uri(), uri);
    assert_eq!(call.request.version(), Version::HTTP_2);
    assert_eq!(call.request.headers(), &headers);

    let mut answer = status(418);
    *answer.headers_mut() = headers.clone();
    call.responder.respond_without_body(answer).unwrap();
    let (head, mut body) = call.response.await.unwrap().into_parts();
    assert_eq!((head.status.as_u16(), head.version), (418, Version::HTTP_2));
    assert_eq!(head.headers, headers);
    assert_eq!(body.recv().await.unwrap(), None);
}

async fn a_target_keeps_its_meaning_in_every_form(sim: Sim) {
    let ends = Ends::new(&sim).await;
    for (sent, seen) in [
        ("http://example.test", "http://example.test/"),
        ("http://example.test?a", "http://example.test/?a"),
        ("http://example.test/a#b", "http://example.test/a"),
        ("http://[::1]:81//a", "http://[::1]:81//a"),
        ("example.test:81", "http://example.test:81/"),
    ] {
        let call = ends.call(request("GET", sent)).await;
        assert_eq!(call.request.uri().to_string(), seen);
    }
    let mut options = post_with(&[("host", "example.test")]);
    *options.method_mut() = Method::OPTIONS;
    *options.uri_mut() = "*".parse().unwrap();
    assert_eq!(ends.call(options).await.request.uri().path(), "*");
}

async fn a_host_field_stands_in_for_the_authority(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let whole = "http://example.test:81/a?b";
    for uri in ["/a?b", whole] {
        let mut sent = post_with(&[("host", "example.test:81")]);
        *sent.uri_mut() = uri.parse().unwrap();
        let call = ends.call(sent).await;
        assert_eq!(call.request.uri(), whole);
        assert_eq!(call.request.headers(), &fields(&[]));
    }
}

async fn a_request_that_fits_no_uri_is_turned_away_and_the_server_can_learn_why(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let (client, server) = ends.handles();
    for host in [
        "[unclosed",
        "a%2",
        "a%zz",
        "a%2F<b",
        "a%2Fb:port",
        "a%2Fb:1:2",
    ] {
        let mut unfit = post_with(&[("host", host)]);
        *unfit.uri_mut() = "/".parse().unwrap();
        let (_upload, response) = client.open(unfit).await.unwrap();
        assert_eq!(ends.call(post()).await.request.uri(), post().uri());
        assert_reset_by_peer(&response.await.unwrap_err(), code::PROTOCOL_ERROR);
        assert_eq!(server.last_rejection().unwrap().kind(), ErrorKind::Protocol);
    }
}

async fn an_authority_that_fits_no_uri_is_given_as_the_host_and_can_be_forwarded(sim: Sim) {
    let ends = Ends::new(&sim).await;
    for (method, host, path) in [
        ("POST", "run%2Fapp.sock", "/a?b"),
        ("GET", "%2ftmp%2Fa_b~c+d:80", "//a"),
        ("CONNECT", "caf%C3%A9.test:443", ""),
    ] {
        let mut sent = request(method, if path.is_empty() { "/" } else { path });
        *sent.headers_mut() = fields(&[("host", host)]);
        for _hop in 0..2 {
            sent = ends.call(sent).await.request.map(drop);
            assert_eq!(sent.uri().to_string(), path);
            assert_eq!(sent.headers(), &fields(&[("host", host)]));
        }
    }
}

async fn heads_larger_than_a_frame_arrive_whole(sim: Sim) {
    let ends = Ends::over(&sim, faults(&sim).capacity(KIB)).await;
    let large = [("x-large", &*"{~}".repeat(15_000))];
    let call = ends.call(post_with(&large)).await;
    assert!(call.request.headers() == &fields(&large));
    let answer = status_with(200, &large);
    call.responder.respond_without_body(answer).unwrap();
    assert!(call.response.await.unwrap().headers() == &fields(&large));
}

async fn informational_responses_come_in_order_before_the_final_one(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let mut call = ends.call(post()).await;
    let links = ["</a>", "</b>"].map(|link| [("link", link)]);
    for link in &links {
        call.responder
            .respond_informational(status_with(103, link))
            .unwrap();
    }
    call.responder.respond_without_body(status(204)).unwrap();
    sim.settle().await;
    for link in &links {
        let hint = call.response.informational().await.unwrap().unwrap();
        assert_eq!(
            (hint.status().as_u16(), hint.headers()),
            (103, &fields(link))
        );
    }
    assert!(call.response.informational().await.unwrap().is_none());
    assert_eq!(call.response.await.unwrap().status(), 204);
}

async fn a_client_that_awaits_only_the_response_skips_informational_ones(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let mut call = ends.call(post()).await;
    let response = sim.spawn(call.response);
    for _ in 0..200 {
        call.responder.respond_informational(status(102)).unwrap();
        sim.settle().await;
    }
    call.responder.respond_without_body(status(200)).unwrap();
    assert_eq!(response.await.unwrap().status(), 200);
}

async fn an_upload_can_wait_for_100_continue(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let mut call = ends.call(post_with(&[("expect", "100-continue")])).await;
    let client = sim.spawn(async move {
        let go_on = call.response.informational().await.unwrap().unwrap();
        assert_eq!(go_on.status(), 100);
        send_and_finish(call.upload, 1, MIB).await;
        call.response.await.unwrap().status()
    });
    sim.settle().await;
    call.responder.respond_informational(status(100)).unwrap();
    expect_whole(&mut call.request.into_body().into(), 1, MIB).await;
    call.responder.respond_without_body(status(201)).unwrap();
    assert_eq!(client.await, 201);
}

async fn a_response_to_head_has_a_length_and_no_body(sim: Sim) {
    let ends = Ends::new(&sim).await;
    for (method, code) in [("HEAD", 200), ("GET", 304)] {
        let call = ends.call(request(method, "http://example.test/")).await;
        let answer = status_with(code, &[("content-length", "1000")]);
        let mut tx = call.responder.respond(answer).unwrap();
        assert_misuse(send(&mut tx, 1, 1000).await);
        tx.finish().unwrap();
        let response = call.response.await.unwrap();
        assert_eq!(response.headers()["content-length"], "1000");
        assert_eq!(http_body::Body::size_hint(response.body()).exact(), Some(0));
        expect_whole(&mut response.into_body().into(), 1, 0).await;
    }
}

async fn cookies_are_joined_and_set_cookies_are_not(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let mut sent = post_with(&[("cookie", "a=1; b=2"), ("x-between", "y")]);
    sent.headers_mut().append("cookie", secret("c=3"));
    let call = ends.call(sent).await;
    let joined = fields(&[("cookie", "a=1; b=2; c=3"), ("x-between", "y")]);
    assert_eq!(call.request.headers(), &joined);
    assert!(call.request.headers()["cookie"].is_sensitive());

    let set = [("set-cookie", "a=1"), ("set-cookie", "b=2")];
    let answer = status_with(200, &set);
    call.responder.respond_without_body(answer).unwrap();
    assert_eq!(call.response.await.unwrap().headers(), &fields(&set));
}

async fn empty_cookie_crumbs_are_left_out(sim: Sim) {
    let ends = Ends::new(&sim).await;
    for (crumbs, joined) in [
        (&["a=1", ""][..], "a=1"),
        (&["", "a=1", "", "", "b=2"], "a=1; b=2"),
        (&["", ""], ""),
    ] {
        let crumbs: Vec<_> = crumbs.iter().map(|crumb| ("cookie", *crumb)).collect();
        let mut sent = post_with(&crumbs);
        for _hop in 0..2 {
            sent = ends.call(sent).await.request.map(drop);
            assert_eq!(sent.headers(), &fields(&[("cookie", joined)]));
        }
    }
}

async fn blanks_around_received_values_are_trimmed(sim: Sim) {
    let (mut near, far) = sim.link(faults(&sim));
    let (server, driver) = Server::new(far, sim.clock(), Config::default());
    sim.spawn(driver);
    let head = [
        (":method", "POST"),
        (":scheme", "http"),
        (":authority", "example.test"),
        (":path", "/"),
        ("user-agent", " padded agent\t"),
        ("cookie", "a=1 "),
        ("cookie", " "),
    ];
    let frames = encoded(&[
        Frame::settings(&[]),
        Frame::headers(1, &head),
        Frame::headers(1, &[("grpc-message", "no such user: ")]).end_stream(),
    ]);
    let mut unsent = &[PREFACE, &frames].concat()[..];
    while !unsent.is_empty() {
        let written = poll_fn(|cx| near.poll_write(cx, &[IoSlice::new(unsent)])).await;
        unsent = &unsent[written.unwrap()..];
    }
    poll_fn(|cx| near.poll_flush(cx)).await.unwrap();

    let (mut request, _responder) = server.accept().await.unwrap().unwrap();
    let trimmed = fields(&[("user-agent", "padded agent"), ("cookie", "a=1")]);
    assert_eq!(request.headers(), &trimmed);
    assert_eq!(request.body_mut().recv().await.unwrap(), None);
    let trailers = fields(&[("grpc-message", "no such user:")]);
    assert_eq!(request.body().trailers().unwrap(), Some(trailers));
}

fn secret(text: &str) -> HeaderValue {
    let mut value = HeaderValue::from_str(text).unwrap();
    value.set_sensitive(true);
    value
}

async fn sensitive_values_stay_marked_and_are_never_indexed(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let token = "0123456789".repeat(20);
    for value in [secret(&token), token.parse().unwrap()] {
        let mut cost_of_a_repeat = 0;
        for _ in 0..3 {
            let before = ends.to_server.written();
            let mut sent = post();
            sent.headers_mut().insert("x-token", value.clone());
            let call = ends.call(sent).await;
            let seen = &call.request.headers()["x-token"];
            assert_eq!((seen, seen.is_sensitive()), (&value, value.is_sensitive()));
            cost_of_a_repeat = ends.to_server.written() - before;
        }
        assert_eq!(cost_of_a_repeat > 100, value.is_sensitive());
    }
}

async fn an_invalid_request_fails_alone_and_sends_nothing(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let before = ends.to_server.written();
    for invalid in [
        request("GET", "/no-authority"),
        request("GET", "http://user:password@example.test/"),
        post_with(&[("connection", "close")]),
        post_with(&[("transfer-encoding", "chunked")]),
        post_with(&[("te", "gzip")]),
        post_with(&[("host", "other.test")]),
        post_with(&[("content-length", "many")]),
        post_with(&[("x-padded", " a ")]),
    ] {
        println!("{invalid:?}");
        assert_misuse(ends.handles().0.open(invalid).await);
    }
    let promising = post_with(&[("content-length", "1")]);
    assert_misuse(ends.handles().0.request_without_body(promising).await);
    ends.assert_nothing_held().await;
    assert_eq!(ends.to_server.written(), before);
    ends.assert_alive().await;
}

async fn a_status_of_the_wrong_class_is_misuse(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let mut call = ends.call(post()).await;
    assert_misuse(call.responder.respond_informational(status(200)));
    assert_misuse(call.responder.respond_informational(status(101)));
    assert_misuse(call.responder.respond(status(100)));
    call.response.informational().await.unwrap_err();
    ends.assert_alive().await;
}
