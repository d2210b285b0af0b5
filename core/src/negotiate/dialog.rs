//! A negotiation as bytes in and bytes out, the same on a transport and on a stream.

use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::task::Poll;
use core::time::Duration;

use super::failure::{Quoted, unsupported};
use super::multistream::{self, HEADER, LIST, REFUSAL};
use super::plan::{Entry, Plan, Role};
use super::tentacle;
use crate::error::{Error, ErrorKind};
use crate::misbehaviour::Misbehaviour;

/// What two ends have agreed on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Agreement {
    protocol: Arc<str>,
    version: Option<Arc<str>>,
}

impl Agreement {
    /// The protocol's name.
    pub fn protocol(&self) -> &str {
        &self.protocol
    }

    /// The version that tentacle's protocol select chose. multistream-select has none.
    pub fn version(&self) -> Option<&str> {
        self.version.as_deref()
    }
}

/// How far a negotiation has got.
///
/// One that fails does so with [`Unsupported`](crate::ErrorKind::Unsupported) if the ends share no
/// protocol, [`UnexpectedEnd`](crate::ErrorKind::UnexpectedEnd) if the peer ends early,
/// [`LimitExceeded`](crate::ErrorKind::LimitExceeded) for an over-long message or too many proposals,
/// [`Protocol`](crate::ErrorKind::Protocol) for a malformed one, or [`TimedOut`](crate::ErrorKind::TimedOut).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// It is over. A listener says so only once its confirmation is flushed, or can never be.
    Agreed(Agreement),
    /// A [lazy](Plan::lazy) dialer may write now. This is said once; asking again waits for the confirmation.
    Assumed(Agreement),
    /// A listener that [asks](Plan::ask_about_others) waits to be told whether to take this name.
    Asked(String),
    /// It is over, with the answer to [`Plan::list`].
    Listed(Vec<String>),
}

#[cfg(any(feature = "driver", feature = "handles"))]
impl Step {
    pub(crate) fn into_agreement(self) -> Result<Agreement, Error> {
        match self {
            Self::Agreed(agreement) | Self::Assumed(agreement) => Ok(agreement),
            _ => Err(Error::misuse(
                "a plan that lists agrees on nothing; use list_protocols",
            )),
        }
    }

