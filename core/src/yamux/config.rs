use super::frame::INITIAL_CREDIT;
use crate::config_values::ConfigValues;
use crate::settings::{Settings, common_setters};

/// Room for the window that one stream is given unasked, and for as much on its way back.
const LEAST_BUDGET: usize = 1024 * 1024;

/// The settings of a yamux connection.
///
/// Start from `Config::default()`. Setters can be called in any order, and those that have a range
/// give a `Result`.
///
/// The protocol gives each stream 256 KiB unasked, so no window is smaller than that, and the receive
/// budget pays for growth above the initial window.
#[derive(Clone, Debug, Default)]
pub struct Config {
    pub(crate) settings: Settings,
    pub(super) send_reset_codes: bool,
    pub(super) early_go_away: bool,
}

impl Config {
    common_setters!(least_window: INITIAL_CREDIT, least_budget: LEAST_BUDGET);

    /// Whether a reset carries its code, as go-yamux does from version 5. It is off by default,
    /// because tokio-yamux takes the code for credit. Codes that arrive are always read.
    #[must_use]
    pub fn send_reset_codes(mut self, send: bool) -> Self {
        self.send_reset_codes = send;
        self
    }

    /// Whether a graceful close sends its GoAway at once, so that the peer's later opens fail as
    /// [safe to retry](crate::Error::is_retry_safe). Use it only with peers whose streams outlive a GoAway,
    /// as those of sansmux and hashicorp/yamux do. It is off by default: the GoAway follows the last stream.
    #[must_use]
    pub fn early_go_away(mut self, early: bool) -> Self {
        self.early_go_away = early;
        self
    }

    /// Reads the settings.
    pub fn values(&self) -> ConfigValues {
        ConfigValues {
            send_reset_codes: Some(self.send_reset_codes),
            early_go_away: Some(self.early_go_away),
            ..ConfigValues::new(&self.settings)
        }
    }
}
