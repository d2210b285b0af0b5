//! What the applications have done, and so what they may be told.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use sansmux::testing::Pattern;
use sansmux::{Budget, Error, ErrorKind, Origin, StreamStats};

use crate::api::Stream;
use crate::budget::losses;
use crate::reads::{ALPHABET, Read};
use crate::setup::{FIRST_TRY, Setup, Wire};
use crate::watcher::Watcher;

#[derive(Default)]
pub struct Model {
    parties: RefCell<Vec<Rc<Party>>>,
    /// The link has broken, or a deadline may pass, so anything may be cut off.
    is_rough: Cell<bool>,
    /// A budget, and what it had shed before the run. Anything may be cut off once it has shed more.
    memory: Option<(Budget, u64)>,
    /// A graceful close has begun, which spares the streams that are accepted.
    pub is_closing: Cell<bool>,
    pub may_refuse: Cell<bool>,
    /// Every buffer that is given to the library holds a clone.
    lent: Arc<()>,
}

/// One application's part in one stream.
#[derive(Default)]
pub struct Party {
    pub number: usize,
    pub side: usize,
    pub is_opener: bool,
    pub stream: RefCell<Option<Box<dyn Stream>>>,
    id: Cell<Option<u32>>,
    pub payload: Vec<u8>,
    pub accepted: Cell<usize>,
    pub finished: Cell<bool>,
    consumed: Cell<usize>,
    pub uses_buffered_reads: Cell<bool>,
    /// It has reset the stream, or done what makes the library reset it at once.
    pub has_reset: Cell<bool>,
    /// It has dropped its send half unfinished.
    pub has_abandoned: Cell<bool>,
    /// It has dropped its receive half before the end.
    pub is_deaf: Cell<bool>,
    /// It proposes nothing that the listener knows.
    pub will_disagree: Cell<bool>,
    /// It has dropped its send half with something to send, before the stream had an id.
    is_anonymous: Cell<bool>,
    may_retry: Cell<bool>,
}

struct Lent {
    bytes: Vec<u8>,
    _count: Arc<()>,
}

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Party {
    pub fn with<T>(&self, call: impl FnOnce(&mut dyn Stream) -> T) -> T {
        call(
            self.stream
                .borrow_mut()
                .as_deref_mut()
                .expect("the stream is held"),
        )
    }

    pub fn stats(&self) -> Option<StreamStats> {
        self.stream.borrow().as_ref()?.stats()
    }

    /// Remembers the id, if there is one by now.
    pub fn id(&self) -> Option<u32> {
        self.id
            .set(self.id.get().or_else(|| Some(self.stats()?.id?.get())));
        self.id.get()
    }

    pub fn reset(&self) {
        self.has_reset.set(true);
        self.with(|stream| stream.reset());
    }

    fn cuts_off_at_once(&self) -> bool {
        self.has_reset.get() || self.will_disagree.get()
    }

    fn has_given_up(&self) -> bool {
        self.cuts_off_at_once() || self.has_abandoned.get() || self.is_deaf.get()
    }
}

impl Model {
    pub fn new(setup: &Setup) -> Self {
        // On HTTP/2, requests that wait to be accepted can hold all of the connection's window until
        // they are refused.
        let may_refuse = setup.ends.iter().any(|end| match setup.wire {
            Wire::Yamux => end.peer_limit < 256,
            Wire::Http2 => (end.budget as usize) < 6 * setup.message,
        });
        Self {
            is_rough: Cell::new(setup.impatient),
            may_refuse: Cell::new(may_refuse || setup.memory.is_some()),
            memory: setup
                .memory
                .clone()
                .map(|it| (it.clone(), losses(&it.stats()))),
            ..Self::default()
        }
    }

    pub fn is_rough(&self) -> bool {
        self.is_rough.get() || self.has_shed()
    }

    fn has_shed(&self) -> bool {
        (self.memory.as_ref()).is_some_and(|(budget, before)| losses(&budget.stats()) > *before)
    }

    pub fn is_by_budget(&self, error: &Error) -> bool {
        self.has_shed() && error.to_string().contains("(budget)")
    }

    pub fn turn_rough(&self) {
        self.is_rough.set(true);
    }

    pub fn is_ending(&self) -> bool {
        self.is_rough() || self.is_closing.get()
    }

    pub fn join(&self, side: usize, is_opener: bool, len: usize) -> Rc<Party> {
        let number = self.parties.borrow().len();
        let mut payload = Pattern::new(number as u64).bytes(0, len);
        payload.iter_mut().for_each(|byte| *byte &= ALPHABET);
        let party = Rc::new(Party {
            number,
            side,
            is_opener,
            payload,
            ..Party::default()
        });
        self.parties.borrow_mut().push(party.clone());
        party
    }

    pub fn lend(&self, bytes: &[u8]) -> Bytes {
        Bytes::from_owner(Lent {
            bytes: bytes.to_vec(),
            _count: self.lent.clone(),
        })
    }

    /// The model can follow one stream of each end whose id it never learns. Others are reset.
    pub fn drop_send(&self, party: &Party) {
        party.has_abandoned.set(!party.finished.get());
        if party.id().is_none() && (party.accepted.get() > 0 || party.finished.get()) {
            let is_taken = |other: &Rc<Party>| other.side == party.side && other.is_anonymous.get();
            if self.parties.borrow().iter().any(is_taken) {
                party.reset();
            } else {
                party.is_anonymous.set(true);
            }
        }
        party.with(|stream| stream.drop_send());
    }

    pub fn check_accepted(&self, party: &Party) {
        let is_repeated = self.far(party).is_some_and(|far| far.may_retry.get());
        assert!(!is_repeated, "a stream that was safe to retry is accepted");
    }