    pub(crate) fn into_list(self) -> Result<Vec<String>, Error> {
        match self {
            Self::Listed(names) => Ok(names),
            _ => Err(Error::misuse("the plan does not list")),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Dialog {
    plan: Plan,
    /// `None` while waiting for the peer. Never [`Step::Assumed`].
    result: Option<Result<Step, Error>>,
    /// Bytes to send. A failure clears them unless `has_refused` is set.
    pub(crate) output: Vec<u8>,
    /// The part of the current message that has arrived.
    partial: Vec<u8>,
    has_peer_header: bool,
    /// How many proposals have been answered.
    answered: u32,
    /// The start of the last refused name, for error messages.
    last_refused: Vec<u8>,
    /// A refusal has been queued. It is sent even if the negotiation then fails, which is common:
    /// the listener parses a refused lazy dialer's payload as more proposals.
    has_refused: bool,
    has_reported_assumed: bool,
}

impl Dialog {
    pub(crate) fn new(plan: &Plan) -> Self {
        let mut output = Vec::new();
        match (plan.role, plan.protocols.first()) {
            (Role::TentacleDial, Some(offer)) => {
                tentacle::put(&mut output, offer.name.as_bytes(), &offer.versions)
            }
            (Role::TentacleDial | Role::TentacleListen, _) => {}
            (Role::Listen, _) => multistream::put(&mut output, HEADER),
            (Role::Dial | Role::List, first) => {
                multistream::put(&mut output, HEADER);
                multistream::put(
                    &mut output,
                    first.map_or(LIST, |first| first.name.as_bytes()),
                );
            }
        }
        Self {
            plan: plan.clone(),
            result: None,
            output,
            partial: Vec::new(),
            has_peer_header: false,
            answered: 0,
            last_refused: Vec::new(),
            has_refused: false,
            has_reported_assumed: false,
        }
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.plan.timeout
    }

    /// The heap of the message that is under way.
    pub(crate) fn footprint(&self) -> usize {
        self.partial.capacity()
    }

    pub(crate) fn is_listener(&self) -> bool {
        matches!(self.plan.role, Role::Listen | Role::TentacleListen)
    }

    pub(crate) fn wants_input(&self) -> bool {
        self.result.is_none()
    }

    /// Whether the output holds a refusal, and so must be sent even if the negotiation fails.
    pub(crate) fn has_refused(&self) -> bool {
        self.has_refused
    }

    /// The final result, once the negotiation is over.
    pub(crate) fn conclusion(&self) -> Option<Result<(), Error>> {
        match self.result.as_ref()? {
            Ok(Step::Asked(_)) => None,
            Ok(_) => Some(Ok(())),
            Err(error) => Some(Err(error.clone())),
        }
    }

    /// Whether the application's bytes may follow the output, though nothing is confirmed.
    pub(crate) fn is_assuming(&self) -> bool {
        self.assumption().is_some()
    }

    pub(crate) fn step(&mut self) -> Poll<Result<Step, Error>> {
        if let Some(protocol) = self.assumption().filter(|_| !self.has_reported_assumed) {
            let assumed = agreement(protocol, protocol.versions.first());
            self.has_reported_assumed = true;
            return Poll::Ready(Ok(Step::Assumed(assumed)));
        }
        self.result.clone().map_or(Poll::Pending, Poll::Ready)
    }

    /// Consumes the negotiation's own messages from the front of `bytes`, and returns how many
    /// bytes that was.
    pub(crate) fn feed(&mut self, bytes: &[u8]) -> usize {
        let mut rest = bytes;
        while self.wants_input() && !rest.is_empty() {
            if let Err(error) = self.read_some(&mut rest) {
                self.reject_input(error);
            }
        }
        bytes.len() - rest.len()
    }

    pub(crate) fn end_input(&mut self) {
        if !self.wants_input() {
            return;
        }
        self.reject_input(self.as_given_up().unwrap_or_else(|| {
            Error::peer(
                ErrorKind::UnexpectedEnd,
                "the peer's bytes ended in the middle of the negotiation",
            )
        }));
    }

    /// The error to report if a refused dialer stops now. This applies in mid-message too, since a
    /// lazy dialer's payload can look like a partial message.
    pub(crate) fn as_given_up(&self) -> Option<Error> {
        let name = Quoted(&self.last_refused);
        let was_refused = self.has_refused && self.wants_input();
        was_refused.then(|| unsupported(format_args!("the dialer gave up when {name} was refused")))
    }

    pub(crate) fn answer(&mut self, take: bool) {
        let is_asked = |result: &mut Result<_, _>| matches!(result, Ok(Step::Asked(_)));
        match self.result.take_if(is_asked) {
            Some(Ok(Step::Asked(name))) if take => self.confirm(name.into()),
            Some(Ok(Step::Asked(name))) => self.refuse(name.as_bytes()),
            _ => {}
        }
    }

    pub(crate) fn timed_out(&self) -> Error {
        let reason = alloc::format!(
            "the negotiation did not end within its timeout of {:?}",
            self.timeout()
        );
        Error::peer(ErrorKind::TimedOut, reason)
    }

    /// Fails the negotiation and discards all output.
    pub(crate) fn fail(&mut self, error: Error) {
        self.has_refused = false;
        self.reject_input(error);
    }

    /// Fails the negotiation, keeping any queued refusal. An earlier error takes precedence.
    fn reject_input(&mut self, error: Error) {
        if !self.has_refused {
            self.output = Vec::new();
        }
        if !matches!(self.result, Some(Err(_))) {
            self.result = Some(Err(error));
        }
    }

    /// The protocol that a lazy dialer assumes: its last candidate, while that is unanswered.
    fn assumption(&self) -> Option<&Entry> {
        let is_dialing = self.plan.is_lazy && self.wants_input() && !self.is_listener();
        match self.plan.protocols.get(self.answered as usize..)? {
            [last] if is_dialing && last.versions.len() <= 1 => Some(last),
            _ => None,
        }
    }

    /// Consumes one byte of a length prefix, or the available part of a message body. `rest` must
    /// not be empty.
    fn read_some(&mut self, rest: &mut &[u8]) -> Result<(), Error> {
        let is_tentacle = matches!(self.plan.role, Role::TentacleDial | Role::TentacleListen);
        let locate = if is_tentacle {
            tentacle::locate
        } else {
            multistream::locate
        };
        let missing = locate(&self.partial)?.map_or(1, |body| body.end - self.partial.len());
        let (piece, later) = rest.split_at(missing.min(rest.len()));
        *rest = later;
        self.partial.extend_from_slice(piece);
        if !is_tentacle && !self.has_peer_header {
            multistream::check_start_of_header(&self.partial)?;
        }
        let Some(body) = locate(&self.partial)?.filter(|body| body.end == self.partial.len())
        else {
            return Ok(());
        };
        let message = core::mem::take(&mut self.partial);
        match self.plan.role {
            Role::TentacleDial => self.read_tentacle_answer(tentacle::parse(&message[body])?),
            Role::TentacleListen => self.read_tentacle_offer(tentacle::parse(&message[body])?),
            // `check_start_of_header` has already matched the whole message.
            _ if !self.has_peer_header => {
                self.has_peer_header = true;
                Ok(())
            }
            Role::Dial => self.read_answer(multistream::text(&message[body])?),
            Role::Listen => self.read_proposal(multistream::text(&message[body])?),
            Role::List => self.read_list(multistream::text(&message[body])?),
        }
    }

    fn read_answer(&mut self, answer: &[u8]) -> Result<(), Error> {
        let protocols = self.plan.protocols.clone();
        let [proposed, others @ ..] = protocols.get(self.answered as usize..).unwrap_or_default()
        else {
            return Ok(());
        };
        let name = Quoted(proposed.name.as_bytes());
        if answer == name.0 {
            self.result = Some(Ok(Step::Agreed(agreement(proposed, None))));
        } else if answer != REFUSAL {
            return Err(multistream::violation(format_args!(
                "the listener answered {name} with neither that name nor na"
            )));
        } else if let Some(next) = others.first() {
            self.answered += 1;
            multistream::put(&mut self.output, next.name.as_bytes());
        } else {
            let earlier = if self.answered > 0 {
                ", like every candidate before it"
            } else {
                ""
            };
            return Err(unsupported(format_args!(
                "the listener refused {name}{earlier}"
            )));
        }
        Ok(())
    }

    fn read_proposal(&mut self, proposal: &[u8]) -> Result<(), Error> {
        // A second header starts a nested lazy negotiation, whose proposals must not be mistaken
        // for this one's.
        if proposal == HEADER {
            return Err(multistream::violation("the dialer sent the header twice"));
        }
        // Stops a proposal flood: each proposal queues an answer, which the dialer need not read.
        if self.answered == self.plan.max_proposals {
            let reason = alloc::format!(
                "the dialer made more than {} proposals (max_proposals)",
                self.answered
            );
            return Err(Error::blaming(Misbehaviour::ProposalFlood, reason));
        }
        self.answered += 1;
        let valid = str::from_utf8(proposal)
            .ok()
            .filter(|name| name.starts_with('/') && !name.contains('\n'));
        if proposal == LIST {
            let names = self.plan.protocols.iter().map(|protocol| &*protocol.name);
            multistream::put_list(&mut self.output, names);
        } else if let Some(known) = self.find(proposal) {
            self.confirm(known.name.clone());
        } else if let Some(name) = valid.filter(|_| self.plan.asks_about_others) {
            self.result = Some(Ok(Step::Asked(name.into())));
        } else {
            self.refuse(proposal);
        }
        Ok(())
    }

    fn read_list(&mut self, answer: &[u8]) -> Result<(), Error> {
        if answer == REFUSAL {
            return Err(unsupported(format_args!("the listener does not answer ls")));
        }
        self.result = Some(Ok(Step::Listed(multistream::parse_list(answer)?)));
        Ok(())
    }

    fn read_tentacle_answer(&mut self, answer: tentacle::Message<'_>) -> Result<(), Error> {
        let unoffered =
            || tentacle::violation("the answer has a name or a version that was not offered");
        let offer = self.find(answer.name).ok_or_else(unoffered)?;
        let Some(chosen) = answer.versions.last() else {
            return Err(unsupported(format_args!(
                "the listener refused {}, or every version of it",
                Quoted(answer.name)
            )));
        };
        let version = offer
            .versions
            .iter()
            .find(|version| version.as_bytes() == *chosen)
            .ok_or_else(unoffered)?;
        self.result = Some(Ok(Step::Agreed(agreement(offer, Some(version)))));
        Ok(())
    }

    fn read_tentacle_offer(&mut self, offer: tentacle::Message<'_>) -> Result<(), Error> {
        let protocols = self
            .plan
            .protocols
            .iter()
            .filter(|known| known.name.as_bytes() == offer.name);
        let known =
            protocols.flat_map(|known| known.versions.iter().map(move |version| (known, version)));
        let shared = known.filter(|(_, version)| offer.versions.contains(&version.as_bytes()));
        let agreed = shared
            .max_by_key(|(_, version)| *version)
            .map(|(known, version)| agreement(known, Some(version)));
        let version = agreed.as_ref().and_then(|agreed| agreed.version.clone());
        tentacle::put(&mut self.output, offer.name, version.as_slice());
        self.has_refused = agreed.is_none();
        self.result = Some(agreed.map(Step::Agreed).ok_or_else(|| {
            unsupported(format_args!(
                "the dialer offered {} in no version that is known here",
                Quoted(offer.name)
            ))
        }));
        Ok(())
    }

    fn find(&self, name: &[u8]) -> Option<&Entry> {
        self.plan
            .protocols
            .iter()
            .find(|protocol| protocol.name.as_bytes() == name)
    }

    fn confirm(&mut self, protocol: Arc<str>) {
        multistream::put(&mut self.output, protocol.as_bytes());
        self.result = Some(Ok(Step::Agreed(Agreement {
            protocol,
            version: None,
        })));
    }

    fn refuse(&mut self, name: &[u8]) {
        multistream::put(&mut self.output, REFUSAL);
        self.has_refused = true;
        self.last_refused = name[..name.len().min(Quoted::SHOWN + 1)].into();
    }
}

fn agreement(protocol: &Entry, version: Option<&Arc<str>>) -> Agreement {
    Agreement {
        protocol: protocol.name.clone(),
        version: version.cloned(),
    }
}
