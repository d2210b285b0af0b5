//! When a pool connects, and what its callers wait for.

use std::error::Error as _;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use sansmux::http::{Client, Pool};
use sansmux::http2::Config;
use sansmux::testing::{Sim, Task};
use sansmux::{Connection, ErrorKind, PoolConfig, yamux};

use super::net::*;

tests!(
    it_connects_on_demand_and_keeps_to_one_connection,
    it_adds_connections_at_the_stream_limit_up_to_its_cap,
    the_connections_that_it_keeps_take_turns,
    it_replaces_a_connection_that_is_going_away,
    it_closes_idle_connections_and_no_busy_one,
    it_backs_off_with_jitter_and_names_the_cause,
    it_backs_off_from_a_server_that_hangs_up,
    a_silent_server_costs_one_connect_timeout,
    waiters_have_a_bound_and_leave_when_cancelled,
    with_fail_fast_nobody_waits_for_a_target_that_is_down_or_full,
    a_close_fails_the_waiters_and_lets_requests_end,
    a_keeper_that_never_runs_is_named,
    a_yamux_pool_opens_streams_across_a_restart,
    a_yamux_pool_leaves_a_connection_that_closes_behind_a_slow_stream,
    a_yamux_pool_backs_off_from_a_server_that_refuses_every_stream,
    a_yamux_server_at_its_limit_gets_at_most_twice_the_cap,
);

fn limited(streams: u32) -> Config {
    Config::default().max_peer_streams(streams)
}

fn at_most(connections: usize) -> PoolConfig {
    PoolConfig::default().connections(0, connections).unwrap()
}

async fn it_connects_on_demand_and_keeps_to_one_connection(sim: Sim) {
    let net = Net::new(&sim);
    let _server = net.serve(&net.acceptor(Config::default()), slow_service(&sim));
    let pool = net.pool(PoolConfig::default());
    sim.sleep(SECOND).await;
    assert_eq!(net.link_count(), 0);
    for answer in join_all((0..200).map(|_| net.fetch(&pool, get("/")))).await {
        assert_eq!(answer.unwrap(), "1");
    }
    assert_eq!((net.link_count(), sim.elapsed()), (1, SECOND));
}

async fn it_adds_connections_at_the_stream_limit_up_to_its_cap(sim: Sim) {
    let net = Net::new(&sim);
    let acceptor = net.acceptor(limited(2));
    let _server = net.serve(&acceptor, slow_service(&sim));
    let pool = net.pool(at_most(3));
    for answer in join_all((0..18).map(|_| net.fetch(&pool, get("/100")))).await {
        answer.unwrap();
    }
    assert_eq!((net.link_count(), sim.elapsed()), (3, 300 * MILLI));
    assert_eq!(acceptor.stats().rejected_requests, 0);
}

async fn the_connections_that_it_keeps_take_turns(sim: Sim) {
    let net = Net::new(&sim);
    let _server = net.serve(&net.acceptor(Config::default()), slow_service(&sim));
    let pool = net.pool(PoolConfig::default().connections(3, 8).unwrap());
    sim.sleep(200 * SECOND).await;
    let mut used = Vec::new();
    for _ in 0..6 {
        used.push(net.fetch(&pool, get("/")).await.unwrap());
    }
    used.sort();
    assert_eq!(used, ["1", "1", "2", "2", "3", "3"]);
}

async fn it_replaces_a_connection_that_is_going_away(sim: Sim) {
    let net = Net::new(&sim);
    let config = Config::default().max_age(SECOND).unwrap();
    let _server = net.serve(&net.acceptor(config), slow_service(&sim));
    let pool = net.pool(at_most(1));
    let long = net.fetch(&pool, get("/5000"));
    sim.sleep(1500 * MILLI).await;
    assert_eq!(net.fetch(&pool, get("/")).await.unwrap(), "2");
    assert_eq!(sim.elapsed(), 1500 * MILLI);
    assert_eq!(long.await.unwrap(), "1");
}

