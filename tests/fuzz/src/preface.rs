//! The start of a connection, which may or may not be HTTP/2.
//!
//! `sniff` and the server have to agree with a plain comparison, and every byte has to be handed on.

use std::time::Duration;

use arbitrary::Arbitrary;
use futures_lite::{AsyncReadExt, AsyncWriteExt};
use sansmux::http::sniff;
use sansmux::http2::{ClientSession, Config, ServerSession};
use sansmux::testing::{Faults, Sim};
use sansmux::{ErrorKind, Machine, Time};

use crate::drive::{drain, feed};
use crate::opening::Damage;
use crate::subject::Subject;

const PREFACE: &[u8] = ServerSession::PREFACE;

/// The first bytes of our own client, damaged, cut short and continued.
#[derive(Arbitrary, Debug)]
pub struct Start {
    seed: u8,
    kept: u8,
    ends_input: bool,
    cuts: [u8; 3],
    damage: Damage,
    more: Vec<u8>,
}

impl Start {
    pub fn check(&self) {
        let greeting = drain(&mut ClientSession::new(Config::default()), Time::ZERO);
        let mut input = self.damage.apply(greeting);
        input.truncate(self.kept.into());
        input.extend(&self.more);
        self.check_server(&input);
        self.check_sniff(input);
    }

    fn check_server(&self, input: &[u8]) {
        let start = &input[..input.len().min(PREFACE.len())];
        let mut server = ServerSession::new(Config::default());
        feed(&mut server, Time::ZERO, start, &self.cuts);
        drain(&mut server, Time::ZERO);
        server.receive_eof();
        drain(&mut server, Time::ZERO);
        let error = server.outcome().and_then(Result::err);
        let is_rejected = error.is_some_and(|it| it.kind() == ErrorKind::Protocol);
        assert_eq!(is_rejected, !PREFACE.starts_with(start));
    }

    fn check_sniff(&self, input: Vec<u8>) {
        let (sim, ends_input) = (Sim::new(self.seed.into()), self.ends_input);
        let (near, far) = sim.link(Faults::default().short_io(true).pending(true));
        let (mut client, sent) = (near.into_io(), input.clone());
        let sending = sim.spawn(async move {
            // The server may have given up.
            let _ = client.write_all(&sent).await;
            let _ = client.flush().await;
            if ends_input {
                let _ = client.close().await;
            }
            client
        });
        let sniffing = sniff(far, sim.clock(), Duration::from_secs(1));
        let scenario = async move {
            let is_unclear =
                !ends_input && input.len() < PREFACE.len() && PREFACE.starts_with(&input);
            let mut sniffed = match sniffing.await {
                Err(error) => return assert!(is_unclear && error.kind() == ErrorKind::TimedOut),
                Ok(sniffed) => sniffed,
            };
            assert!(!is_unclear);
            assert_eq!(sniffed.is_http2(), input.starts_with(PREFACE));
            let mut handed_on = vec![0; input.len()];
            for piece in handed_on.chunks_mut(7) {
                sniffed.read_exact(piece).await.expect("it was sent");
            }
            assert_eq!(handed_on, input);
            sending.await;
        };
        sim.run(scenario).expect("nothing hangs");
    }
}
