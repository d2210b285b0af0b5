//! Snapshots of counters.

use core::time::Duration;

use crate::key::StreamId;
use crate::urgency::Urgency;

/// A connection's counters at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConnectionStats {
    /// Bytes written to the transport, framing included.
    pub bytes_sent: u64,
    /// Bytes read from the transport, framing included.
    pub bytes_received: u64,
    /// Payload that streams have accepted and that is not yet written.
    pub queued_to_send: u64,
    /// Payload that has arrived and is not yet read.
    pub queued_to_read: u64,
    /// Streams of this end that count against its limit.
    pub own_streams: u32,
    /// Streams of the peer that count against its limit.
    pub peer_streams: u32,
    /// Streams of this end that wait for the limit.
    pub waiting_to_open: u32,
    /// Streams of the peer that wait to be accepted.
    pub waiting_for_accept: u32,
    /// The latest round-trip time that was measured.
    pub round_trip_time: Option<Duration>,
    /// How often a stream had bytes to send and no credit.
    pub credit_stalls: u64,
    /// How much of the receive budget has gone to growing windows.
    pub window_growth: u64,
    /// Streams of the peer that were refused.
    pub refused_streams: u64,
    /// Streams of the peer that ended before they were accepted, and were discarded along with
    /// their data or their finish.
    pub discarded_streams: u64,
    /// Streams of this end that the peer refused, or on HTTP/2 left out of its GOAWAY.
    pub turned_away_streams: u64,
    /// Streams with no handle left that were reset at a deadline, with bytes unsent or perhaps unread.
    pub stalled_streams: u64,
    /// Streams of this end that the peer has been told of.
    pub opened_streams: u64,
    /// Streams of the peer that the application has accepted.
    pub accepted_streams: u64,
    /// Streams that this end has reset, except those that it had finished and no longer read.
    pub local_resets: u64,
    /// Streams that the peer has reset or refused, except HTTP/2 uploads that it stopped behind a whole response.
    pub peer_resets: u64,
    /// Streams that were unfinished when the connection ended.
    pub lost_streams: u64,
    /// HTTP/2 requests that were turned away as malformed, too large, or over a limit.
    pub rejected_requests: u64,
}

/// A stream's counters at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StreamStats {
    /// The stream identifier. A locally opened stream gets it when its first frame is encoded.
    pub id: Option<StreamId>,
    /// How soon its data is sent.
    pub urgency: Urgency,
    /// Payload put into frames.
    pub bytes_sent: u64,
    /// Payload that has arrived.
    pub bytes_received: u64,
    /// Payload accepted and not yet written, which is what the watermarks count.
    pub queued_to_send: u64,
    /// Payload that has arrived and is not yet read.
    pub queued_to_read: u64,
    /// How much the peer allows this stream to send now.
    pub send_credit: u64,
    /// The present size of the receive window.
    pub receive_window: u64,
    /// How often the stream had bytes to send and no credit.
    pub credit_stalls: u64,
    /// Whether the peer's finish has arrived, though bytes before it may be unread.
    pub has_peer_finished: bool,
}
