//! A tower layer on an axum or tonic router is shared by all requests of all connections.

use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use axum::{Router, routing::get};
use http::Request;
use sansmux::{http::Client, http2::Config};
use sansmux_smol::{Clock, tcp};
use smol::net::TcpStream;
use tonic::service::Routes;
use tower::limit::ConcurrencyLimitLayer;

#[allow(dead_code, reason = "the example has a `main`")]
mod manual {
    include!(concat!(env!("OUT_DIR"), "/axum_example.rs"));

    pub async fn run(listener: std::net::TcpListener, router: Router) -> io::Result<()> {
        listener.set_nonblocking(true)?;
        serve(listener.try_into()?, router).await
    }
}

#[test]
fn the_manuals_axum_example_keeps_a_limit_of_two() {
    assert_eq!(most_at_once(manual::run), 2);
}

#[test]
fn tonic_routes_keep_a_limit_of_two_only_if_prepared() {
    let serve = async |listener: TcpListener, routes: Routes| {
        let listener = smol::net::TcpListener::try_from(listener)?;
        integrations::serve_each(async || tcp(listener.accept().await?.0), routes).await
    };
    let prepared = async |listener, router| serve(listener, Routes::from(router).prepare()).await;
    assert_eq!(most_at_once(prepared), 2);
    let unprepared = async |listener, router| serve(listener, Routes::from(router)).await;
    assert!(most_at_once(unprepared) > 2);
}

/// How many of 20 requests on four connections run at once, behind a limit of two.
fn most_at_once(serve: impl AsyncFnOnce(TcpListener, Router) -> io::Result<()>) -> usize {
    let (running, most) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let seen = most.clone();
    let handler = async move || {
        seen.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
        smol::Timer::after(Duration::from_millis(100)).await;
        running.fetch_sub(1, SeqCst);
    };
    let router = Router::new().route("/", get(handler));
    let router = router.layer(ConcurrencyLimitLayer::new(2));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let ask = async {
            let mut responses = Vec::new();
            for _ in 0..4 {
                let transport = tcp(TcpStream::connect(address).await.unwrap()).unwrap();
                let (client, driver) = Client::new(transport, Clock::new(), Config::default());
                smol::spawn(driver).detach();
                for _ in 0..5 {
                    let request = Request::get("http://example.test/").body(()).unwrap();
                    let (mut upload, response) = client.open(request).await.unwrap();
                    upload.finish().unwrap();
                    responses.push(response);
                }
            }
            for response in responses {
                assert_eq!(response.await.unwrap().status(), 200);
            }
            Ok(())
        };
        smol::future::or(ask, serve(listener, router))
            .await
            .unwrap();
    });
    most.load(SeqCst)
}
