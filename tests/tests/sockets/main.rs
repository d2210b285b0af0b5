//! Tests that need a real runtime, real time or sockets on loopback: the adapters and the ports.

mod blocking;
mod conformance;
mod ports;
mod runtimes;

use std::net::{TcpListener, TcpStream};

fn socket_pair() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let near = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    (near, listener.accept().unwrap().0)
}