async fn it_closes_idle_connections_and_no_busy_one(sim: Sim) {
    let net = Net::new(&sim);
    let acceptor = net.acceptor(limited(1));
    let _server = net.serve(&acceptor, slow_service(&sim));
    let pool = net.pool(PoolConfig::default().max_idle(8 * SECOND).unwrap());
    join_all((0..3).map(|_| net.fetch(&pool, get("/100")))).await;
    for second in 1..30 {
        sim.sleep(SECOND).await;
        assert_eq!(net.fetch(&pool, get("/")).await.unwrap(), "1");
        match (second, acceptor.stats().connections) {
            (..8, 3) | (8..=10, _) | (11.., 1) => {}
            other => panic!("{other:?}"),
        }
    }
    assert_eq!(net.fetch(&pool, get("/30000")).await.unwrap(), "1");
    assert_eq!(acceptor.stats().connections, 1);
    sim.sleep(11 * SECOND).await;
    net.assert_nothing_is_left();
}

fn pauses(net: &Net) -> Vec<Duration> {
    let attempts = net.attempts.borrow();
    attempts.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

fn assert_backs_off(net: &Net) {
    let pauses = pauses(net);
    assert!(pauses.len() >= 8, "{pauses:?}");
    for (index, pause) in pauses.iter().enumerate() {
        let full = (50 * MILLI * 2u32.pow(index as u32)).min(2 * SECOND);
        assert!((full / 2..=full).contains(pause), "{pauses:?}");
    }
    assert_ne!(pauses[6], pauses[7]);
}

async fn it_backs_off_with_jitter_and_names_the_cause(sim: Sim) {
    let net = Net::new(&sim);
    let pool = net.pool(PoolConfig::default());
    let error = net.fetch(&pool, get("/")).await.unwrap_err();
    assert_eq!(sim.elapsed(), 10 * SECOND);
    assert!(error.kind() == ErrorKind::TimedOut && error.is_retry_safe());
    assert_says(&error, "(wait_timeout): cannot connect: connection refused");
    let root = error.source().unwrap().source().unwrap();
    let kind = root.downcast_ref::<io::Error>().unwrap().kind();
    assert_eq!(kind, io::ErrorKind::ConnectionRefused);
    assert_backs_off(&net);

    let attempts = net.attempts.borrow().len();
    sim.sleep(60 * SECOND).await;
    assert_eq!(net.attempts.borrow().len(), attempts, "nobody was waiting");
    let waiting = net.fetch(&pool, get("/"));
    sim.sleep(3 * SECOND).await;
    let _server = net.serve(&net.acceptor(Config::default()), slow_service(&sim));
    waiting.await.unwrap();
    assert!(
        pauses(&net)[attempts] <= 50 * MILLI,
        "the old failures still count"
    );
}

async fn it_backs_off_from_a_server_that_hangs_up(sim: Sim) {
    let net = Net::new(&sim);
    sim.spawn(net.servers(Config::default()).for_each(async |it| drop(it)));
    let _pool = net.pool(PoolConfig::default().connections(1, 1).unwrap());
    sim.sleep(10 * SECOND).await;
    assert_backs_off(&net);
}

async fn a_silent_server_costs_one_connect_timeout(sim: Sim) {
    let net = Net::new(&sim);
    let _unanswered = net.listen();
    let pool = net.pool(PoolConfig::default());
    let waiting = net.fetch(&pool, get("/"));
    sim.sleep(SECOND).await;
    let _server = net.serve(&net.acceptor(Config::default()), slow_service(&sim));
    assert_eq!(waiting.await.unwrap(), "2");
    assert!((5 * SECOND..6 * SECOND).contains(&sim.elapsed()));
}

async fn waiters_have_a_bound_and_leave_when_cancelled(sim: Sim) {
    let net = Net::new(&sim);
    let acceptor = net.acceptor(limited(1));
    let _server = net.serve(&acceptor, slow_service(&sim));
    let pool = net.pool(at_most(1).max_waiting_opens(2).unwrap());
    let long = net.fetch(&pool, get("/20000"));
    sim.settle().await;
    for _ in 0..5 {
        assert!(sim.until_idle(pool.request(get("/"))).await.is_none());
    }
    let waiting = [get("/"), get("/")].map(|it| net.fetch(&pool, it));
    sim.settle().await;
    let error = pool.request(get("/")).await.unwrap_err();
    assert!(error.kind() == ErrorKind::LimitExceeded && error.is_retry_safe());
    assert_says(&error, "max_waiting_opens");
    for outcome in join_all(waiting).await {
        assert_says(&outcome.unwrap_err(), "at their stream limit");
    }
    long.await.unwrap();
    assert_eq!(acceptor.stats().accepted_streams, 1);
}

async fn with_fail_fast_nobody_waits_for_a_target_that_is_down_or_full(sim: Sim) {
    let net = Net::new(&sim);
    let pool = net.pool(at_most(1).fail_fast(true));
    for _ in 0..2 {
        let error = pool.request(get("/")).await.unwrap_err();
        assert_says(&error, "connection refused");
    }
    assert_eq!(sim.elapsed(), Duration::ZERO);
    let _server = net.serve(&net.acceptor(limited(1)), slow_service(&sim));
    sim.sleep(SECOND).await;
    let only = net.fetch(&pool, get("/100"));
    sim.settle().await;
    let error = pool.request(get("/")).await.unwrap_err();
    assert_eq!(
        (error.kind(), sim.elapsed()),
        (ErrorKind::LimitExceeded, SECOND)
    );
    only.await.unwrap();
}

async fn a_close_fails_the_waiters_and_lets_requests_end(sim: Sim) {
    let net = Net::new(&sim);
    let _server = net.serve(&net.acceptor(limited(1)), slow_service(&sim));
    let pool = net.pool(at_most(2));
    let mut calls = Vec::new();
    for path in ["/100", "/9000", "/"] {
        calls.push(net.fetch(&pool, get(path)));
        sim.settle().await;
    }
    let (first, second) = futures::join!(pool.close(SECOND), async {
        sim.settle().await;
        pool.close(HOUR).await
    });
    for closed in [first, second] {
        assert_eq!(closed.unwrap_err().kind(), ErrorKind::CutOff);
    }
    let kinds = join_all(calls)
        .await
        .into_iter()
        .map(|it| it.err().map(|it| it.kind()));
    let expected = [None, Some(ErrorKind::CutOff), Some(ErrorKind::Closed)];
    assert_eq!(kinds.collect::<Vec<_>>(), expected);
    assert_says(
        &pool.request(get("/")).await.unwrap_err(),
        "the pool is closed",
    );
}

async fn a_keeper_that_never_runs_is_named(sim: Sim) {
    let net = Net::new(&sim);
    let connect = async || Ok(Client::new(net.dial()?, sim.clock(), Config::default()));
    let (pool, keeper) = Pool::new(PoolConfig::default(), connect, sim.clock(), sim.spawner());
    assert_says(&pool.request(get("/")).await.unwrap_err(), "never polled");
    drop(keeper);
    assert_says(
        &pool.request(get("/")).await.unwrap_err(),
        "future was dropped",
    );
}

async fn a_yamux_pool_opens_streams_across_a_restart(sim: Sim) {
    let net = Net::new(&sim);
    listen_with_yamux(&net, Default::default());
    let (pool, keeper) = yamux_pool(&net, 2, yamux::Config::default().max_own_streams(2));
    let echo = async |pattern| {
        let mut stream = pool.open().await.unwrap();
        stream.send(payload(pattern, 0, 1000)).await.unwrap();
        sim.sleep(MILLI).await;
        stream.finish().unwrap();
        assert_eq!(
            stream.recv_to_end(1000).await.unwrap(),
            payload(pattern, 0, 1000)
        );
    };
    join_all((0..20).map(echo)).await;
    assert_eq!((net.link_count(), sim.elapsed()), (2, 5 * MILLI));
    drop(net.listen());
    (0..2).for_each(|link| net.cut(link));
    sim.settle().await;
    futures::join!(echo(20), async {
        sim.sleep(SECOND).await;
        listen_with_yamux(&net, Default::default());
    });
    pool.close(SECOND).await.unwrap();
    keeper.await;
}

async fn a_yamux_pool_leaves_a_connection_that_closes_behind_a_slow_stream(sim: Sim) {
    let net = Net::new(&sim);
    listen_with_yamux(&net, yamux::Config::default().max_age(10 * SECOND).unwrap());
    let (pool, _keeper) = yamux_pool(&net, 1, Default::default());
    let mut slow = greet(&pool).await.unwrap();
    sim.sleep(15 * SECOND).await;
    let mut refusals = 0;
    for _ in 0..100 {
        refusals += u32::from(greet(&pool).await.is_err());
    }
    assert_eq!((refusals, net.link_count()), (3, 2));
    slow.finish().unwrap();
    assert_eq!(slow.recv_to_end(0).await.unwrap(), "");
}

async fn a_yamux_pool_backs_off_from_a_server_that_refuses_every_stream(sim: Sim) {
    let net = Net::new(&sim);
    listen_with_yamux(&net, yamux::Config::default().max_peer_streams(0));
    let (pool, _keeper) = yamux_pool(&net, 1, Default::default());
    let call = async |_| {
        while sim.elapsed() < 20 * SECOND {
            assert_eq!(greet(&pool).await.unwrap_err().kind(), ErrorKind::Refused);
        }
    };
    join_all((0..8).map(call)).await;
    assert_backs_off(&net);
}

async fn a_yamux_server_at_its_limit_gets_at_most_twice_the_cap(sim: Sim) {
    let net = Net::new(&sim);
    listen_with_yamux(&net, yamux::Config::default().max_peer_streams(1));
    let (pool, _keeper) = yamux_pool(&net, 1, Default::default());
    let mut held = Vec::new();
    for _ in 0..50 {
        held.extend(greet(&pool).await);
    }
    assert_eq!((held.len(), net.link_count()), (2, 2));
}

/// Opens a stream, and gives it once it has echoed a byte.
async fn greet(pool: &sansmux::Pool) -> Result<sansmux::Stream, sansmux::Error> {
    let mut stream = pool.open().await?;
    stream.send("x".into()).await?;
    stream.recv_exact(1).await?;
    Ok(stream)
}

fn yamux_pool(net: &Rc<Net>, cap: usize, config: yamux::Config) -> (sansmux::Pool, Task<()>) {
    let (dialer, sim) = (net.clone(), &net.sim);
    let connect = async move || {
        let clock = dialer.sim.clock();
        Ok(Connection::client(dialer.dial()?, clock, config.clone()))
    };
    let (pool, keeper) = sansmux::Pool::new(at_most(cap), connect, sim.clock(), sim.spawner());
    (pool, sim.spawn(keeper))
}

fn listen_with_yamux(net: &Net, config: yamux::Config) {
    let sim = net.sim.clone();
    net.sim.spawn(net.listen().for_each(move |(end, _)| {
        let (server, driver) = Connection::server(end, sim.clock(), config.clone());
        sim.spawn(driver);
        sim.spawn(echo_until_the_end(sim.clone(), server));
        async {}
    }));
}

async fn echo_until_the_end(sim: Sim, server: Connection) {
    while let Ok(Some(stream)) = server.accept().await {
        let (send, recv) = stream.into_split();
        sim.spawn(sansmux_tests::echo::echo(send, recv));
    }
}