    pub fn check_read(&self, party: &Party, read: Read, answer: &Result<Option<Bytes>, Error>) {
        let is_anonymous = |far: &Rc<Party>| far.is_anonymous.get();
        let far = self
            .far(party)
            .or_else(|| self.unnamed(party).into_iter().find(is_anonymous));
        let far = far.expect("only a stream that the peer has written to can be read");
        let offset = party.consumed.get();
        let rest = &far.payload[offset..far.accepted.get()];
        let Some(count) = read.consumed(answer, rest, far.finished.get()) else {
            panic!(
                "{read:?} at offset {offset} of {} gives what was not sent: {:.200}",
                far.accepted.get(),
                format!("{answer:?}")
            );
        };
        party.consumed.set(offset + count);
    }

    /// For a reader that has had all that arrived. It has fewer reasons to fail than other calls.
    pub fn check_read_failure(&self, party: &Party, error: &Error) {
        self.check_failure(party, error);
        let Some(far) = self.far(party).filter(|_| !self.is_rough()) else {
            return;
        };
        let is_cut =
            party.cuts_off_at_once() || party.has_abandoned.get() || far.cuts_off_at_once();
        let is_whole = far.has_abandoned.get() && party.consumed.get() == far.accepted.get();
        assert!(
            is_cut || is_whole,
            "accepted bytes or their finish are lost: {error:?}"
        );
    }

    pub fn check_failure(&self, party: &Party, error: &Error) {
        let far = self.far(party);
        if error.is_retry_safe() {
            assert!(
                party.is_opener && far.is_none(),
                "an accepted stream is safe to retry: {error:?}"
            );
            party.may_retry.set(true);
        }
        let is_unseen = party.is_opener && far.is_none();
        let suspects = far.map_or_else(|| self.unnamed(party), |far| vec![far]);
        let anyone = |test: fn(&Party) -> bool| test(party) || suspects.iter().any(|far| test(far));
        let is_explained = match error.kind() {
            ErrorKind::Misuse | ErrorKind::InvalidSetting => false,
            _ if anyone(|party| party.will_disagree.get()) || self.is_by_budget(error) => true,
            ErrorKind::Protocol | ErrorKind::LimitExceeded => false,
            // A listener cannot know that a dialer which resets after a refusal had another name.
            ErrorKind::Unsupported => {
                let has_refused = !party.is_opener && error.to_string().contains(FIRST_TRY);
                has_refused && (self.is_rough() || anyone(Party::has_given_up))
            }
            _ if self.is_rough() || (is_unseen && self.is_closing.get()) => true,
            ErrorKind::Reset => anyone(Party::has_given_up),
            ErrorKind::Refused => is_unseen && self.may_refuse.get(),
            // The connection can close once the stream is over on the wire.
            ErrorKind::Closed => self.is_closing.get() && anyone(Party::has_given_up),
            _ => false,
        };
        assert!(
            is_explained,
            "nothing explains {error:?} for party {}",
            party.number
        );
    }

    /// Whether `outcome` tells of a stream that `side` finished and dropped, and that the peer refused.
    pub fn tells_of_refusal(&self, side: usize, outcome: &Error) -> bool {
        let is_undelivered = |party: &Rc<Party>| {
            let is_sent = party.side == side && party.is_opener && party.finished.get();
            is_sent && party.is_deaf.get() && self.far(party).is_none()
        };
        (outcome.kind(), outcome.origin()) == (ErrorKind::CutOff, Origin::Peer)
            && (self.may_refuse.get() || self.is_ending())
            && self.parties.borrow().iter().any(is_undelivered)
    }

    pub fn check_connection_failure(&self, error: &Error) {
        let is_fault = matches!(
            error.kind(),
            ErrorKind::Protocol
                | ErrorKind::LimitExceeded
                | ErrorKind::Misuse
                | ErrorKind::Unsupported
        );
        let is_explained = match error.kind() {
            ErrorKind::TimedOut | ErrorKind::Aborted | ErrorKind::CutOff => self.is_rough(),
            _ => (self.is_ending() && !is_fault) || self.is_by_budget(error),
        };
        assert!(is_explained, "nothing explains the connection's {error:?}");
    }

    pub fn check_credit(&self, watcher: &Watcher) {
        for party in self.parties.borrow().iter() {
            if let Some(stats) = party.stats() {
                watcher.check_credit(party.side, &stats, party.uses_buffered_reads.get());
            }
        }
    }

    pub fn check_nothing_is_lent(&self) {
        assert_eq!(
            Arc::strong_count(&self.lent),
            1,
            "a buffer outlives its stream"
        );
    }

    fn opposite(&self, party: &Party, id: Option<u32>) -> Vec<Rc<Party>> {
        let is_opposite = |far: &&Rc<Party>| {
            far.side != party.side && far.is_opener != party.is_opener && far.id() == id
        };
        self.parties
            .borrow()
            .iter()
            .filter(is_opposite)
            .cloned()
            .collect()
    }

    fn far(&self, party: &Party) -> Option<Rc<Party>> {
        self.opposite(party, Some(party.id()?)).pop()
    }

    /// The parties that could be the far one, if none is known to be.
    fn unnamed(&self, party: &Party) -> Vec<Rc<Party>> {
        if party.is_opener && party.id().is_none() && party.is_anonymous.get() {
            let acceptors = self.parties.borrow().clone().into_iter();
            return acceptors
                .filter(|far| far.side != party.side && !far.is_opener)
                .collect();
        }
        self.opposite(party, None)
    }
}
