//! The feature `blocking`. `ports` has its tests with full sockets.

use std::io::{BufRead, ErrorKind, Read, Write};
use std::thread;
use std::time::Duration;

use http::{Request, Response};
use sansmux::blocking::Blocking;
use sansmux::testing::Pattern;
use sansmux::yamux::Config;
use sansmux::{Connection, Stream};

use crate::socket_pair;

const SHORT: Option<Duration> = Some(Duration::from_millis(30));
const PATIENCE: Duration = Duration::from_secs(60);

fn connect(config: &Config) -> (Blocking<Connection>, Blocking<Connection>) {
    let (near, far) = socket_pair();
    let mut ends = (
        Blocking::client(near, config.clone()).unwrap(),
        Blocking::server(far, config.clone()).unwrap(),
    );
    ends.0.set_timeout(Some(PATIENCE));
    ends.1.set_timeout(Some(PATIENCE));
    ends
}

#[test]
fn calls_that_time_out_lose_nothing() {
    let (client, mut server) = connect(&Config::default());
    server.set_timeout(SHORT);
    assert_eq!(
        server.accept().unwrap_err().kind(),
        sansmux::ErrorKind::TimedOut
    );
    server.set_timeout(Some(PATIENCE));
    let (mut near, mut far) = (client.open().unwrap(), server.accept().unwrap().unwrap());
    near.set_timeout(SHORT);
    assert_eq!(near.read(&mut [0]).unwrap_err().kind(), ErrorKind::TimedOut);
    assert_eq!(near.fill_buf().unwrap_err().kind(), ErrorKind::TimedOut);
    let (data, mut taken) = (Pattern::new(1).bytes(0, 4 << 20), 0);
    let error = loop {
        match near.write(&data[taken..]) {
            Ok(count) => taken += count,
            Err(error) => break error,
        }
    };
    assert_eq!(error.kind(), ErrorKind::TimedOut);
    assert_eq!(near.flush().unwrap_err().kind(), ErrorKind::TimedOut);
    near.set_timeout(Some(PATIENCE));
    let mut read = Vec::new();
    thread::scope(|scope| {
        scope.spawn(|| far.read_to_end(&mut read).unwrap());
        near.write_all(&data[taken..]).unwrap();
        near.finish().unwrap();
    });
    assert!(read == data);
    far.finish().unwrap();
    client.close(PATIENCE).and(server.closed()).unwrap();
}

#[test]
fn a_timeout_of_zero_fails_no_call_that_need_not_wait() {
    let (client, server) = connect(&Config::default());
    let mut near = client.open().unwrap();
    near.write_all(&[7; 1000])
        .and_then(|()| near.flush())
        .unwrap();
    client.ping().unwrap();
    let mut far = server.accept().unwrap().unwrap();
    far.set_timeout(Some(Duration::ZERO));
    for _ in 0..1000 {
        far.read_exact(&mut [0]).unwrap();
    }
    assert_eq!(far.read(&mut [0]).unwrap_err().kind(), ErrorKind::TimedOut);
}

/// Past the amount from which a handle does the socket's I/O itself.
const BULK: usize = 24 << 20;

/// Two ends of a stream that has just carried [`BULK`] from the first to the second.
fn after_bulk(
    client: &Blocking<Connection>,
    server: &Blocking<Connection>,
) -> (Blocking<Stream>, Blocking<Stream>) {
    let (mut near, mut far) = (client.open().unwrap(), server.accept().unwrap().unwrap());
    let (data, mut read) = (Pattern::new(2).bytes(0, BULK), vec![0; BULK]);
    thread::scope(|scope| {
        scope.spawn(|| far.read_exact(&mut read).unwrap());
        near.write_all(&data).unwrap();
    });
    assert!(read == data);
    (near, far)
}

