//! How much body this end's message may still have (RFC 9113, 8.1.1).

use super::exchange::Exchange;
use crate::engine::Sender;
use crate::error::Error;
use crate::mux::SendRules;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum BodyLength {
    /// None, until the application has given the final response.
    #[default]
    Undeclared,
    Any,
    Exactly(u64),
}

impl From<Option<u64>> for BodyLength {
    fn from(content_length: Option<u64>) -> Self {
        content_length.map_or(Self::Any, Self::Exactly)
    }
}

impl SendRules for Exchange {
    #[inline]
    fn check_write(sender: &Sender<'_, Self>, len: usize) -> Result<(), Error> {
        let length = sender.wire_state().length_out;
        if matches!(length, BodyLength::Exactly(left) if len as u64 > left) {
            let reason = "the body is longer than its content-length, or its message can have none";
            return Err(Error::misuse(reason));
        }
        sender.check_open()?;
        if length == BodyLength::Undeclared {
            return Err(Error::misuse("the stream's final head has to come first"));
        }
        Ok(())
    }

    #[inline]
    fn note_write(&mut self, len: usize) {
        if let BodyLength::Exactly(left) = &mut self.length_out {
            *left -= len as u64;
        }
    }

    #[inline]
    fn check_finish(sender: &Sender<'_, Self>) -> Result<(), Error> {
        Self::check_write(sender, 0)?;
        if matches!(sender.wire_state().length_out, BodyLength::Exactly(1..)) {
            return Err(Error::misuse("the body is shorter than its content-length"));
        }
        Ok(())
    }

    fn takes_any_length(&self) -> bool {
        self.length_out == BodyLength::Any
    }
}
