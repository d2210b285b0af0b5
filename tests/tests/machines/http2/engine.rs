//! The states of the engine that only HTTP/2 can bring about.

use sansmux::http2::{ClientSession, Config, Headers};
use sansmux::{Machine, StreamKey, Streams};
use sansmux_tests::by_hand::{NOW, output_at, ready};
use sansmux_tests::raw_http2::{Frame, INITIAL_WINDOW, Reader, encoded, kind, setting};

fn set_window(client: &mut ClientSession, window: u32) {
    client.receive(
        NOW,
        &encoded(&[Frame::settings(&[(setting::INITIAL_WINDOW_SIZE, window)])]),
    );
}

fn uploading() -> (ClientSession, StreamKey) {
    let mut client = ClientSession::new(Config::default());
    let key = client
        .open(Headers::request("POST", "http", "a", "/"))
        .unwrap();
    set_window(&mut client, 1 << 20);
    output_at(&mut client, NOW);
    (client, key)
}

fn kinds_sent(client: &mut ClientSession) -> Vec<u8> {
    let frames = Reader::new(false).read(&output_at(client, NOW));
    frames.iter().map(|frame| frame.kind).collect()
}

#[test]
fn an_abandoned_body_that_loses_its_credit_still_goes_before_its_reset() {
    let (mut client, key) = uploading();
    ready(client.write(key, b"part")).unwrap();
    client.release_send(key);
    set_window(&mut client, 0);
    assert_eq!(kinds_sent(&mut client), [kind::SETTINGS]);
    set_window(&mut client, 4);
    assert_eq!(
        kinds_sent(&mut client),
        [kind::SETTINGS, kind::DATA, kind::RST_STREAM]
    );
}

#[test]
fn a_spent_connection_window_counts_as_one_stall() {
    let (mut client, key) = uploading();
    ready(client.write(key, &vec![0; INITIAL_WINDOW + 1])).unwrap();
    output_at(&mut client, NOW);
    assert_eq!(client.stats().credit_stalls, 1);
}
