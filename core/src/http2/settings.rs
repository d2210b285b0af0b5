//! The values of SETTINGS frames, and which of ours are in force (RFC 9113, 6.5).

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::ops::RangeInclusive;

use super::code::FLOW_CONTROL_ERROR;
use super::frame::SETTING_LEN;
use super::headers::Headers;
use super::violation::{protocol_error, violation};
use crate::error::{Error, ErrorKind};
use crate::misbehaviour::Misbehaviour;
use crate::settings::{MAX_WINDOW, in_range};
use crate::time::Time;

pub(super) const HEADER_TABLE_SIZE: u16 = 1;
const ENABLE_PUSH: u16 = 2;
const MAX_CONCURRENT_STREAMS: u16 = 3;
const INITIAL_WINDOW_SIZE: u16 = 4;
const MAX_FRAME_SIZE: u16 = 5;
const MAX_HEADER_LIST_SIZE: u16 = 6;
const ENABLE_CONNECT_PROTOCOL: u16 = 8;
pub(super) const NO_RFC7540_PRIORITIES: u16 = 9;

const FRAME_SIZES: RangeInclusive<u32> = 1 << 14..=(1 << 24) - 1;

/// The stream limit that clients assume until they are told one.
pub(super) const ASSUMED_STREAMS: u32 = 100;

/// Further changes wait for an acknowledgement, and are merged meanwhile.
const MAX_UNACKNOWLEDGED: usize = 8;

/// How many empty SETTINGS frames a server may leave unacknowledged before it gets a PING in place of the next.
const MAX_UNACKNOWLEDGED_PROBES: usize = 256;

/// A change to what this end has told its peer. A looser value holds at once, and a tighter one
/// when the peer has acknowledged it.
///
/// The stream limit is changed with [`Streams::set_max_peer_streams`](crate::Streams::set_max_peer_streams).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Setting {
    /// The receive window with which streams start, from 1 byte to 1 GiB. Those of running streams
    /// move by as much.
    InitialWindowSize(u32),
    /// As [`Config::header_table_size`](super::Config::header_table_size).
    HeaderTableSize(u32),
    /// As [`Config::max_frame_size`](super::Config::max_frame_size).
    MaxFrameSize(u32),
    /// As [`Config::max_header_list_size`](super::Config::max_header_list_size).
    MaxHeaderListSize(u32),
    /// Makes a server take extended CONNECT. It cannot be taken back, and does nothing on a client.
    ExtendedConnect,
}

/// What the peer has announced, with the protocol's defaults for the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PeerSettings {
    /// The most bytes in its table for header compression.
    pub header_table_size: u32,
    /// How many streams it takes at once, if it has a limit.
    pub max_concurrent_streams: Option<u32>,
    /// The credit with which each stream starts.
    pub initial_window_size: u32,
    /// The largest payload of a frame that it takes.
    pub max_frame_size: u32,
    /// The largest header list that it takes, if it has said.
    pub max_header_list_size: Option<u32>,
    /// Whether it takes extended CONNECT (RFC 8441).
    pub extended_connect: bool,
}

/// One end's settings, whichever end that is.
pub(super) type Values = PeerSettings;

impl Values {
    /// Some peers end the whole connection over a header list that is too large.
    pub(super) fn check_fits(&self, headers: &Headers) -> Result<(), Error> {
        match self.max_header_list_size {
            Some(limit) if headers.is_larger_than(limit as usize) => {
                let reason = alloc::format!(
                    "the header list is over the peer's SETTINGS_MAX_HEADER_LIST_SIZE of {limit}"
                );
                Err(Error::local(ErrorKind::LimitExceeded, reason))
            }
            _ => Ok(()),
        }
    }

    pub(super) const INITIAL: Self = Self {
        header_table_size: 4096,
        max_concurrent_streams: None,
        initial_window_size: 65_535,
        max_frame_size: *FRAME_SIZES.start(),
        max_header_list_size: None,
        extended_connect: false,
    };

