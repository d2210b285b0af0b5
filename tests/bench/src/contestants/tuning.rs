//! How the tuned peers are set, for each kind of link.

const KIB: u32 = 1024;
const MIB: u32 = 1024 * KIB;

#[derive(Clone, Copy)]
pub struct Tuning {
    /// The `yamux` crate sizes its windows itself, and has no setting that enlarges them.
    pub yamux_frame: usize,
    /// Of a buffer around the socket, if there is one.
    pub yamux_buffer: Option<usize>,
    pub tokio_yamux_window: Window,
    pub h2_window: Window,
    pub h2_frame: u32,
}

/// A stream's receive window at each end.
#[derive(Clone, Copy)]
pub struct Window {
    pub client: u32,
    pub server: u32,
}

impl Tuning {
    /// Where the processor is the limit: large frames and few writes.
    pub const FAST: Self = Self {
        yamux_frame: 64 * KIB as usize,
        yamux_buffer: Some(256 * KIB as usize),
        tokio_yamux_window: Window::both(MIB),
        h2_window: Window::both(2 * MIB),
        h2_frame: MIB,
    };

    /// The download's credit waits behind the upload, so the download needs a large window, and
    /// the upload a small one and small frames.
    pub const HOME: Self = Self {
        yamux_frame: 4 * KIB as usize,
        yamux_buffer: None,
        // It sends credit behind all queued data, so a larger window here starves the upload.
        tokio_yamux_window: Window {
            client: 2560 * KIB,
            server: 256 * KIB,
        },
        h2_window: Window {
            client: 8 * MIB,
            server: 128 * KIB,
        },
        h2_frame: 16 * KIB,
    };

    /// The longer route holds 1.9 MB, and credit returns only when half a window is used.
    pub const REROUTED: Self = Self {
        tokio_yamux_window: Window::both(8 * MIB),
        h2_window: Window::both(8 * MIB),
        ..Self::FAST
    };

    /// As little as possible ahead of a short message. `tokio-yamux` allows no smaller window.
    pub const NARROW: Self = Self {
        yamux_frame: KIB as usize,
        yamux_buffer: None,
        tokio_yamux_window: Window::both(256 * KIB),
        h2_window: Window::both(4 * KIB),
        h2_frame: 16 * KIB,
    };
}

impl Window {
    const fn both(size: u32) -> Self {
        Self {
            client: size,
            server: size,
        }
    }
}
