//! Handles and drivers that are dropped while other threads use the connection.

use futures_util::{AsyncWriteExt, FutureExt};
use sansmux::bytes::Bytes;
use sansmux::{Error, ErrorKind};
use shuttle::future::block_on;
use shuttle::thread;

use crate::support::{Drivers, accept, cancel, connect, explore, spawn, tight};

#[test]
fn whichever_handle_is_dropped_last_the_bytes_arrive_and_the_connection_closes() {
    explore(|| {
        let (client, server, drivers) = connect(tight());
        let drivers = Drivers::start(drivers);
        let (mut send, recv) = client.try_open().unwrap().into_split();
        let message = Bytes::from_static(b"last words");
        block_on(send.send(message.clone())).unwrap();
        send.finish().unwrap();
        let handles: [Box<dyn Send>; 4] = [
            Box::new(client.clone()),
            Box::new(client),
            Box::new(send),
            Box::new(recv),
        ];
        for handle in handles {
            thread::spawn(|| drop(handle));
        }
        block_on(async {
            let mut stream = accept(&server).await;
            assert_eq!(stream.recv_to_end(64).await.unwrap(), message);
            stream.finish().unwrap();
            assert!(server.accept().await.unwrap().is_none());
            server.closed().await.unwrap();
        });
        drivers.join();
    });
}

#[test]
fn dropping_the_driver_fails_every_waiter() {
    explore(|| {
        // The peer is never run, so none of these can end in another way.
        let (client, _server, [driver, _server_driver]) = connect(tight());
        let (mut send, mut recv) = client.try_open().unwrap().into_split();
        let reset = send.wait_reset();
        let [opener, acceptor, pinger] = [(); 3].map(|()| client.clone());
        let waiters = [
            spawn(async move { opener.open().await.map(drop) }),
            spawn(async move { acceptor.accept().await.map(drop) }),
            spawn(async move { pinger.ping().await.map(drop) }),
            spawn(async move { client.closed().await }),
            spawn(async move { recv.recv().await.map(drop) }),
            spawn(async move {
                let result = send.write_all(&[0; 100]).await;
                result.map_err(|error| error.downcast::<Error>().unwrap())
            }),
            spawn(reset.map(|cause| cause.map_or(Ok(()), Err))),
        ];
        assert!(cancel(driver).is_none());
        for waiter in waiters {
            let error = waiter.join().unwrap().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Aborted, "{error}");
        }
    });
}

#[test]
fn an_abort_ends_a_driver_that_sleeps_or_runs() {
    explore(|| {
        let (client, _server, [driver, _server_driver]) = connect(tight());
        let driver = spawn(driver);
        client.abort();
        assert_eq!(
            driver.join().unwrap().unwrap_err().kind(),
            ErrorKind::Aborted
        );
    });
}

#[test]
fn a_driver_that_is_woken_for_nothing_misses_no_call_behind_that() {
    explore(|| {
        let (client, server, drivers) = connect(tight());
        let drivers = Drivers::start(drivers);
        let mut near = client.try_open().unwrap();
        let mut far = block_on(accept(&server));
        far.finish().unwrap();
        assert_eq!(block_on(near.recv()).unwrap(), None);
        block_on(client.ping()).unwrap();
        // A stream is held, so this has nothing to send.
        drop(client);
        near.finish().unwrap();
        assert_eq!(block_on(far.recv()).unwrap(), None);
        drivers.join();
    });
}