    /// Takes a setting from the application.
    pub(super) fn change(&mut self, setting: Setting) -> Result<(), Error> {
        const MOST_FOR_HEADERS: u32 = 1 << 24;
        match setting {
            // Growth can add 1 GiB to a window, and the sum has to fit in 31 bits.
            Setting::InitialWindowSize(size) => {
                self.initial_window_size =
                    in_range("the initial stream window", size, 1..=1 << 30)?;
            }
            Setting::HeaderTableSize(size) => {
                self.header_table_size = in_range("header_table_size", size, 0..=MOST_FOR_HEADERS)?;
            }
            Setting::MaxFrameSize(size) => {
                self.max_frame_size = in_range("max_frame_size", size, FRAME_SIZES)?;
            }
            Setting::MaxHeaderListSize(size) => {
                let size = in_range("max_header_list_size", size, 1..=MOST_FOR_HEADERS)?;
                self.max_header_list_size = Some(size);
            }
            Setting::ExtendedConnect => self.extended_connect = true,
        }
        Ok(())
    }

    /// Takes an entry from the peer, and gives its id and its value.
    pub(super) fn apply(
        &mut self,
        entry: [u8; SETTING_LEN],
        from_server: bool,
    ) -> Result<(u16, u32), Error> {
        let [high, low, value @ ..] = entry;
        let (id, value) = (u16::from_be_bytes([high, low]), u32::from_be_bytes(value));
        let invalid = |name, source| {
            Err(protocol_error(
                Misbehaviour::InvalidSetting,
                format_args!("SETTINGS_{name} cannot be {value} (RFC {source})"),
            ))
        };
        match id {
            HEADER_TABLE_SIZE => self.header_table_size = value,
            ENABLE_PUSH if value > u32::from(!from_server) => {
                return invalid("ENABLE_PUSH", "9113, 6.5.2");
            }
            MAX_CONCURRENT_STREAMS => self.max_concurrent_streams = Some(value),
            INITIAL_WINDOW_SIZE if value > MAX_WINDOW => {
                let rule = "SETTINGS_INITIAL_WINDOW_SIZE is over 2^31-1 (RFC 9113, 6.5.2)";
                return Err(violation(
                    Misbehaviour::InvalidSetting,
                    FLOW_CONTROL_ERROR,
                    rule,
                ));
            }
            INITIAL_WINDOW_SIZE => self.initial_window_size = value,
            MAX_FRAME_SIZE if FRAME_SIZES.contains(&value) => self.max_frame_size = value,
            MAX_FRAME_SIZE => return invalid("MAX_FRAME_SIZE", "9113, 6.5.2"),
            MAX_HEADER_LIST_SIZE => self.max_header_list_size = Some(value),
            ENABLE_CONNECT_PROTOCOL if value > 1 || value < u32::from(self.extended_connect) => {
                return invalid("ENABLE_CONNECT_PROTOCOL", "8441, 3");
            }
            ENABLE_CONNECT_PROTOCOL => self.extended_connect = value == 1,
            NO_RFC7540_PRIORITIES if value > 1 => {
                return invalid("NO_RFC7540_PRIORITIES", "9218, 2.1");
            }
            _ => {}
        }
        Ok((id, value))
    }

    fn entries(&self) -> [(u16, Option<u32>); 6] {
        [
            (HEADER_TABLE_SIZE, Some(self.header_table_size)),
            (MAX_CONCURRENT_STREAMS, self.max_concurrent_streams),
            (INITIAL_WINDOW_SIZE, Some(self.initial_window_size)),
            (MAX_FRAME_SIZE, Some(self.max_frame_size)),
            (MAX_HEADER_LIST_SIZE, self.max_header_list_size),
            (ENABLE_CONNECT_PROTOCOL, Some(self.extended_connect.into())),
        ]
    }

    /// The looser of each value in two of our own settings. Either both have a limit for a value, or neither has.
    fn loosest(self, other: Self) -> Self {
        Self {
            header_table_size: self.header_table_size.max(other.header_table_size),
            max_concurrent_streams: self
                .max_concurrent_streams
                .max(other.max_concurrent_streams),
            initial_window_size: self.initial_window_size.max(other.initial_window_size),
            max_frame_size: self.max_frame_size.max(other.max_frame_size),
            max_header_list_size: self.max_header_list_size.max(other.max_header_list_size),
            extended_connect: self.extended_connect || other.extended_connect,
        }
    }
}

