//! The `date` field of responses (RFC 9110, 6.6.1).

use std::cell::RefCell;
use std::string::String;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::http2::Headers;

/// The start of the year 10000, which the format cannot show.
const END_OF_DATES: u64 = 253_402_300_800;

std::thread_local! {
    /// The second that was last formatted, and its text.
    static LATEST: RefCell<(u64, String)> = const { RefCell::new((END_OF_DATES, String::new())) };
}

/// Adds the field, if there is a clock that shows a possible date.
pub(super) fn push_date(head: &mut Headers) {
    let Some(now) = wall_time() else { return };
    let since_epoch = now.duration_since(UNIX_EPOCH).map(|it| it.as_secs());
    if let Ok(second @ ..END_OF_DATES) = since_epoch {
        let _ = LATEST.try_with(|latest| {
            let mut latest = latest.borrow_mut();
            if latest.0 != second {
                *latest = (second, httpdate::fmt_http_date(now));
            }
            head.push("date", &latest.1);
        });
    }
}

fn wall_time() -> Option<SystemTime> {
    // The real date would change the length of frames, and so the run that a seed gives.
    #[cfg(feature = "testing")]
    if let Some(elapsed) = crate::testing::elapsed() {
        return UNIX_EPOCH.checked_add(elapsed);
    }
    // `SystemTime::now` panics where there is no operating system.
    cfg!(not(target_os = "unknown")).then(SystemTime::now)
}
