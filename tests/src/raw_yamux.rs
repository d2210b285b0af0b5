//! The kit's scripted yamux peer, whose frames share no code with the machine, and what only our tests need of it.

pub use sansmux::testing::script::yamux::*;

/// The credit that each direction of a stream starts with.
pub const INITIAL_WINDOW: usize = 256 * 1024;

/// The far end of a link.
pub type RawPeer = sansmux::testing::script::Peer<Frame>;

/// The bytes of `frames`.
pub fn encoded(frames: &[Frame]) -> Vec<u8> {
    let mut bytes = Vec::new();
    frames.iter().for_each(|frame| frame.encode(&mut bytes));
    bytes
}
