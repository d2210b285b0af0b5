//! Streams that send all that their credit allows, and return none.

use std::collections::BTreeMap;

use super::{REFERENCES, echo_request};
use crate::raw_http2::FrameExt;
use crate::raw_http2::flag::END_HEADERS;
use crate::raw_http2::setting::{INITIAL_WINDOW_SIZE, MAX_CONCURRENT_STREAMS};
use crate::raw_http2::{self as h2, MAX_FRAME, kind};
use crate::raw_yamux::{self as yamux, Kind, RST, SYN};

static PAYLOAD: [u8; MAX_FRAME] = [b'x'; MAX_FRAME];

#[derive(Debug)]
pub(super) struct Uploads {
    is_http2: bool,
    /// Its requests have large heads and no body.
    sends_references: bool,
    most_streams: usize,
    next_id: u32,
    /// By stream. It is below zero after a window is shrunk.
    credit: BTreeMap<u32, i64>,
    initial_credit: i64,
    connection_credit: i64,
}

impl Uploads {
    pub(super) fn new(is_http2: bool, most_streams: usize, sends_references: bool) -> Self {
        let (initial_credit, connection_credit) = match is_http2 {
            true => (h2::INITIAL_WINDOW as i64, h2::INITIAL_WINDOW as i64),
            false => (yamux::INITIAL_WINDOW as i64, i64::MAX),
        };
        Self {
            is_http2,
            sends_references,
            most_streams,
            next_id: 3,
            credit: BTreeMap::new(),
            initial_credit,
            connection_credit,
        }
    }

    pub(super) fn hear_yamux(&mut self, frame: &yamux::Frame) {
        if frame.signals(RST) {
            self.credit.remove(&frame.stream);
        } else if frame.kind == Kind::WindowUpdate {
            self.add_credit(frame.stream, frame.length);
        }
    }

    pub(super) fn hear_http2(&mut self, frame: &h2::Frame) {
        match (frame.kind, frame.stream) {
            (kind::RST_STREAM, id) => drop(self.credit.remove(&id)),
            (kind::WINDOW_UPDATE, 0) => self.connection_credit += i64::from(frame.word(0)),
            (kind::WINDOW_UPDATE, id) => self.add_credit(id, frame.word(0)),
            (kind::SETTINGS, _) => {
                let limit = frame.setting(MAX_CONCURRENT_STREAMS).unwrap_or(u32::MAX);
                self.most_streams = self.most_streams.min(limit as usize);
                if let Some(window) = frame.setting(INITIAL_WINDOW_SIZE).map(i64::from) {
                    let change = window - std::mem::replace(&mut self.initial_credit, window);
                    self.credit
                        .values_mut()
                        .for_each(|credit| *credit += change);
                }
            }
            _ => {}
        }
    }

    /// Fills the oldest streams first, and opens another when they are full.
    pub(super) fn write(&mut self, bytes: &mut Vec<u8>, most: usize) {
        while bytes.len() < most {
            let may_open = self.connection_credit > 0 && self.credit.len() < self.most_streams;
            let has_credit = |(_, credit): &(&u32, &mut i64)| **credit > 0;
            let stream = self.credit.iter_mut().find(has_credit);
            match stream.filter(|_| self.connection_credit > 0 && !self.sends_references) {
                Some((id, credit)) => {
                    let len = self.connection_credit.min(*credit).min(MAX_FRAME as i64);
                    *credit -= len;
                    self.connection_credit -= len;
                    let payload = &PAYLOAD[..len as usize];
                    match self.is_http2 {
                        true => h2::Frame::data(*id, payload).encode(bytes),
                        false => yamux::Frame::data(*id, payload).encode(bytes),
                    }
                }
                None if may_open => self.open(bytes),
                None => return,
            }
        }
    }

    pub(super) fn grant_a_byte(&self, bytes: &mut Vec<u8>) {
        for id in self.credit.keys() {
            match self.is_http2 {
                true => bytes.extend(h2::encoded(
                    &[0, *id].map(|id| h2::Frame::window_update(id, 1)),
                )),
                false => yamux::Frame::window_update(*id, 1).encode(bytes),
            }
        }
    }

    fn open(&mut self, bytes: &mut Vec<u8>) {
        let id = self.next_id;
        self.next_id += 2;
        self.credit.insert(id, self.initial_credit);
        if !self.is_http2 {
            return yamux::Frame::signal(id, SYN).encode(bytes);
        }
        let mut fields = echo_request();
        if self.sends_references {
            fields.extend(REFERENCES);
        }
        h2::Frame::new(kind::HEADERS, END_HEADERS, id, fields).encode(bytes);
    }

    fn add_credit(&mut self, id: u32, bytes: u32) {
        if let Some(credit) = self.credit.get_mut(&id) {
            *credit += i64::from(bytes);
        }
    }
}
