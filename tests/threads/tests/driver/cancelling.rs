//! Futures that are dropped while another thread grants what they wait for.

use http::{Request, Response};
use sansmux::http::{Client, Server};
use sansmux::http2;
use shuttle::future::block_on;
use shuttle::thread;

use crate::link::{StoppedClock, link};
use crate::support::{Drivers, accept, cancel, connect, explore, spawn, tight};

#[test]
fn a_cancelled_open_passes_its_turn_on() {
    explore(|| {
        let (client, server, drivers) = connect(tight());
        let drivers = Drivers::start(drivers);
        let first = client.try_open().unwrap();
        let (impatient, patient) = (client.clone(), client.clone());
        let impatient = thread::spawn(move || drop(cancel(impatient.open())));
        let patient = spawn(async move { patient.open().await.map(drop) });
        drop(first);
        patient.join().unwrap().unwrap();
        impatient.join().unwrap();
        block_on(client.ping()).unwrap();
        drop(server);
        drivers.join();
        let stats = client.stats();
        assert_eq!((stats.own_streams, stats.waiting_to_open), (0, 0));
    });
}

#[test]
fn a_cancelled_accept_leaves_its_stream_to_another() {
    explore(|| {
        let (client, server, drivers) = connect(tight().max_own_streams(2));
        let drivers = Drivers::start(drivers);
        let (impatient, patient) = (server.clone(), server.clone());
        let impatient = thread::spawn(move || cancel(accept(&impatient)));
        let patient = spawn(async move { accept(&patient).await });
        let opened = [(); 2].map(|()| client.try_open().unwrap());
        let one = patient.join().unwrap();
        let other = (impatient.join().unwrap()).unwrap_or_else(|| block_on(accept(&server)));
        assert_ne!(one.stats().id, other.stats().id);
        for mut stream in opened.into_iter().chain([one, other]) {
            stream.finish().unwrap();
        }
        drop(client);
        drivers.join();
    });
}

#[test]
fn a_cancelled_request_passes_its_turn_on() {
    explore(|| {
        let (near, far) = link();
        let config = http2::Config::default().max_own_streams(1);
        let (client, client_driver) = Client::new(near, StoppedClock, config.clone());
        let (server, server_driver) = Server::new(far, StoppedClock, config);
        let drivers = Drivers::start([client_driver, server_driver]);
        let get = async |client: Client| {
            let request = Request::get("https://host/").body(()).unwrap();
            client.request_without_body(request).await.unwrap().status()
        };
        let impatient = get(client.clone());
        let impatient = thread::spawn(|| cancel(impatient));
        let patient = spawn(get(client));
        while let Some((request, responder)) = block_on(server.accept()).unwrap() {
            if let Err(error) = responder.respond_without_body(Response::new(())) {
                assert_eq!(error.code(), Some(http2::code::CANCEL), "{request:?}");
            }
        }
        assert_eq!(patient.join().unwrap(), 200);
        assert!(impatient.join().unwrap().is_none_or(|status| status == 200));
        drivers.join();
    });
}
