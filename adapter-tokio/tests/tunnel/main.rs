//! The example `tunnel`, run as its users run it.
#![cfg(unix)]

mod process;
#[path = "../support/mod.rs"]
mod support;

use std::io::ErrorKind;
use std::net::SocketAddr;

use process::{Process, command};
use rustix::process::Signal;
use support::{abort, assert_reset, listen, read_to_end, soon};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

struct Tunnel {
    server: Process,
    forwarder: Process,
    entrance: SocketAddr,
    target: TcpListener,
}

async fn serve(target: SocketAddr, options: &str) -> (Process, SocketAddr) {
    let mut server = Process::start(&format!("serve --listen 0 web={target} {options}"));
    let address = server.address().await;
    (server, address)
}

async fn forward(server: SocketAddr, name: &str, options: &str) -> (Process, SocketAddr) {
    let mut forwarder = Process::start(&format!("forward --server {server} {name}=0 {options}"));
    let address = forwarder.address().await;
    (forwarder, address)
}

/// A port that refuses connections, and that no other test can take.
fn closed_port() -> (TcpSocket, SocketAddr) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

async fn assert_turned_away(entrance: SocketAddr) {
    match TcpStream::connect(entrance).await {
        Ok(mut client) => assert_reset(&mut client).await,
        Err(error) => assert_eq!(error.kind(), ErrorKind::ConnectionReset),
    }
}

/// A connection as its client and its target see it, once a byte has gone each way.
async fn connect(entrance: SocketAddr, target: &TcpListener) -> (TcpStream, TcpStream) {
    let mut client = TcpStream::connect(entrance).await.unwrap();
    let (mut served, _) = soon(target.accept()).await.unwrap();
    served.write_u8(1).await.unwrap();
    assert_eq!(soon(client.read_u8()).await.unwrap(), 1);
    client.write_u8(2).await.unwrap();
    assert_eq!(soon(served.read_u8()).await.unwrap(), 2);
    (client, served)
}

/// Sends a message and a half-close one way, and only then the other way.
async fn converse((mut first, mut second): (TcpStream, TcpStream), number: usize) {
    for topic in ["question", "answer"] {
        let message = format!("{topic} {number};").repeat(2000).into_bytes();
        let send = async {
            first.write_all(&message).await.unwrap();
            first.shutdown().await.unwrap();
        };
        let ((), received) = tokio::join!(send, read_to_end(&mut second));
        assert!(received.unwrap() == message, "{topic} {number} differs");
        (first, second) = (second, first);
    }
}

impl Tunnel {
    async fn start(options: &str) -> Self {
        let (target, address) = listen().await;
        let (server, address) = serve(address, options).await;
        let (forwarder, entrance) = forward(address, "web", options).await;
        Self {
            server,
            forwarder,
            entrance,
            target,
        }
    }

    async fn connect(&self) -> (TcpStream, TcpStream) {
        connect(self.entrance, &self.target).await
    }
}

#[tokio::test]
async fn a_thousand_open_connections_drain_with_nothing_lost() {
    let files = rlimit::increase_nofile_limit(4096).unwrap();
    assert!(files >= 2200, "the hard limit of {files} files is too low");
    let mut tunnel = Tunnel::start("--drain 600").await;
    let mut connections = Vec::new();
    for _ in 0..1000 {
        connections.push(tunnel.connect().await);
    }
    tunnel.forwarder.start_drain().await;
    tunnel.server.start_drain().await;
    let conversations = connections
        .into_iter()
        .zip(0..)
        .map(|(ends, number)| converse(ends, number));
    tokio::task::JoinSet::from_iter(conversations)
        .join_all()
        .await;
    assert_eq!(tunnel.forwarder.exit_code().await, Some(0));
    assert_eq!(tunnel.server.exit_code().await, Some(0));
}

#[tokio::test]
async fn either_end_can_half_close_first() {
    let tunnel = Tunnel::start("").await;
    converse(tunnel.connect().await, 0).await;
    let (client, served) = tunnel.connect().await;
    converse((served, client), 1).await;
}

