//! The ports, over real sockets on loopback. Each runs an echo server against a client that the test
//! drives by hand, so that it decides when the client reads.

mod client;
mod peer_program;
mod servers;

use std::time::Duration;

use sansmux::ErrorKind;
use sansmux::testing::conformance::check_sockets;
use sansmux_tests::echo::Protocol;
use sansmux_tests::examples::local::LocalTcp;

use client::{Client, small_socket_pair};
use servers::{Port, Server};

/// Turns a hang into a failure. It is no measure of speed.
const PATIENCE: Duration = Duration::from_secs(60);

const WIRES: [Protocol; 2] = [Protocol::Yamux, Protocol::Http2];

fn connect(port: Port, wire: Protocol, stall_timeout: Duration) -> (Client, Server) {
    let (near, far) = small_socket_pair();
    let server = Server::start(port, wire, far, stall_timeout);
    (Client::new(wire, near), server)
}

fn it_reads_on_while_its_write_is_blocked(port: Port) {
    for wire in WIRES {
        let (mut client, server) = connect(port, wire, Duration::MAX);
        client.send_without_reading().unwrap();
        client.wait_until_full();
        client.expect_echoes();
        client.close();
        server.outcome().unwrap();
    }
}

fn a_peer_that_stops_reading_is_given_up(port: Port) {
    for wire in WIRES {
        let (mut client, server) = connect(port, wire, Duration::from_millis(500));
        // On a busy machine the server may give up before all is sent.
        let _ = client.send_without_reading();
        assert_eq!(server.outcome().unwrap_err().kind(), ErrorKind::TimedOut);
        client.expect_hang_up();
    }
}

fn an_abort_ends_a_blocked_write(port: Port) {
    for wire in WIRES {
        let (mut client, server) = connect(port, wire, Duration::MAX);
        client.send_without_reading().unwrap();
        client.wait_until_full();
        server.abort();
        assert_eq!(server.outcome().unwrap_err().kind(), ErrorKind::Aborted);
        client.expect_hang_up();
    }
}

fn a_peer_that_vanishes_ends_a_blocked_write(port: Port) {
    for wire in WIRES {
        let (mut client, server) = connect(port, wire, Duration::MAX);
        client.send_without_reading().unwrap();
        client.wait_until_full();
        drop(client);
        let kind = server.outcome().unwrap_err().kind();
        assert!(
            matches!(kind, ErrorKind::Transport | ErrorKind::ConnectionLost),
            "{kind:?}"
        );
    }
}

macro_rules! on_each_port {
    ($($test:ident),*) => {$(
        mod $test {
            #[test]
            fn blocking() {
                super::$test(super::servers::blocking);
            }

            #[test]
            fn compio() {
                super::$test(super::servers::completion);
            }

            #[test]
            fn local() {
                super::$test(super::servers::local);
            }
        }
    )*};
}

on_each_port!(
    it_reads_on_while_its_write_is_blocked,
    a_peer_that_stops_reading_is_given_up,
    an_abort_ends_a_blocked_write,
    a_peer_that_vanishes_ends_a_blocked_write
);

#[test]
fn the_local_transport_conforms() {
    let connect = async || {
        let (near, far) = small_socket_pair();
        (LocalTcp::new(near).unwrap(), LocalTcp::new(far).unwrap())
    };
    (futures::executor::LocalPool::new().run_until(check_sockets(connect))).unwrap();
}
