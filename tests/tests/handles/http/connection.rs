//! Settings, windows and the close.

use std::time::Duration;

use sansmux::http2::{Config, Setting};
use sansmux::testing::{Faults, Sim};
use sansmux::{ErrorKind, Origin};
use sansmux_tests::defaults::HANDSHAKE_TIMEOUT;

use crate::http::support::*;

tests!(
    each_end_learns_the_settings_that_the_other_changes,
    settings_can_change_again_and_again_under_running_streams,
    a_setting_out_of_range_fails_alone,
    a_head_over_the_peers_limit_fails_before_it_is_sent,
    a_head_that_crosses_a_lowered_limit_is_served,
    waiting_for_settings_ends_with_the_connection,
    a_closing_server_answers_what_it_has_and_then_accepts_nothing,
    a_response_outlives_both_handles,
    a_dropped_server_refuses_what_it_had_not_accepted,
);

async fn each_end_learns_the_settings_that_the_other_changes(sim: Sim) {
    let ends = Ends::configured(&sim, Config::default().max_peer_streams(7)).await;
    let (client, server) = ends.handles();
    let first = client.peer_settings().await.unwrap();
    assert_eq!(first.max_concurrent_streams, Some(7));
    for setting in [
        Setting::InitialWindowSize(1000),
        Setting::HeaderTableSize(2000),
        Setting::MaxFrameSize(30_000),
        Setting::MaxHeaderListSize(4000),
    ] {
        client.change_setting(setting).unwrap();
        server.change_setting(setting).unwrap();
    }
    sim.settle().await;
    for seen in [client.peer_settings().await, server.peer_settings().await] {
        let seen = seen.unwrap();
        assert_eq!(
            (seen.initial_window_size, seen.header_table_size),
            (1000, 2000)
        );
        assert_eq!(
            (seen.max_frame_size, seen.max_header_list_size),
            (30_000, Some(4000))
        );
    }
}

async fn settings_can_change_again_and_again_under_running_streams(sim: Sim) {
    let ends = Ends::over(&sim, faults(&sim).capacity(4 * KIB)).await;
    let (client, server) = ends.handles();
    let change_settings = async {
        for _ in 0..100 {
            let setting = match sim.random(3) {
                0 => Setting::InitialWindowSize(500 << sim.random(10)),
                1 => Setting::HeaderTableSize(100 * sim.random(3).pow(6) as u32),
                _ => Setting::MaxFrameSize(16_384 << sim.random(4)),
            };
            match sim.random(3) {
                0 => client.change_setting(setting).unwrap(),
                1 => server.change_setting(setting).unwrap(),
                _ => drop(client.ping().await.unwrap()),
            }
        }
    };
    client.set_max_own_streams(3);
    futures::join!(echo_many(&ends, 20, 60 * KIB), change_settings);
    ends.assert_nothing_held().await;
}

async fn a_setting_out_of_range_fails_alone(sim: Sim) {
    let ends = Ends::new(&sim).await;
    for setting in [
        Setting::InitialWindowSize(u32::MAX),
        Setting::MaxFrameSize(1),
    ] {
        let changed = ends.handles().1.change_setting(setting);
        assert_fails(changed, ErrorKind::InvalidSetting, Origin::Local);
    }
    ends.assert_alive().await;
}

async fn a_head_over_the_peers_limit_fails_before_it_is_sent(sim: Sim) {
    let config = Config::default().max_header_list_size(2000).unwrap();
    let ends = Ends::configured(&sim, config).await;
    let large = [("x-large", &*"a".repeat(2000))];
    let before = ends.to_server.written();
    let error = ends.handles().0.open(post_with(&large)).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::LimitExceeded, "{error}");
    sim.settle().await;
    assert_eq!(ends.to_server.written(), before);

    let mut call = ends.call(post()).await;
    let trailers = call.upload.finish_with_trailers(fields(&large));
    let response = call.responder.respond(status_with(200, &large));
    for error in [trailers.unwrap_err(), response.unwrap_err()] {
        assert_eq!(error.kind(), ErrorKind::LimitExceeded, "{error}");
    }
    ends.assert_alive().await;
}