#[test]
fn bulk_is_exact_with_four_callers_doing_the_io() {
    let (client, server) = connect(&Config::default());
    let ends = [client.open().unwrap(), server.accept().unwrap().unwrap()];
    let data = &Pattern::new(3).bytes(0, BULK);
    thread::scope(|scope| {
        for (mut send, mut recv) in ends.map(Blocking::<Stream>::into_split) {
            scope.spawn(move || {
                send.write_all(data).unwrap();
                send.finish().unwrap();
            });
            scope.spawn(move || {
                let mut read = Vec::new();
                recv.read_to_end(&mut read).unwrap();
                assert!(read == *data);
            });
        }
    });
    client.close(PATIENCE).and(server.closed()).unwrap();
}

#[test]
fn the_threads_take_over_when_bulk_callers_stop() {
    let (client, server) = connect(&Config::default());
    let _idle = after_bulk(&client, &server);
    let mut near = client.open().unwrap();
    near.write_all(b"after").unwrap();
    near.finish().unwrap();
    let mut read = String::new();
    let mut far = server.accept().unwrap().unwrap();
    far.read_to_string(&mut read).unwrap();
    assert_eq!(read, "after");
}

#[test]
fn bulk_callers_keep_their_timeouts_and_see_an_abort() {
    let (client, server) = connect(&Config::default());
    let (mut near, mut far) = after_bulk(&client, &server);
    let half_a_second = Some(Duration::from_millis(500));
    far.set_timeout(half_a_second);
    assert_eq!(far.read(&mut [0]).unwrap_err().kind(), ErrorKind::TimedOut);
    near.set_timeout(half_a_second);
    let unread = near.write_all(&vec![0; 2 * BULK]);
    assert_eq!(unread.unwrap_err().kind(), ErrorKind::TimedOut);

    let (mut near, mut far) = after_bulk(&client, &server);
    thread::scope(|scope| {
        let writer = scope.spawn(move || std::io::copy(&mut std::io::repeat(0), &mut near));
        far.read_exact(&mut vec![0; BULK]).unwrap();
        let reader = scope.spawn(move || std::io::copy(&mut far, &mut std::io::sink()));
        client.abort();
        for caller in [writer, reader] {
            let error = caller.join().unwrap().unwrap_err();
            assert_ne!(error.kind(), ErrorKind::TimedOut);
        }
    });
}

#[test]
fn a_silent_peer_is_found_while_both_threads_wait() {
    let brief = Duration::from_millis(50);
    let (near, mut far) = socket_pair();
    far.write_all(&[0, 2, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0])
        .unwrap();
    let mut client =
        Blocking::client(near, Config::default().keep_alive(brief, brief).unwrap()).unwrap();
    client.set_timeout(Some(PATIENCE));
    let error = client.closed().unwrap_err();
    assert_eq!(
        (error.kind(), error.origin()),
        (sansmux::ErrorKind::TimedOut, sansmux::Origin::Peer)
    );
    far.set_read_timeout(Some(PATIENCE)).unwrap();
    far.read_to_end(&mut Vec::new()).unwrap();
}

#[cfg(unix)]
#[test]
fn a_request_goes_over_a_unix_socket() {
    let (near, far) = std::os::unix::net::UnixStream::pair().unwrap();
    let client = Blocking::http2_client(near, Default::default()).unwrap();
    let server = Blocking::http2_server(far, Default::default()).unwrap();
    let (mut upload, mut pending) = client
        .open(Request::post("http://a/").body(()).unwrap())
        .unwrap();
    upload.write_all(b"one\ntwo").unwrap();
    upload.finish().unwrap();
    let (mut request, responder) = server.accept().unwrap().unwrap();
    let line = request.body_mut().wait(async |it| it.recv_line(80).await);
    assert_eq!(line.unwrap().unwrap(), "one");
    let mut download = responder.respond(Response::new(())).unwrap();
    std::io::copy(request.body_mut(), &mut download).unwrap();
    download.finish().unwrap();
    let lines: Vec<_> = pending
        .response()
        .unwrap()
        .into_body()
        .lines()
        .map(Result::unwrap)
        .collect();
    assert_eq!(lines, ["two"]);
    client.close(PATIENCE).unwrap();
}
