//! The halves of one stream on two threads.

use futures_util::AsyncWriteExt;
use sansmux::ErrorKind;
use shuttle::future::block_on;

use crate::support::{Drivers, accept, cancel, connect, explore, spawn, tight};

const MESSAGE: &[u8] = b"over the watermark";

#[test]
fn split_halves_carry_an_echo() {
    explore(|| {
        let (client, server, drivers) = connect(tight());
        let drivers = Drivers::start(drivers);
        let (mut send, mut recv) = client.try_open().unwrap().into_split();
        let writer = spawn(async move {
            send.write_all(MESSAGE).await.unwrap();
            send.close().await.unwrap();
        });
        let reader = spawn(async move { recv.recv_to_end(64).await.unwrap() });
        block_on(async {
            let mut stream = accept(&server).await;
            while let Some(piece) = stream.recv().await.unwrap() {
                stream.send(piece).await.unwrap();
            }
            stream.finish().unwrap();
        });
        writer.join().unwrap();
        assert_eq!(reader.join().unwrap(), MESSAGE);
        drop(client);
        drivers.join();
    });
}

#[test]
fn a_half_that_moves_to_another_thread_is_woken_there() {
    explore(|| {
        let (client, server, drivers) = connect(tight());
        let drivers = Drivers::start(drivers);
        let (mut send, mut recv) = client.try_open().unwrap().into_split();
        assert!(cancel(recv.recv()).is_none());
        let reader = spawn(async move { recv.recv().await.unwrap() });
        send.finish().unwrap();
        block_on(accept(&server)).finish().unwrap();
        assert_eq!(reader.join().unwrap(), None);
        drop(client);
        drivers.join();
    });
}

#[test]
fn a_reset_through_one_half_wakes_the_other_and_the_peer() {
    explore(|| {
        let (client, server, drivers) = connect(tight());
        let drivers = Drivers::start(drivers);
        let (send, mut recv) = client.try_open().unwrap().into_split();
        let far = block_on(accept(&server));
        let watchers = [send.wait_reset(), far.wait_reset()].map(spawn);
        let reader = spawn(async move { recv.recv().await });
        send.reset();
        assert_eq!(reader.join().unwrap().unwrap_err().kind(), ErrorKind::Reset);
        for watcher in watchers {
            assert_eq!(watcher.join().unwrap().unwrap().kind(), ErrorKind::Reset);
        }
        drop(client);
        drivers.join();
    });
}
