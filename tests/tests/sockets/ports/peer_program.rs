//! The `peer` program on the ports.

use std::io::{BufRead, BufReader};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Command, Stdio};

use http::{Method, Request, StatusCode};
use sansmux::http::Client;
use sansmux_tests::echo::{self, Load, Negotiation, Protocol};
use sansmux_tests::runtime::{Runtime, Tokio};

use crate::ports::PATIENCE;

const RUNTIMES: [&str; 2] = ["blocking", "compio"];

struct PeerProcess(Child);

impl Drop for PeerProcess {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn against(runtime: &str, options: &str, test: impl AsyncFnOnce(SocketAddr)) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_peer"));
    command
        .args(["serve", "--runtime", runtime])
        .args(options.split(' '));
    let mut peer = PeerProcess(command.stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(peer.0.stdout.as_mut().unwrap()).lines();
    let line = lines.next().unwrap().unwrap();
    let address = line.strip_prefix("listening ").unwrap().parse().unwrap();
    Tokio::block_on(async { tokio::time::timeout(PATIENCE, test(address)).await })
        .unwrap_or_else(|_| panic!("{runtime} {options} hangs"));
}

#[test]
fn it_echoes_on_every_wire() {
    let negotiating = Protocol::NegotiatingYamux;
    let wires = [
        ("--wire yamux", Protocol::Yamux),
        ("--wire http2", Protocol::Http2),
        (
            "--wire yamux --negotiate multistream",
            negotiating(Negotiation::Multistream),
        ),
        (
            "--wire yamux --negotiate tentacle",
            negotiating(Negotiation::Tentacle),
        ),
    ];
    for runtime in RUNTIMES {
        for (options, wire) in wires {
            against(runtime, options, async |address| {
                for (streams, bytes) in [(1, 0), (1_500, 1_000), (6, 2_000_000)] {
                    let load = Load { streams, bytes };
                    (echo::check::<Tokio>(address, wire, load).await)
                        .unwrap_or_else(|error| panic!("{runtime} {options}, {load:?}: {error}"));
                    let check = format!(
                        "check --runtime {runtime} {options} --connect {address} --streams {streams} --bytes {bytes}"
                    );
                    let mut peer = Command::new(env!("CARGO_BIN_EXE_peer"));
                    let output = peer.args(check.split(' ')).output().unwrap();
                    assert!(output.status.success(), "{check}: {output:?}");
                }
            });
        }
    }
}

#[test]
fn it_greets_other_requests() {
    for runtime in RUNTIMES {
        against(runtime, "--wire http2", async |address| {
            let transport = Tokio::adopt(TcpStream::connect(address).unwrap()).unwrap();
            let (client, driver) =
                Client::new(transport, sansmux_tokio::Clock::new(), Default::default());
            tokio::spawn(driver);
            for (method, greeting) in [(Method::GET, "hello, world"), (Method::HEAD, "")] {
                let request = Request::builder().method(method).uri("http://localhost/");
                let (mut send, response) = client.open(request.body(()).unwrap()).await.unwrap();
                send.finish().unwrap();
                let (head, mut body) = response.await.unwrap().into_parts();
                assert_eq!(head.status, StatusCode::OK);
                assert_eq!(body.recv_to_end(100).await.unwrap(), greeting);
            }
        });
    }
}

#[test]
fn it_loads_a_server_from_every_runtime() {
    let load = |runtime: &str, address: SocketAddr| {
        let load = format!(
            "load --runtime {runtime} --connect {address} --requests 2000 --concurrency 600"
        );
        let mut peer = Command::new(env!("CARGO_BIN_EXE_peer"));
        peer.args(load.split(' ')).output().unwrap()
    };
    against("tokio", "--wire http2", async |address| {
        for runtime in RUNTIMES.iter().chain(&["tokio", "smol", "async-std"]) {
            let output = load(runtime, address);
            assert!(output.status.success(), "{runtime}: {output:?}");
        }
    });
}
