//! A flush that is pending or fails.

use sansmux::negotiate::Negotiator;
use sansmux::{Action, Cause, Machine};
use sansmux_tests::by_hand::NOW;
use sansmux_tests::negotiation::{PAYLOAD, listen, request};

use super::conclusion;

#[test]
fn a_listening_negotiator_succeeds_only_when_its_confirmation_is_flushed_or_cannot_be() {
    for flush_fails in [false, true] {
        let mut listener = Negotiator::new(&listen());
        listener.receive(NOW, &request());
        while let Some(Action::NeedWrite(mut batch)) = listener.poll_action(NOW) {
            bytes::Buf::advance(&mut batch, 1);
            listener.write_done(NOW, batch);
            assert!(listener.step().is_pending());
        }
        assert!(listener.step().is_pending() && listener.outcome().is_none());
        if flush_fails {
            listener.write_failed(Cause::new("the dialer has gone"));
        } else {
            listener.flush_done(NOW);
        }
        assert_eq!(conclusion(listener.step()).unwrap().unwrap(), "/b");
        assert_eq!(listener.take_surplus(), PAYLOAD);
    }
}
