//! The kinds of thing that a peer does wrong.

/// What a peer did wrong, from [`Error::misbehaviour`](crate::Error::misbehaviour). The error's text has the details.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[doc(alias("Misbehavior", "protocol error"))]
pub enum Misbehaviour {
    /// It speaks something else: its preface or its frames' version is wrong.
    WrongProtocol,
    /// A frame has an impossible type, length, padding or field.
    MalformedFrame,
    /// A frame came where none of its type may.
    UnexpectedFrame,
    /// It opened a stream with an id that is not its own, or not new.
    InvalidStreamId,
    /// It sent more than its credit, or raised a window beyond the largest.
    FlowControl,
    /// It sent on a stream after its own finish.
    DataAfterFinish,
    /// A setting is outside its range.
    InvalidSetting,
    /// A header block cannot be decoded.
    Compression,
    /// An HTTP request, response or trailers break a rule, or a body's length is not the stated one.
    MalformedMessage,
    /// A header list is over `max_header_list_size`.
    HeadersTooLarge,
    /// A header block is over `max_continuations`.
    ContinuationFlood,
    /// It reset more than `max_peer_resets` requests.
    RapidReset,
    /// It made this end reset more than `max_provoked_resets` streams.
    ProvokedResets,
    /// It sent more than `max_empty_frames`.
    EmptyFrameFlood,
    /// It left more than `max_owed_replies` unread.
    UnreadReplies,
    /// It did not finish a header block in time.
    SlowHeaderBlock,
    /// It did not acknowledge SETTINGS in time.
    UnacknowledgedSettings,
    /// A message of a negotiation is malformed or too long.
    MalformedNegotiation,
    /// It made more than `max_proposals`.
    ProposalFlood,
}
