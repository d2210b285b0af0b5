//! What the transport and the clock ask of tokio and of the socket.

use std::future::poll_fn;
use std::io::Write;
use std::task::Poll;

use sansmux::{Clock, Transport};
use tokio::net::{TcpListener, TcpStream};

async fn pair() -> (std::net::TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let near = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    (near, listener.accept().await.unwrap().0)
}

#[tokio::test]
async fn a_task_that_yields_sees_input_at_its_next_poll() {
    let (mut near, far) = pair().await;
    let probe = far.into_std().unwrap();
    let far = TcpStream::from_std(probe.try_clone().unwrap()).unwrap();
    let (mut transport, mut clock) = (
        sansmux_tokio::tcp(far).unwrap(),
        sansmux_tokio::Clock::new(),
    );
    let task = async move {
        for _ in 0..3 {
            let mut polls = 0;
            near.write_all(b"x").unwrap();
            while probe.peek(&mut [0]).is_err() {}
            poll_fn(|cx| {
                polls += 1;
                if transport.poll_read(cx, &mut [0; 8]).is_ready() {
                    return Poll::Ready(());
                }
                clock.yield_now(cx);
                Poll::Pending
            })
            .await;
            assert!(polls <= 2, "it took {polls} polls");
        }
    };
    tokio::spawn(task).await.unwrap();
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_tcp_socket_neither_delays_nor_hoards_unsent_bytes() {
    let (_near, far) = pair().await;
    let socket = sansmux_tokio::tcp(far).unwrap().into_inner();
    let limit = socket2::SockRef::from(&socket).tcp_notsent_lowat().unwrap();
    assert!(socket.nodelay().unwrap() && (1..=256 << 10).contains(&limit));
}