async fn a_head_that_crosses_a_lowered_limit_is_served(sim: Sim) {
    let ends = Ends::new(&sim).await;
    ends.to_client.stall(true);
    let lowered = Setting::MaxHeaderListSize(2000);
    ends.handles().1.change_setting(lowered).unwrap();
    sim.settle().await;
    let call = ends
        .call(post_with(&[("x-large", &"a".repeat(3000))]))
        .await;
    assert_eq!(call.request.headers()["x-large"].len(), 3000);
}

async fn waiting_for_settings_ends_with_the_connection(sim: Sim) {
    sim.set_time_limit(HANDSHAKE_TIMEOUT);
    let (near, _silent) = sim.link(faults(&sim));
    let (client, driver) = sansmux::http::Client::new(near, sim.clock(), Config::default());
    sim.spawn(driver);
    let error = client.peer_settings().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TimedOut, "{error}");
}

async fn a_closing_server_answers_what_it_has_and_then_accepts_nothing(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let (client, server) = ends.handles();
    let waiting: Vec<_> = (0..3).map(|_| client.try_open(post()).unwrap()).collect();
    sim.settle().await;
    let closing = server.clone();
    let closed = sim.spawn(async move { closing.close(HOUR).await });
    sim.settle().await;
    while let Some((_, responder)) = server.accept().await.unwrap() {
        responder.respond_without_body(status(200)).unwrap();
    }
    for (_upload, response) in waiting {
        assert_eq!(response.await.unwrap().status(), 200);
    }
    closed.await.unwrap();
    client.closed().await.unwrap();
}

async fn a_response_outlives_both_handles(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let mut call = ends.call(post()).await;
    call.upload.finish().unwrap();
    drop((ends.client, ends.server, call.upload, call.request));
    sim.settle().await;
    let tx = call.responder.respond(status(200)).unwrap();
    sim.spawn(send_and_finish(tx, 1, MIB));
    expect_whole(&mut Incoming::Awaited(call.response), 1, MIB).await;
    ends.client_driver.await.unwrap();
    ends.server_driver.await.unwrap();
}

async fn a_dropped_server_refuses_what_it_had_not_accepted(sim: Sim) {
    // A closing server gives its application a second to accept.
    sim.set_time_limit(SECOND);
    let ends = Ends::new(&sim).await;
    let (_upload, response) = ends.handles().0.open(post()).await.unwrap();
    sim.settle().await;
    drop(ends.server);
    assert!(response.await.unwrap_err().is_retry_safe());
    ends.server_driver.await.unwrap();
}

#[test]
fn windows_grow_to_fill_a_50_ms_link_in_either_direction() {
    const RATE: usize = 25 * MIB;
    for upload in [true, false] {
        let sim = Sim::new(0);
        let link = Faults::default()
            .capacity(4 * MIB)
            .delay(Duration::from_millis(25));
        let rate = sim.run(rate_after_a_second(
            sim.clone(),
            link.bandwidth(RATE as u32),
            upload,
        ));
        let rate = rate.unwrap();
        assert!(rate > RATE / 100 * 95, "{rate} B/s, upload: {upload}");
    }
}

/// How many bytes one stream carries in its second second.
async fn rate_after_a_second(sim: Sim, link: Faults, upload: bool) -> usize {
    let ends = Ends::over(&sim, link).await;
    let (near, far) = ends.stream().await;
    let (mut from, mut to) = if upload { (near, far) } else { (far, near) };
    from.tx.send(vec![0; 64 * MIB].into()).await.unwrap();
    let mut counted = 0;
    while sim.elapsed() < 2 * SECOND {
        let len = to.rx.recv().await.unwrap().unwrap().len();
        counted += if sim.elapsed() < SECOND { 0 } else { len };
    }
    counted
}
