//! One error type for every layer.

use alloc::borrow::Cow;
use alloc::boxed::Box;
use alloc::sync::Arc;
use core::error::Error as StdError;
use core::fmt;

use crate::misbehaviour::Misbehaviour;

/// Why a call, a stream or a connection failed. It is cheap to clone. Its text names the cause for people, and
/// may change; programs ask for its [`kind`](Self::kind).
///
/// With the feature `std` it converts to a `std::io::Error`, from which `get_ref` and `downcast_ref` bring it
/// back. Only the peer's own finish gives `UnexpectedEof`.
///
/// | [`ErrorKind`] | `std::io::ErrorKind` |
/// | --- | --- |
/// | `Reset` | `ConnectionReset` |
/// | `Refused` | `ConnectionRefused` |
/// | `Closed` | `NotConnected` |
/// | `ConnectionLost`, `CutOff`, `Aborted` | `ConnectionAborted` |
/// | `Transport` | The transport's own. `UnexpectedEof` becomes `ConnectionAborted`, and one that asks for a retry `Other` |
/// | `UnexpectedEnd` | `UnexpectedEof` |
/// | `Unsupported` | `Unsupported` |
/// | `Protocol` | `InvalidData` |
/// | `LimitExceeded` | `QuotaExceeded` |
/// | `TimedOut` | `TimedOut` |
/// | `Misuse`, `InvalidSetting` | `InvalidInput` |
#[derive(Clone)]
pub struct Error(Arc<Detail>);

#[derive(Clone)]
struct Detail {
    kind: ErrorKind,
    origin: Origin,
    retry_safe: bool,
    code: Option<ErrorCode>,
    misbehaviour: Option<Misbehaviour>,
    reason: Cow<'static, str>,
    cause: Option<Cause>,
}

/// What sort of failure an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The stream was reset.
    Reset,
    /// The stream was turned away. [`Error::is_retry_safe`] says whether that proves it unseen.
    Refused,
    /// The connection is closing or closed.
    Closed,
    /// The transport ended while a stream or a frame was unfinished.
    ConnectionLost,
    /// The transport failed; the error's `source` is the transport's own error.
    Transport,
    /// The peer finished its half before a read or a negotiation had all that it needed.
    UnexpectedEnd,
    /// A negotiation found no protocol that both ends have.
    Unsupported,
    /// A rule of the protocol was broken.
    Protocol,
    /// A limit was passed.
    LimitExceeded,
    /// A deadline passed.
    TimedOut,
    /// A connection closed gracefully, but not all that its streams were given is known to have got through.
    CutOff,
    /// Either end gave the connection up, its driver was dropped, or the service that it serves failed.
    Aborted,
    /// The call is not valid here, such as a write after the finish, a malformed head or a stale key.
    Misuse,
    /// A setting is outside its range, or a protocol name is invalid.
    InvalidSetting,
}

/// Who caused an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Origin {
    /// This end: its application, or one of its limits.
    Local,
    /// The other end, by what it sent or failed to send.
    Peer,
    /// The transport between them.
    Transport,
}

/// The number that a reset or a go-away frame carries. yamux and HTTP/2 each define their own.
///
/// It is an error too, so a tower service or a body can fail with the code that its stream is to be reset with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ErrorCode(u32);

impl ErrorCode {
    /// The code with this number.
    pub const fn new(code: u32) -> Self {
        Self(code)
    }

