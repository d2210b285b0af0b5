//! What the transport and the clock ask of tokio and of the socket.

use std::future::poll_fn;
use std::io::Write;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use sansmux::{Clock, Connection, Transport};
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

/// Each poll comes from a task of its own, and the last has used up tokio's budget the first time.
#[tokio::test]
async fn the_timer_wakes_the_latest_task_to_ask() {
    let mut clock = sansmux_tokio::Clock::new();
    let deadline = clock.now() + Duration::from_millis(100);
    assert!(
        clock
            .poll_until(&mut Context::from_waker(Waker::noop()), deadline)
            .is_pending()
    );
    let mut is_first = true;
    let waiting = tokio::spawn(poll_fn(move |cx| {
        while is_first && tokio::task::coop::has_budget_remaining() {
            let _ = pin!(tokio::task::consume_budget()).poll(cx);
        }
        is_first = false;
        clock.poll_until(cx, deadline)
    }));
    tokio::time::timeout(Duration::from_secs(30), waiting)
        .await
        .unwrap()
        .unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_connection_goes_on_while_a_task_that_it_has_woken_blocks_its_worker() {
    for tasks_woken_with_it in [0, 1, 10, 100].repeat(10) {
        ping_beside_a_blocked_worker(tasks_woken_with_it).await;
    }
}

async fn ping_beside_a_blocked_worker(other_tasks: usize) {
    let (near, far) = tokio::io::duplex(4096);
    let [near, _far] = [(near, true), (far, false)].map(|(io, is_client)| {
        let new = if is_client {
            Connection::client
        } else {
            Connection::server
        };
        let (end, driver) = new(
            sansmux_tokio::transport(io),
            sansmux_tokio::Clock::new(),
            Default::default(),
        );
        tokio::spawn(driver);
        end
    });
    let (release, released) = std::sync::mpsc::channel();
    let (enter, entered) = tokio::sync::oneshot::channel();
    let pinger = near.clone();
    let blocker = tokio::spawn(async move {
        for pinger in std::iter::repeat_n(pinger.clone(), other_tasks) {
            tokio::spawn(async move { pinger.ping().await });
        }
        pinger.ping().await.unwrap();
        enter.send(()).unwrap();
        released.recv_timeout(Duration::from_secs(30))
    });
    entered.await.unwrap();
    for _ in 0..100 {
        near.ping().await.unwrap();
    }
    let _ = release.send(());
    blocker
        .await
        .unwrap()
        .expect("the pings waited for the worker");
}
