//! 1xx responses from a tower service.

use std::fmt;

use http::Response;

use super::outgoing::{Form, from_response};
use crate::error::Error;
use crate::handles::RecvHalf;
use crate::handles::any_shared::AnyShared;
use crate::http2::Headers;
use crate::key::StreamKey;

/// Lets a service send 1xx responses, such as 103 (Early Hints), ahead of the one that it returns.
///
/// An [`Acceptor`](super::Acceptor) puts one among the extensions of each request. Under a plain
/// [`serve`](super::Server::serve), make it from the request's body. A [`Pool`](super::Pool) that is given a request
/// with this extension passes the server's 1xx responses on to it.
#[derive(Clone)]
#[doc(alias("1xx", "interim", "early hints"))]
pub struct Informational {
    shared: AnyShared,
    key: StreamKey,
}

impl Informational {
    /// Makes the sender for the request that has this body. Holding it keeps neither the stream nor the connection open.
    pub fn new(body: &RecvHalf) -> Self {
        Self {
            shared: body.half.shared.clone(),
            key: body.half.key,
        }
    }

    /// Sends a 1xx response.
    ///
    /// # Errors
    /// As for [`Responder::respond_informational`](super::Responder::respond_informational).
    pub fn send(&self, response: Response<()>) -> Result<(), Error> {
        if !response.status().is_informational() {
            return Err(Error::misuse("an informational response has a 1xx status"));
        }
        let form = Form::Adapted {
            length: None,
            adds_date: false,
        };
        let head = from_response(Headers::new(), &response, form);
        self.shared
            .with_machine(|machine| machine.http_respond(self.key, head))
    }
}

impl fmt::Debug for Informational {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Informational").field(&self.key).finish()
    }
}