#[tokio::test]
async fn an_abort_stays_an_abort_and_costs_one_connection() {
    let tunnel = Tunnel::start("").await;
    let bystander = tunnel.connect().await;
    let (client, mut served) = tunnel.connect().await;
    abort(client);
    assert_reset(&mut served).await;
    let (mut client, served) = tunnel.connect().await;
    abort(served);
    assert_reset(&mut client).await;
    converse(bystander, 0).await;
}

#[tokio::test]
async fn an_unlisted_service_is_refused() {
    let (_target, address) = listen().await;
    let (_server, address) = serve(address, "").await;
    let (mut forwarder, entrance) = forward(address, "mail", "").await;
    assert_turned_away(entrance).await;
    forwarder
        .says("mail: aborted: the server does not list")
        .await;
}

#[tokio::test]
async fn both_ends_tell_of_a_target_that_is_down() {
    let (_held, target) = closed_port();
    let (mut server, address) = serve(target, "").await;
    let (mut forwarder, entrance) = forward(address, "web", "").await;
    assert_turned_away(entrance).await;
    server.says(&format!("cannot reach {target}")).await;
    forwarder.says("the server cannot reach the target").await;
}

#[tokio::test]
async fn a_connection_above_the_limit_is_turned_away() {
    let tunnel = Tunnel::start("--max-connections=1").await;
    let only = tunnel.connect().await;
    assert_turned_away(tunnel.entrance).await;
    converse(only, 0).await;
}

#[tokio::test]
async fn a_client_does_not_notice_the_close_of_an_idle_tunnel() {
    let (target, address) = listen().await;
    let (_server, address) = serve(address, "--idle 1").await;
    let (mut forwarder, entrance) = forward(address, "web", "").await;
    forwarder.says("closed the connection").await;
    converse(connect(entrance, &target).await, 0).await;
}

#[tokio::test]
async fn a_client_that_crosses_the_close_of_an_idle_tunnel_is_carried() {
    let (target, address) = listen().await;
    let (_server, address) = serve(address, "--idle 1").await;
    let (forwarder, entrance) = forward(address, "web", "").await;
    converse(connect(entrance, &target).await, 0).await;
    // Time for the ends of that stream to pass, well within the idle limit.
    tokio::time::sleep(std::time::Duration::from_millis(300)).await;
    forwarder.signal(Signal::STOP);
    let client = TcpStream::connect(entrance).await.unwrap();
    // The server has closed by then, and still waits for the forwarder's end.
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    forwarder.signal(Signal::CONT);
    let (served, _) = soon(target.accept()).await.unwrap();
    converse((client, served), 0).await;
}

#[tokio::test]
async fn stalled_connections_that_outgrow_the_budget_are_reset() {
    let (target, address) = listen().await;
    let (mut server, address) = serve(address, "--budget 1").await;
    let (_forwarder, entrance) = forward(address, "web", "").await;
    let mut connections = Vec::new();
    for _ in 0..8 {
        connections.push(connect(entrance, &target).await);
    }
    let (clients, _unread): (Vec<_>, Vec<_>) = connections.into_iter().unzip();
    for mut client in clients {
        tokio::spawn(async move { tokio::io::copy(&mut tokio::io::repeat(0), &mut client).await });
    }
    server.says("budget").await;
}

#[tokio::test]
async fn a_silent_server_is_given_up_and_found_again() {
    let mut tunnel = Tunnel::start("--keep-alive 2").await;
    let (mut client, mut served) = tunnel.connect().await;
    tunnel.server.signal(Signal::STOP);
    assert_reset(&mut client).await;
    tunnel.forwarder.says("trying again").await;
    assert_turned_away(tunnel.entrance).await;
    tunnel.server.signal(Signal::CONT);
    assert_reset(&mut served).await;
    tunnel.forwarder.says("connected to").await;
    converse(tunnel.connect().await, 0).await;
}

#[tokio::test]
async fn a_silent_forwarder_is_given_up() {
    let mut tunnel = Tunnel::start("--keep-alive 2").await;
    let (_client, mut served) = tunnel.connect().await;
    tunnel.forwarder.signal(Signal::STOP);
    assert_reset(&mut served).await;
    tunnel.server.says("lost").await;
}

