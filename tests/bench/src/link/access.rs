//! The connection between an end and the relay. On loopback the kernel would let megabytes wait
//! in it, where a real line leaves them to the sender.

use std::{io, net::TcpStream};

use socket2::{Domain, SockRef, Socket, Type};

use crate::socket;

/// The relay's receive buffer is this fraction of the sender's buffer, so that it adds little.
const RECEIVE_SHARE: usize = 16;

/// A window needs room for several segments, and loopback's own are 64 KiB.
const SEGMENTS_IN_BUFFER: usize = 8;
const ETHERNET_SEGMENT: usize = 1460;

/// The end's and the relay's socket, between which about `send_buffer` bytes can wait.
pub fn pair(send_buffer: usize) -> io::Result<(TcpStream, TcpStream)> {
    let listener = socket::listen()?;
    // The handshake fixes the segment size and the first window, so these come before it.
    let relay = Socket::new(Domain::IPV4, Type::STREAM, None)?;
    relay.set_recv_buffer_size(requested(send_buffer / RECEIVE_SHARE))?;
    #[cfg(unix)]
    relay.set_tcp_mss(ETHERNET_SEGMENT.min(send_buffer / SEGMENTS_IN_BUFFER) as u32)?;
    relay.connect(&listener.local_addr()?.into())?;
    let (end, _) = listener.accept()?;
    SockRef::from(&end).set_send_buffer_size(requested(send_buffer))?;
    for socket in [&*SockRef::from(&end), &relay] {
        socket.set_tcp_nodelay(true)?;
        // Where BBR is the default, its pacing would be a second bottleneck.
        #[cfg(target_os = "linux")]
        socket.set_tcp_congestion(b"reno")?;
    }
    Ok((end, relay.into()))
}

/// Linux doubles the size that it is asked for.
fn requested(buffer: usize) -> usize {
    if cfg!(target_os = "linux") {
        buffer / 2
    } else {
        buffer
    }
}
