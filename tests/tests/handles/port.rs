//! The handles on a `Port`, with a loop that is not the driver.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use sansmux::testing::Pair;
use sansmux::yamux::{Config, Session};
use sansmux::{Connection, ErrorKind, Machine, Port};

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

fn counting() -> (Waker, impl Fn() -> usize) {
    let wakes = Arc::<Wakes>::default();
    (wakes.clone().into(), move || {
        wakes.0.load(Ordering::Relaxed)
    })
}

fn connect() -> (Connection, Connection, Pair<Port, Port>) {
    let (client, near) = Connection::with_port(Session::client(Config::default()));
    let (server, far) = Connection::with_port(Session::server(Config::default()));
    let mut pair = Pair::new(near, far);
    pair.settle();
    (client, server, pair)
}

#[test]
fn a_call_wakes_the_loop_and_input_wakes_only_its_reader() {
    let (client, mut server, mut pair) = connect();
    let (waker, loop_wakes) = counting();
    assert!(
        pair.client
            .poll_needed(&mut Context::from_waker(&waker))
            .is_pending()
    );
    let mut opened = [(); 2].map(|()| client.try_open().unwrap());
    assert_eq!(loop_wakes(), 1);
    assert!(
        pair.client
            .poll_needed(&mut Context::from_waker(&waker))
            .is_ready()
    );
    pair.settle();
    let readers = [(); 2].map(|()| {
        let (waker, wakes) = counting();
        let cx = &mut Context::from_waker(&waker);
        let Poll::Ready(Ok(Some(mut stream))) = server.poll_accept(cx) else {
            panic!("no stream")
        };
        assert!(stream.poll_recv(cx).is_pending());
        (stream, wakes)
    });
    opened[1].finish().unwrap();
    pair.settle();
    assert_eq!(readers.each_ref().map(|(_, wakes)| wakes()), [0, 1]);
}

#[test]
fn the_outcome_wakes_a_task_that_closes() {
    let (client, _server, mut pair) = connect();
    let (waker, wakes) = counting();
    let (cx, mut closing) = (
        &mut Context::from_waker(&waker),
        pin!(client.close(Duration::MAX)),
    );
    assert!(closing.as_mut().poll(cx).is_pending());
    pair.settle();
    assert_eq!(wakes(), 1);
    assert!(matches!(closing.poll(cx), Poll::Ready(Ok(()))));
}

#[test]
fn only_the_last_clone_aborts() {
    let (mut client, port) = Connection::with_port(Session::client(Config::default()));
    let (waker, wakes) = counting();
    let cx = &mut Context::from_waker(&waker);
    let clone = port.clone();
    drop(port);
    assert!(clone.outcome().is_none() && client.poll_closed(cx).is_pending());
    drop(clone);
    assert_eq!(wakes(), 1);
    let outcome = client.poll_closed(cx).map_err(|error| error.kind());
    assert_eq!(outcome, Poll::Ready(Err(ErrorKind::Aborted)));
}
