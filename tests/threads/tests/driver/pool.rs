//! A pool's callers and its keeper, and an acceptor's shutdown.

use std::future::{pending, ready};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll};
use std::time::Duration;

use http::{Request, Response};
use sansmux::http::{Acceptor, Client, Incoming, Pool};
use sansmux::{Budget, Connection, Error, PoolConfig, RecvHalf, http2};
use shuttle::future::block_on;

use crate::link::{StoppedClock, link};
use crate::support::{cancel, explore, spawn, tight};

#[test]
fn callers_that_share_one_stream_all_get_their_turn() {
    explore(|| {
        let connect = async || {
            let (near, far) = link();
            let (server, driver) = Connection::server(far, StoppedClock, tight());
            spawn(driver);
            spawn(async move {
                while let Ok(Some(mut stream)) = server.accept().await {
                    let _ = stream.finish();
                }
            });
            Ok(Connection::client(near, StoppedClock, tight()))
        };
        let config = PoolConfig::default().connections(0, 1).unwrap();
        let (pool, keeper) =
            sansmux::Pool::new(config, connect, StoppedClock, |task| drop(spawn(task)));
        let keeper = spawn(keeper);
        let callers = [pool.clone(), pool.clone(), pool.clone()].map(|pool| {
            spawn(async move {
                let mut stream = pool.open().await?;
                stream.finish()?;
                stream.recv().await
            })
        });
        drop(cancel(pool.open()));
        for caller in callers {
            assert_eq!(caller.join().unwrap().unwrap(), None);
        }
        drop(pool);
        keeper.join().unwrap();
    });
}

#[derive(Clone)]
struct Counter(Arc<AtomicUsize>);

impl tower_service::Service<Request<RecvHalf>> for Counter {
    type Response = Response<String>;
    type Error = Error;
    type Future = std::future::Ready<Result<Response<String>, Error>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Request<RecvHalf>) -> Self::Future {
        self.0.fetch_add(1, SeqCst);
        ready(Ok(Response::new("answered".into())))
    }
}

#[test]
fn a_request_that_races_a_close_is_answered_or_was_never_sent() {
    explore(|| {
        let (near, far) = link();
        let (mut near, mut far) = (Some(near), Some(far));
        let connect = async move || {
            Ok(Client::new(
                near.take().unwrap(),
                StoppedClock,
                Default::default(),
            ))
        };
        let accept = async move || match far.take() {
            Some(far) => Ok(Incoming::new(far, ())),
            None => pending().await,
        };
        let start = |task| drop(spawn(task));
        let config = PoolConfig::default().connections(0, 1).unwrap();
        let (pool, keeper) = Pool::new(config, connect, StoppedClock, start);
        spawn(keeper);
        let ask = |pool: Pool| async move {
            let request = Request::get("http://example.test/").body(String::new());
            pool.request(request.unwrap())
                .await?
                .body_mut()
                .recv_to_end(8)
                .await
        };
        let config = http2::Config::default().max_peer_streams(1);
        let config = config.send_date(false).inline_handlers(true);
        let acceptor = Acceptor::new(config, &Budget::new(1 << 20)).unwrap();
        let (served, mut racers) = (Counter(Arc::default()), Vec::new());
        let shutdown = async {
            ask(pool.clone()).await.unwrap();
            racers.extend([spawn(ask(pool.clone())), spawn(ask(pool.clone()))]);
            pool.close(Duration::MAX).await.unwrap();
            Duration::MAX
        };
        let cut_off =
            block_on(acceptor.serve(accept, served.clone(), StoppedClock, start, shutdown));
        assert!(cut_off.is_empty(), "{cut_off:?}");
        let outcomes = racers.into_iter().map(|it| it.join().unwrap());
        let answered = outcomes.filter(|it| !it.as_ref().is_err_and(Error::is_retry_safe));
        let answered = answered.map(Result::unwrap).count();
        assert_eq!(served.0.load(SeqCst), 1 + answered);
    });
}