    /// The number.
    pub const fn get(self) -> u32 {
        self.0
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl StdError for ErrorCode {}

/// A transport's own error, handed to a machine when a read or a write fails.
#[derive(Clone, Debug, thiserror::Error)]
#[error(transparent)]
pub struct Cause(Arc<dyn StdError + Send + Sync>);

impl Cause {
    /// Wraps any error, or a text.
    pub fn new(error: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Self(Arc::from(error.into()))
    }
}

impl Error {
    /// What sort of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Who caused it.
    pub fn origin(&self) -> Origin {
        self.0.origin
    }

    /// True if the peer's application cannot have seen the stream, so that sending it again cannot
    /// repeat an effect.
    ///
    /// On yamux that holds only for a stream that was never sent. A refusal proves nothing there, since some peers give
    /// their application a stream before they acknowledge it.
    pub fn is_retry_safe(&self) -> bool {
        self.0.retry_safe
    }

    /// The code that was sent or received with the failure, if there was one.
    pub fn code(&self) -> Option<ErrorCode> {
        self.0.code
    }

    /// What the peer did wrong, if it broke a rule of the protocol or a limit against abuse.
    #[doc(alias = "misbehavior")]
    pub fn misbehaviour(&self) -> Option<Misbehaviour> {
        self.0.misbehaviour
    }

    #[cold]
    pub(crate) fn new(
        kind: ErrorKind,
        origin: Origin,
        reason: impl Into<Cow<'static, str>>,
    ) -> Self {
        Self(Arc::new(Detail {
            kind,
            origin,
            retry_safe: false,
            code: None,
            misbehaviour: None,
            reason: reason.into(),
            cause: None,
        }))
    }

    pub(crate) fn local(kind: ErrorKind, reason: impl Into<Cow<'static, str>>) -> Self {
        Self::new(kind, Origin::Local, reason)
    }

    pub(crate) fn peer(kind: ErrorKind, reason: impl Into<Cow<'static, str>>) -> Self {
        Self::new(kind, Origin::Peer, reason)
    }

    /// The peer has misbehaved. The kind follows from how.
    pub(crate) fn blaming(how: Misbehaviour, reason: impl Into<Cow<'static, str>>) -> Self {
        use Misbehaviour as M;
        let kind = match how {
            M::HeadersTooLarge
            | M::ContinuationFlood
            | M::RapidReset
            | M::ProvokedResets
            | M::EmptyFrameFlood
            | M::UnreadReplies
            | M::ProposalFlood => ErrorKind::LimitExceeded,
            M::SlowHeaderBlock | M::UnacknowledgedSettings => ErrorKind::TimedOut,
            _ => ErrorKind::Protocol,
        };
        Self::peer(kind, reason).with_misbehaviour(how)
    }

    pub(crate) fn with_misbehaviour(self, how: Misbehaviour) -> Self {
        self.edit(|detail| detail.misbehaviour = Some(how))
    }

    pub(crate) fn misuse(reason: &'static str) -> Self {
        Self::local(ErrorKind::Misuse, reason)
    }

    pub(crate) fn transport(operation: &str, cause: Cause) -> Self {
        let reason = alloc::format!("the transport failed to {operation}: {cause}");
        Self::new(ErrorKind::Transport, Origin::Transport, reason).with_cause(Some(cause))
    }

    pub(crate) fn with_cause(self, cause: Option<Cause>) -> Self {
        self.edit(|detail| detail.cause = cause)
    }

    pub(crate) fn with_code(self, code: Option<ErrorCode>) -> Self {
        self.edit(|detail| detail.code = code)
    }

    /// Whether both are clones of one error.
    #[cfg(feature = "http")]
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn retry_safe(self) -> Self {
        self.edit(|detail| detail.retry_safe = true)
    }

    fn edit(mut self, change: impl FnOnce(&mut Detail)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.reason)
    }
}

impl StdError for Error {
    // Returns the inner error, because the `Cause` wrapper would hide its type from `downcast_ref`.
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        let Cause(inner) = self.0.cause.as_ref()?;
        Some(inner.as_ref())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Error")
            .field("kind", &self.0.kind)
            .field("origin", &self.0.origin)
            .field("retry_safe", &self.0.retry_safe)
            .field("code", &self.0.code)
            .field("reason", &self.0.reason)
            .finish()
    }
}

#[cfg(feature = "std")]
impl From<std::io::Error> for Cause {
    fn from(error: std::io::Error) -> Self {
        Self::new(error)
    }
}

#[cfg(feature = "std")]
impl From<Error> for std::io::Error {
    fn from(error: Error) -> Self {
        use std::io::ErrorKind as Io;
        let kind = match error.kind() {
            ErrorKind::Reset => Io::ConnectionReset,
            ErrorKind::Refused => Io::ConnectionRefused,
            ErrorKind::Closed => Io::NotConnected,
            ErrorKind::UnexpectedEnd => Io::UnexpectedEof,
            ErrorKind::Unsupported => Io::Unsupported,
            ErrorKind::Protocol => Io::InvalidData,
            ErrorKind::LimitExceeded => Io::QuotaExceeded,
            ErrorKind::TimedOut => Io::TimedOut,
            ErrorKind::ConnectionLost | ErrorKind::CutOff | ErrorKind::Aborted => {
                Io::ConnectionAborted
            }
            ErrorKind::Misuse | ErrorKind::InvalidSetting => Io::InvalidInput,
            ErrorKind::Transport => transport_io_kind(&error),
        };
        Self::new(kind, error)
    }
}

/// `error` and its sources. That includes the error inside an `io::Error`, which its `source` skips.
#[cfg(feature = "http")]
pub(crate) fn chain<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    core::iter::successors(Some(error), |&error| {
        match error.downcast_ref::<std::io::Error>() {
            Some(error) => Some(error.get_ref()?),
            None => error.source(),
        }
    })
}

/// The transport's own error kind, unless a caller would misread it.
#[cfg(feature = "std")]
fn transport_io_kind(error: &Error) -> std::io::ErrorKind {
    use std::io::ErrorKind as Io;
    let source = error
        .source()
        .and_then(|source| source.downcast_ref::<std::io::Error>());
    match source.map(std::io::Error::kind) {
        // Callers retry these two kinds, and would spin on a failure that is final.
        Some(Io::Interrupted | Io::WouldBlock) | None => Io::Other,
        // Framed readers, and a connection nested in a stream, treat this kind as a clean end.
        Some(Io::UnexpectedEof) => Io::ConnectionAborted,
        Some(kind) => kind,
    }
}

#[cfg(test)]
mod tests {
    use std::io;
    use std::string::ToString;

    use super::*;
    use crate::Machine;
    use crate::yamux::{Config, Session};

    #[test]
    fn the_source_is_the_error_that_was_handed_in() {
        let mut session = Session::client(Config::default());
        session.read_failed(Cause::new(io::Error::from_raw_os_error(113)));
        let error = session.outcome().unwrap().unwrap_err();
        let source = error.source().unwrap().downcast_ref::<io::Error>();
        assert_eq!(source.unwrap().raw_os_error(), Some(113));
        assert!(Error::misuse("no cause").source().is_none());
    }

    #[test]
    fn a_code_shows_as_its_number() {
        assert_eq!(ErrorCode::new(11).to_string(), "11");
    }
}
