//! Allocations for a small message and for a short stream, at both ends together.

use std::cell::Cell;
use std::rc::Rc;

use futures::AsyncWriteExt;
use sansmux::Connection;
use sansmux_tests::handle_wire::{HandleWire, Http};

use super::echo::{Calls, MESSAGE, Steady, read_message, round_trips};
use super::rig::{Rig, accept, body};

const STREAMS: usize = 100;

sansmux_tests::on_every_handle!(
    a_round_trip_by_read_and_write_hardly_allocates,
    a_round_trip_by_send_and_recv_hardly_allocates,
);

fn a_round_trip_by_read_and_write_hardly_allocates<W: HandleWire>() {
    let steady = round_trips(Rig::<W>::new(), STREAMS, Calls::ReadAndWrite);
    assert_allocations(&steady, 0.04);
}

fn a_round_trip_by_send_and_recv_hardly_allocates<W: HandleWire>() {
    let steady = round_trips(Rig::<W>::new(), STREAMS, Calls::SendAndRecv);
    assert_allocations(&steady, 0.04);
}

#[test]
fn a_short_yamux_stream_allocates_little() {
    assert_allocations(&churn::<Connection>(), 2.5);
}

/// The count includes making the `Request` and the `Response`.
#[test]
fn a_short_http2_stream_allocates_little() {
    assert_allocations(&churn::<Http>(), 10.5);
}

fn churn<W: HandleWire>() -> Steady {
    let mut rig = Rig::<W>::new();
    let done = Rc::new(Cell::new(0));
    for _ in 0..STREAMS {
        let (client, done) = (rig.client.handle.clone(), Rc::clone(&done));
        rig.client.tasks.spawn(async move {
            loop {
                let mut halves = client.open().await.unwrap();
                halves.tx.write_all(&MESSAGE).await.unwrap();
                halves.tx.finish().unwrap();
                let mut answer = body(halves.rx).await;
                read_message(&mut answer).await;
                assert_eq!(answer.recv().await.unwrap(), None);
                done.set(done.get() + 1);
            }
        });
    }
    let server = rig.server.handle.clone();
    rig.server.tasks.spawn(async move {
        loop {
            let mut stream = accept(&server).await;
            read_message(&mut stream).await;
            assert_eq!(stream.recv().await.unwrap(), None);
            stream.write_all(&MESSAGE).await.unwrap();
            stream.finish().unwrap();
        }
    });
    Steady::measure(&mut rig, &done, 5000)
}

#[track_caller]
fn assert_allocations(steady: &Steady, most: f64) {
    let [client, server] = steady.mean(|counts| counts.allocations);
    assert!(
        client + server <= most,
        "{client} allocations at the client and {server} at the server, against {most} in all"
    );
}
