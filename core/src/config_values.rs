//! What a `Config` says, for reading.

use core::time::Duration;

use crate::budget::Budget;
use crate::settings::Settings;

/// The settings of a `Config` of either wire, from its `values`. Each field is named for its setter.
///
/// `None` stands for a setting that is off, that has no fixed value unless it is set, or that the wire does not have.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the setters have the documentation")]
pub struct ConfigValues {
    pub max_own_streams: u32,
    pub max_peer_streams: u32,
    pub max_waiting_opens: u32,
    pub max_owed_replies: u32,
    /// The low one and the high one.
    pub watermarks: (usize, usize),
    pub wait_for_credit: bool,
    /// The initial one and the largest.
    pub stream_window: (u32, u32),
    pub receive_budget: u32,
    /// The interval and the timeout.
    pub keep_alive: Option<(Duration, Duration)>,
    pub handshake_timeout: Duration,
    pub stall_timeout: Option<Duration>,
    pub accept_timeout: Option<Duration>,
    pub linger: Option<Duration>,
    pub close_timeout: Duration,
    pub budget: Option<Budget>,
    pub max_idle: Option<Duration>,
    pub max_age: Option<Duration>,
    pub send_reset_codes: Option<bool>,
    pub early_go_away: Option<bool>,
    pub header_table_size: Option<u32>,
    pub max_frame_size: Option<u32>,
    pub max_header_list_size: Option<u32>,
    pub extended_connect: Option<bool>,
    pub strict_field_values: Option<bool>,
    pub send_date: Option<bool>,
    pub inline_handlers: Option<bool>,
    pub max_continuations: Option<u32>,
    pub max_peer_resets: Option<u32>,
    pub max_provoked_resets: Option<u32>,
    pub max_empty_frames: Option<u32>,
}

impl ConfigValues {
    /// Those that every wire has.
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            max_own_streams: settings.max_own_streams,
            max_peer_streams: settings.max_peer_streams,
            max_waiting_opens: settings.max_waiting_opens,
            max_owed_replies: settings.max_owed_replies,
            watermarks: (settings.low_watermark, settings.high_watermark),
            wait_for_credit: settings.wait_for_credit,
            stream_window: (settings.initial_window, settings.max_window),
            receive_budget: settings.receive_budget,
            keep_alive: settings.keep_alive.map(|it| (it.interval, it.timeout)),
            handshake_timeout: settings.handshake_timeout,
            stall_timeout: settings.stall_timeout,
            accept_timeout: settings.accept_timeout,
            linger: settings.linger,
            close_timeout: settings.close_timeout,
            budget: settings.budget.clone(),
            max_idle: settings.max_idle,
            max_age: settings.max_age,
            send_reset_codes: None,
            early_go_away: None,
            header_table_size: None,
            max_frame_size: None,
            max_header_list_size: None,
            extended_connect: None,
            strict_field_values: None,
            send_date: None,
            inline_handlers: None,
            max_continuations: None,
            max_peer_resets: None,
            max_provoked_resets: None,
            max_empty_frames: None,
        }
    }
}