#[tokio::test]
async fn a_forwarder_backs_off_from_a_server_that_is_down() {
    let (_held, address) = closed_port();
    let (mut forwarder, entrance) = forward(address, "web", "").await;
    let start = std::time::Instant::now();
    for _ in 0..4 {
        forwarder.says("trying again").await;
    }
    // The last two pauses are 500 ms and 1 s, less a jitter of up to a half.
    assert!(start.elapsed().as_millis() >= 750);
    assert_turned_away(entrance).await;
    forwarder.says("no connection to the server").await;
}

#[tokio::test]
async fn a_killed_forwarder_resets_both_ends() {
    let tunnel = Tunnel::start("").await;
    let (mut client, mut served) = tunnel.connect().await;
    tunnel.forwarder.signal(Signal::KILL);
    assert_reset(&mut client).await;
    assert_reset(&mut served).await;
}

#[tokio::test]
async fn a_second_signal_aborts_the_drain() {
    let mut tunnel = Tunnel::start("--drain 600").await;
    let (mut client, mut served) = tunnel.connect().await;
    tunnel.forwarder.start_drain().await;
    tunnel.forwarder.signal(Signal::INT);
    assert_eq!(tunnel.forwarder.exit_code().await, Some(130));
    assert_reset(&mut client).await;
    assert_reset(&mut served).await;
}

#[tokio::test]
async fn the_deadline_aborts_the_drain() {
    let mut tunnel = Tunnel::start("--drain 1").await;
    let (mut client, mut served) = tunnel.connect().await;
    tunnel.server.signal(Signal::TERM);
    assert_eq!(tunnel.server.exit_code().await, Some(1));
    assert_reset(&mut client).await;
    assert_reset(&mut served).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn accepting_resumes_after_running_out_of_files() {
    use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

    let mut tunnel = Tunnel::start("").await;
    tunnel.forwarder.says("connected to").await;
    let pid = Some(tunnel.forwarder.pid());
    let none = Rlimit {
        current: Some(0),
        ..getrlimit(Resource::Nofile)
    };
    let plenty = prlimit(pid, Resource::Nofile, none).unwrap();
    let client = TcpStream::connect(tunnel.entrance).await.unwrap();
    tunnel.forwarder.says("cannot accept").await;
    prlimit(pid, Resource::Nofile, plenty).unwrap();
    let (served, _) = soon(tunnel.target.accept()).await.unwrap();
    converse((client, served), 0).await;
}

#[tokio::test]
async fn a_port_in_use_is_a_failure() {
    let (_held, address) = listen().await;
    let mut server = Process::start(&format!("serve --listen {address} web={address}"));
    server.says(&format!("cannot listen on {address}")).await;
    assert_eq!(server.exit_code().await, Some(1));
}

#[tokio::test]
async fn a_bad_argument_is_named() {
    for (arguments, complaint) in [
        ("", "tunnel serve [OPTIONS]"),
        ("serve", "required arguments were not provided"),
        (
            "serve web",
            "'web' for '<NAME=ADDRESS>...': expected NAME=ADDRESS",
        ),
        ("serve web=65536", "not PORT or HOST:PORT"),
        ("serve a/b=0", "a name is"),
        ("serve web=0 web=0", "already has a target"),
        ("serve --drain", "a value is required for '--drain"),
        ("serve --keep-alive 0", "not a whole number"),
        (
            "serve --budget 0",
            "'0' for '--budget <MIB>': not a whole number",
        ),
        ("forward --listen 0", "unexpected argument '--listen'"),
    ] {
        let mut process = Process::start(arguments);
        process.says(complaint).await;
        assert_eq!(process.exit_code().await, Some(2), "{arguments}");
    }
}

#[tokio::test]
async fn options_may_follow_services_and_the_last_one_counts() {
    let mut server = Process::start("serve --listen 1 web=1 --listen=0 db=2 --drain 5 --drain 6");
    assert_ne!(server.address().await.port(), 1);
}

#[tokio::test]
async fn the_help_warns_of_plain_text() {
    let output = command("--help").output().await.unwrap();
    assert!(output.status.success());
    let help = String::from_utf8(output.stdout).unwrap();
    assert!(help.contains("does not encrypt or authenticate"));
}
