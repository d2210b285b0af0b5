//! A client's keep-alive, against the ping policy of a gRPC server.

use sansmux::Time;

use crate::http2::support::*;

const MINUTE: Duration = Duration::from_secs(60);

/// What gRPC's servers do by default.
#[derive(Default)]
struct Grpc {
    has_call: bool,
    last_ping: Option<Time>,
    strikes: u32,
}

impl Grpc {
    /// Answers the client for `time`, or until the third strike. Gives the longest time between two probes.
    fn serve(&mut self, client: &mut Client, time: Duration) -> Duration {
        let (until, mut probed_at, mut longest) = (client.now + time, client.now, Duration::ZERO);
        while client.now < until && self.strikes < 3 {
            let mut probes = client.wait(5 * SECOND);
            for ping in std::mem::take(&mut client.pings) {
                let least = if self.has_call { 5 } else { 120 } * MINUTE;
                let last = self.last_ping.replace(client.now);
                self.strikes += u32::from(last.is_some_and(|last| client.now < last + least));
                probes.push(ping);
            }
            let answers: Vec<_> = probes.iter().filter_map(Frame::answer).collect();
            longest = longest.max(client.now.duration_since(probed_at));
            if !answers.is_empty() {
                probed_at = client.now;
            }
            client.feed(&answers);
        }
        longest
    }

    fn send(&mut self, client: &mut Client, frame: Frame) {
        (self.last_ping, self.strikes) = (None, 0);
        client.feed(&[frame]);
    }
}

#[test]
fn a_default_client_lives_for_hours_with_a_quiet_call_or_none() {
    let (mut client, mut server) = (Client::new(), Grpc::default());
    assert_eq!(server.serve(&mut client, 300 * MINUTE), 30 * SECOND);
    assert_eq!(server.strikes, 0);

    client.request(POST);
    server.has_call = true;
    server.send(&mut client, Frame::headers(1, OK));
    for quiet in [1, 4, 300] {
        assert_eq!(server.serve(&mut client, quiet * MINUTE), 30 * SECOND);
        assert!(server.last_ping.is_some(), "the free ping was not used");
        assert_eq!(server.strikes, 0);
        server.send(&mut client, Frame::data(1, "news"));
    }
    client.assert_unharmed();
}

#[test]
fn a_server_that_dies_under_a_quiet_call_is_found_in_50_seconds() {
    let mut client = Client::new();
    let key = client.request(POST);
    Grpc::default().serve(&mut client, 10 * MINUTE);
    client.wait(49 * SECOND);
    assert!(client.outcome().is_none());
    client.wait(SECOND);
    assert_eq!(failure(client.response(key)).kind(), ErrorKind::TimedOut);
}

#[test]
fn data_that_may_have_crossed_a_ping_makes_no_other_one_free() {
    let mut client = Client::new();
    client.stream();
    for _ in 0..10 {
        client.wait(31 * SECOND);
        client.feed(&[Frame::data(1, "sent long ago")]);
    }
    assert_eq!(client.pings.len(), 1);
}

#[test]
fn a_set_keep_alive_and_the_applications_pings_are_real_pings() {
    let config = Config::default().keep_alive(30 * SECOND, 20 * SECOND);
    let (mut client, mut server) = (Client::with(config.unwrap(), &[]), Grpc::default());
    server.serve(&mut client, 10 * MINUTE);
    assert_eq!((server.strikes, client.now), (3, Time::ZERO + 2 * MINUTE));

    let mut client = Client::new();
    for count in 1..4 {
        client.ping();
        assert_eq!((client.output(), client.pings.len()), (vec![], count));
    }
}

#[test]
fn a_probe_and_a_change_each_take_their_own_acknowledgement() {
    let mut client = Client::new();
    Grpc::default().serve(&mut client, MINUTE);
    let (key, id) = client.stream();
    client.ping();
    client.output();
    client.answer_pings();
    assert_eq!(client.wait(30 * SECOND), [Frame::settings(&[])]);
    client.change(Setting::InitialWindowSize(1)).unwrap();
    client.output();
    client.feed(&[
        Frame::settings_ack(),
        Frame::data(id, "within the old window"),
    ]);
    client.judge_stream(key, Tolerated).unwrap();
    client.feed(&[Frame::settings_ack(), Frame::data(id, "beyond the new one")]);
    client
        .judge_stream(key, StreamError(FLOW_CONTROL_ERROR, "window"))
        .unwrap();
}

#[test]
fn a_server_that_acknowledges_no_probe_is_sent_a_limited_number() {
    let mut client = Client::new();
    for _ in 0..1000 {
        client.wait(30 * SECOND);
        client.ping();
        client.output();
        client.answer_pings();
    }
    // Besides the first SETTINGS and the acknowledgement of the server's.
    assert_eq!(of_kind(&client.log, SETTINGS).count(), 2 + 256);
}
