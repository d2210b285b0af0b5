//! The HTTP/2 sessions as [`Multiplexer`]s.

use std::task::{Poll, ready};

use http::Response;

use super::incoming::to_response;
use crate::error::Error;
use crate::handles::multiplexer::Multiplexer;
use crate::http2::{ClientSession, Headers, ServerSession};
use crate::key::StreamKey;
use crate::streams::Streams;

impl Multiplexer for ClientSession {
    fn http_finish_with_trailers(
        &mut self,
        key: StreamKey,
        trailers: Headers,
    ) -> Result<(), Error> {
        self.finish_with_trailers(key, trailers)
    }

    fn http_trailers(&self, key: StreamKey) -> Result<Option<&Headers>, Error> {
        self.trailers(key)
    }

    fn http_body_length(&self, key: StreamKey) -> Option<u64> {
        self.body_length(key)
    }

    fn http_fail(&mut self, key: StreamKey, error: Error) {
        self.fail(key, error);
    }

    fn http_informational(&mut self, key: StreamKey) -> Poll<Result<Option<Response<()>>, Error>> {
        let head = ready!(self.informational(key))?;
        Poll::Ready(head.map(|head| convert(self, key, head)).transpose())
    }

    fn http_final_response(&mut self, key: StreamKey) -> Poll<Result<Response<()>, Error>> {
        while let Poll::Ready(Ok(Some(_))) = self.informational(key) {}
        let head = ready!(self.response(key))?;
        Poll::Ready(convert(self, key, head))
    }
}

/// Converts a response head, and resets the stream if the `http` crate cannot represent it.
fn convert(
    session: &mut ClientSession,
    key: StreamKey,
    head: Headers,
) -> Result<Response<()>, Error> {
    let response = session.parse(head, to_response);
    response.inspect_err(|error| session.reset(key, error.code()))
}

impl Multiplexer for ServerSession {
    fn http_finish_with_trailers(
        &mut self,
        key: StreamKey,
        trailers: Headers,
    ) -> Result<(), Error> {
        self.finish_with_trailers(key, trailers)
    }

    fn http_trailers(&self, key: StreamKey) -> Result<Option<&Headers>, Error> {
        self.trailers(key)
    }

    fn http_body_length(&self, key: StreamKey) -> Option<u64> {
        self.body_length(key)
    }

    fn http_fail(&mut self, key: StreamKey, error: Error) {
        self.fail(key, error);
    }

    fn http_respond(&mut self, key: StreamKey, head: Headers) -> Result<(), Error> {
        self.respond(key, head)
    }

    fn http_spare_list(&mut self) -> Headers {
        self.spare_list()
    }

    fn http_send_continue(&mut self, key: StreamKey) {
        self.send_continue(key);
    }
}
