//! The extension of an extended CONNECT.

use std::boxed::Box;

/// The `:protocol` of an extended CONNECT (RFC 8441), as an extension of its request.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Protocol(Box<str>);

impl Protocol {
    /// The protocol with this name, such as `websocket`.
    pub fn new(name: &str) -> Self {
        Self(name.into())
    }

    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}
