//! The library's default settings, as the tests expect them.

use std::time::Duration;

use sansmux::ConnectionStats;

use crate::harness::KIB;

/// The queue size below which a stream becomes writable again.
pub const LOW_WATERMARK: usize = 64 * KIB;
/// The queue size at which a stream stops being writable.
pub const HIGH_WATERMARK: usize = 256 * KIB;
/// The silence before a keep-alive ping.
pub const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(30);
/// The wait for its answer.
pub const KEEP_ALIVE_TIMEOUT: Duration = Duration::from_secs(20);
/// The wait for the peer's first frame.
pub const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// The wait for a write to make progress while the peer is silent.
pub const STALL_TIMEOUT: Duration = Duration::from_secs(60);
/// The wait for progress from a peer that is heard, but for [`longest_pause`]'s part.
pub const LONGEST_PAUSE: Duration = Duration::from_secs(360);
/// The wait for the application to accept a stream.
pub const ACCEPT_TIMEOUT: Duration = Duration::from_secs(30);
/// The wait for the close that follows the last handle.
pub const CLOSE_TIMEOUT: Duration = Duration::from_secs(30);
/// The wait for the peer's end after the last write.
pub const LINGER: Duration = Duration::from_secs(10);

/// The wait for progress on a connection with these counters: it adds the time that their bytes could
/// take at 64 kbit/s.
pub fn longest_pause(stats: &ConnectionStats) -> Duration {
    let bytes = [stats.bytes_sent, stats.bytes_received].map(|bytes| bytes.min(4 << 20));
    LONGEST_PAUSE + Duration::from_secs((bytes[0] + bytes[1]) / 8000)
}
