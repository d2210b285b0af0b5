//! The events in every stream's life. Each is [`apply`](StreamSet::apply), compiled once more for each state that
//! it usually finds.

use super::StreamSet;
use crate::engine::policy::Policy;
use crate::engine::stream::state::{Event, Handles, Lifecycle, RecvState, SendState, State};
use crate::key::Slot;

macro_rules! usual_states {
    ($($name:ident: $event:ident in $(($lifecycle:ident, $send:ident, $recv:ident, $handles:ident))+;)+) => {
        impl<P: Policy> StreamSet<P> {$(
            #[inline]
            pub(super) fn $name(&mut self, slot: Slot) {
                let Some(state) = self.get(slot).map(|stream| stream.state) else {
                    return;
                };
                $(
                    let usual = State {
                        lifecycle: Lifecycle::$lifecycle,
                        send: SendState::$send,
                        recv: RecvState::$recv,
                        handles: Handles::$handles,
                        on_hold: false,
                        quota: state.quota,
                    };
                    if state == usual {
                        return self.apply_from(slot, usual, Event::$event, None);
                    }
                )+
                self.apply(slot, Event::$event, None);
            }
        )+}
    };
}

usual_states! {
    apply_send_opening: SendOpening in
        (Admitted, Open, Open, Both)
        (Admitted, FinQueued, Open, Both)
        (Admitted, FinQueued, Open, RecvOnly);
    apply_hand_over: HandOver in
        (Open, Open, Open, Unaccepted)
        (Open, Open, Finished, Unaccepted);
    apply_finish: Finish in
        (Open, Open, Open, Both)
        (Open, Open, Finished, Both)
        (Open, Open, Finished, SendOnly);
    apply_send_fin: SendFin in
        (Open, FinQueued, Open, Both)
        (Open, FinQueued, Open, RecvOnly)
        (Open, FinQueued, Finished, Both)
        (Open, FinQueued, Finished, None);
    apply_recv_fin: RecvFin in
        (Open, Open, Open, Both)
        (Open, Open, Open, Unaccepted)
        (Open, FinSent, Open, Both)
        (Open, FinSent, Open, RecvOnly);
    apply_release_send: ReleaseSend in
        (Closed, FinSent, Finished, Both)
        (Closed, FinSent, Finished, SendOnly)
        (Open, FinQueued, Finished, Both)
        (Open, FinQueued, Finished, SendOnly);
    apply_release_recv: ReleaseRecv in
        (Closed, FinSent, Finished, RecvOnly)
        (Closed, FinSent, Finished, Both)
        (Open, Open, Finished, Both)
        (Open, FinQueued, Finished, RecvOnly);
}
