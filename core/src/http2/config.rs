use super::settings::{Setting, Values};
use crate::config_values::ConfigValues;
use crate::error::Error;
use crate::settings::{Settings, common_setters};

/// Room for one stream with a window and a header list of 2 KiB.
const LEAST_BUDGET: usize = 16 * 1024;

/// The settings of an HTTP/2 connection, in either role.
///
/// Start from `Config::default()`. Setters can be called in any order, and those that have a range
/// give a `Result`.
///
/// A client opens no more streams than the server's limit or its own. The receive budget is the
/// connection's window, and half of it may go to growing those of streams.
///
/// The limits on resets and empty frames are allowances. Each refills in 30 s, and by one for each
/// useful frame. A peer that overdraws one loses the connection with `ENHANCE_YOUR_CALM`.
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) settings: Settings,
    pub(super) announced: Values,
    pub(super) strict_field_values: bool,
    pub(super) serving: Serving,
    pub(super) max_continuations: u32,
    pub(super) max_peer_resets: u32,
    pub(super) max_provoked_resets: u32,
    pub(super) max_empty_frames: u32,
}

/// The settings of `http::Server::serve`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Serving {
    pub(crate) sends_date: bool,
    pub(crate) inlines_handlers: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            settings: Settings {
                max_peer_streams: 256,
                ..Settings::default()
            },
            announced: Values {
                max_header_list_size: Some(64 * 1024),
                ..Values::INITIAL
            },
            strict_field_values: false,
            serving: Serving {
                sends_date: true,
                inlines_handlers: false,
            },
            max_continuations: 128,
            max_peer_resets: 10_000,
            max_provoked_resets: 10_000,
            max_empty_frames: 10_000,
        }
    }
}

impl Config {
    common_setters!(least_window: 1, least_budget: LEAST_BUDGET);

    /// How many bytes the peer may keep in our table for header compression. The default is 4,096.
    ///
    /// # Errors
    /// [`InvalidSetting`](crate::ErrorKind::InvalidSetting) above 16 MiB.
    pub fn header_table_size(self, bytes: u32) -> Result<Self, Error> {
        self.announce(Setting::HeaderTableSize(bytes))
    }

    /// The largest payload of a frame that this end takes. The default is 16 KiB.
    ///
    /// # Errors
    /// [`InvalidSetting`](crate::ErrorKind::InvalidSetting) below 16 KiB, or from 16 MiB up.
    pub fn max_frame_size(self, bytes: u32) -> Result<Self, Error> {
        self.announce(Setting::MaxFrameSize(bytes))
    }

    /// The largest header list that this end takes, counting 32 bytes more for each field. A larger one costs
    /// its stream, and one over four times as large the connection. The default is 64 KiB.
    ///
    /// # Errors
    /// [`InvalidSetting`](crate::ErrorKind::InvalidSetting) for 0, or above 16 MiB.
    pub fn max_header_list_size(self, bytes: u32) -> Result<Self, Error> {
        self.announce(Setting::MaxHeaderListSize(bytes))
    }

    /// Whether a server takes extended CONNECT (RFC 8441), as WebSocket needs. It is off by default.
    #[must_use]
    #[doc(alias = "enable_connect_protocol")]
    pub fn extended_connect(mut self, take: bool) -> Self {
        self.announced.extended_connect = take;
        self
    }

    /// Whether a received field value that starts or ends with a space or a tab makes its message malformed,
    /// as RFC 9113, 8.2.1 asks. It is off by default, since common peers send such values: they are trimmed.
    #[must_use]
    pub fn strict_field_values(mut self, strict: bool) -> Self {
        self.strict_field_values = strict;
        self
    }

    /// Whether `http::Server::serve` adds a `date` field to a response that has none (RFC 9110, 6.6.1). It is on by
    /// default.
    #[must_use]
    pub fn send_date(mut self, send: bool) -> Self {
        self.serving.sends_date = send;
        self
    }

    /// Whether `http::Server::serve` polls each handler once itself, and spawns only those that then wait or have failed.
    /// That saves a task for each quick request. But a handler that computes for long before it first waits holds up the
    /// other requests of its connection. It is off by default.
    #[must_use]
    pub fn inline_handlers(mut self, inline: bool) -> Self {
        self.serving.inlines_handlers = inline;
        self
    }

    /// How many CONTINUATION frames a header block may have, beyond one for each 16 KiB of the largest
    /// header list. The default is 128.
    #[must_use]
    pub fn max_continuations(mut self, limit: u32) -> Self {
        self.max_continuations = limit;
        self
    }

    /// The allowance for requests that a client resets before they are answered. The default is 10,000.
    #[must_use]
    pub fn max_peer_resets(mut self, limit: u32) -> Self {
        self.max_peer_resets = limit;
        self
    }

    /// The allowance for streams that this end has to refuse, or reset for a fault of the peer. The
    /// default is 10,000.
    #[must_use]
    pub fn max_provoked_resets(mut self, limit: u32) -> Self {
        self.max_provoked_resets = limit;
        self
    }

    /// The allowance for frames that move no message on: empty DATA, 1xx responses, priorities,
    /// SETTINGS, GOAWAY, unknown types, frames on closed streams that cannot have raced their end, and window
    /// updates that answer nothing. A header list counts once more for each KiB. The default is 10,000.
    #[must_use]
    pub fn max_empty_frames(mut self, limit: u32) -> Self {
        self.max_empty_frames = limit;
        self
    }

    /// Reads the settings, as a connection has them: a small budget lowers some sizes.
    pub fn values(&self) -> ConfigValues {
        let Self {
            settings,
            announced,
            ..
        } = self.clone().fitted_to_budget();
        ConfigValues {
            header_table_size: Some(announced.header_table_size),
            max_frame_size: Some(announced.max_frame_size),
            max_header_list_size: announced.max_header_list_size,
            extended_connect: Some(announced.extended_connect),
            strict_field_values: Some(self.strict_field_values),
            send_date: Some(self.serving.sends_date),
            inline_handlers: Some(self.serving.inlines_handlers),
            max_continuations: Some(self.max_continuations),
            max_peer_resets: Some(self.max_peer_resets),
            max_provoked_resets: Some(self.max_provoked_resets),
            max_empty_frames: Some(self.max_empty_frames),
            ..ConfigValues::new(&settings)
        }
    }

    /// Lowers the sizes that the peer is told to what a small budget has room for.
    pub(super) fn fitted_to_budget(mut self) -> Self {
        if let Some(budget) = &self.settings.budget {
            let part = |divisor| u32::try_from(budget.limit() / divisor).unwrap_or(u32::MAX);
            let announced = &mut self.announced;
            announced.max_header_list_size = announced.max_header_list_size.min(Some(part(8)));
            announced.header_table_size = announced.header_table_size.min(part(16));
            // Under a budget too small for the first window, there is none for growth either.
            if self.settings.initial_window > part(8) {
                self.settings.initial_window = part(8);
                self.settings.max_window = part(8);
            }
        }
        self
    }

    fn announce(mut self, setting: Setting) -> Result<Self, Error> {
        self.announced.change(setting)?;
        Ok(self)
    }
}
