//! A dialer that does not wait for the confirmation.

use std::task::Poll;

use bytes::Buf;
use sansmux::negotiate::{Negotiator, Step};
use sansmux::{Machine, Streams};
use sansmux_tests::by_hand::{NOW, next_batch, output_at, read_all, ready};
use sansmux_tests::negotiation::{PAYLOAD, lazy, opening};
use sansmux_tests::on_every_pure_wire;
use sansmux_tests::pure_wire::PureWire;

on_every_pure_wire!(header_proposal_and_payload_leave_in_one_frame);

#[test]
fn a_negotiator_puts_header_proposal_and_payload_into_one_batch() {
    let mut dialer = Negotiator::new(&lazy());
    assert!(matches!(dialer.step(), Poll::Ready(Ok(Step::Assumed(_)))));
    assert_eq!(dialer.send_early(PAYLOAD), PAYLOAD.len());
    let batch = next_batch(&mut dialer, NOW);
    assert_eq!(batch.chunk(), opening());
    assert_eq!(dialer.send_early(PAYLOAD), 0);
    assert!(dialer.step().is_pending());
}

fn header_proposal_and_payload_leave_in_one_frame<W: PureWire>() {
    let mut sessions = W::sessions();
    let (near, far) = W::stream(&mut sessions);
    sessions.client.negotiate(near, &lazy()).unwrap();
    assert!(matches!(
        sessions.client.negotiation_step(near),
        Poll::Ready(Ok(Step::Assumed(_)))
    ));
    sessions.settle();
    assert_eq!(read_all(&mut sessions.server, far).0, b"");

    ready(sessions.client.write(near, PAYLOAD)).unwrap();
    let batch = next_batch(&mut sessions.client, NOW);
    assert!(
        batch
            .slices()
            .collect::<Vec<_>>()
            .concat()
            .ends_with(&opening())
    );
    sessions.client.write_done(NOW, batch);
    sessions
        .server
        .receive(NOW, &output_at(&mut sessions.client, NOW));
    assert_eq!(read_all(&mut sessions.server, far).0, opening());
}
