//! An invalid setting is refused when it is given.

use std::time::Duration;

use sansmux::yamux::Config;
use sansmux::{ErrorKind, Urgency};

#[test]
fn an_invalid_setting_is_named_with_its_range() {
    let config = Config::default;
    let cases = [
        (
            config().watermarks(0, 8).err(),
            "the low watermark must be from 1 to 8, not 0",
        ),
        (
            config().watermarks(9, 8).err(),
            "the low watermark must be from 1 to 8, not 9",
        ),
        (
            config().stream_window(1, 2).err(),
            "initial stream window must be from 262144 to",
        ),
        (
            config().stream_window(1 << 20, 1).err(),
            "largest stream window must be from 1048576 to",
        ),
        (
            config().receive_budget(u32::MAX).err(),
            "receive_budget must be from 65535 to 2147483647",
        ),
        (
            config().max_owed_replies(0).err(),
            "max_owed_replies must be from 16",
        ),
        (
            config().linger(Duration::ZERO).err(),
            "linger must be 1ms or more",
        ),
        (
            config().keep_alive(Duration::MAX, Duration::ZERO).err(),
            "keep-alive timeout must be 1ms",
        ),
        (Urgency::new(8).err(), "urgency must be from 0 to 7, not 8"),
    ];
    for (error, text) in cases {
        let error = error.expect(text);
        assert_eq!(error.kind(), ErrorKind::InvalidSetting);
        assert!(error.to_string().contains(text), "{error}");
    }
}