/// This end's settings on their way from the application to the peer's acknowledgement.
#[derive(Debug)]
pub(super) struct OwnSettings {
    pub(super) wanted: Values,
    /// `None` until the first frame is made.
    sent: Option<Values>,
    unacknowledged: VecDeque<Sent>,
    /// How many of those are changes.
    changes: usize,
    acknowledged: Values,
}

/// A SETTINGS frame of ours.
#[derive(Clone, Copy, Debug)]
pub(super) enum Sent {
    /// With the time at which it was made.
    Change(Values, Time),
    /// An empty one that stands for the ping with this number.
    Probe(u64),
}

impl OwnSettings {
    pub(super) fn new(wanted: Values) -> Self {
        Self {
            wanted,
            sent: None,
            unacknowledged: VecDeque::new(),
            changes: 0,
            // RFC 9113 starts with no limit on streams or header lists, but no peer may go unlimited until its ACK.
            acknowledged: Values {
                max_concurrent_streams: wanted.max_concurrent_streams.map(|_| ASSUMED_STREAMS),
                max_header_list_size: wanted.max_header_list_size,
                ..Values::INITIAL
            },
        }
    }

    /// The peer may be acting on any of the values that it has been sent.
    pub(super) fn in_force(&self) -> Values {
        let on_their_way = self.unacknowledged.iter().filter_map(|sent| match sent {
            Sent::Change(values, _) => Some(*values),
            Sent::Probe(_) => None,
        });
        on_their_way.fold(self.acknowledged.loosest(self.wanted), Values::loosest)
    }

    pub(super) fn is_announced(&self) -> bool {
        self.sent.is_some()
    }

    /// The payload of the frame that is due, if one is.
    #[inline]
    pub(super) fn take_frame(&mut self, now: Time, is_client: bool) -> Option<Vec<u8>> {
        if self.sent == Some(self.wanted) || self.changes == MAX_UNACKNOWLEDGED {
            return None;
        }
        let before = self.sent.replace(self.wanted);
        self.unacknowledged
            .push_back(Sent::Change(self.wanted, now));
        self.changes += 1;
        let changes = self
            .wanted
            .entries()
            .into_iter()
            .zip(before.unwrap_or(Values::INITIAL).entries())
            .filter_map(|(new, old)| (new != old).then_some(new));
        let fixed = [
            (ENABLE_PUSH, is_client.then_some(0)),
            (NO_RFC7540_PRIORITIES, Some(1)),
        ];
        let mut payload = Vec::new();
        for (id, value) in changes.chain(fixed.into_iter().filter(|_| before.is_none())) {
            if let Some(value) = value {
                payload.extend(id.to_be_bytes().into_iter().chain(value.to_be_bytes()));
            }
        }
        Some(payload)
    }

    #[inline]
    pub(super) fn oldest_unacknowledged_change(&self) -> Option<Time> {
        if self.changes == 0 {
            return None;
        }
        self.unacknowledged.iter().find_map(|sent| match sent {
            Sent::Change(_, sent_at) => Some(*sent_at),
            Sent::Probe(_) => None,
        })
    }

    pub(super) fn footprint(&self) -> usize {
        self.unacknowledged.capacity() * size_of::<Sent>()
    }

    pub(super) fn has_room_for_probe(&self) -> bool {
        self.unacknowledged.len() - self.changes < MAX_UNACKNOWLEDGED_PROBES
    }

    pub(super) fn note_probe(&mut self, number: u64) {
        self.unacknowledged.push_back(Sent::Probe(number));
    }

    /// Retires the oldest frame.
    pub(super) fn acknowledge(&mut self) -> Option<Sent> {
        let sent = self.unacknowledged.pop_front()?;
        if let Sent::Change(values, _) = sent {
            self.acknowledged = values;
            self.changes -= 1;
        }
        Some(sent)
    }
}
