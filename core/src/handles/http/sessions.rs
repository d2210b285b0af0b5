//! The HTTP/2 sessions as [`Multiplexer`]s.

use std::task::Poll;

use crate::error::Error;
use crate::handles::multiplexer::Multiplexer;
use crate::http2::{ClientSession, Headers, ServerSession};
use crate::key::StreamKey;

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

    fn http_informational(&mut self, key: StreamKey) -> Poll<Result<Option<Headers>, Error>> {
        self.informational(key)
    }

    fn http_final_response(&mut self, key: StreamKey) -> Poll<Result<Headers, Error>> {
        while let Poll::Ready(Ok(Some(_))) = self.informational(key) {}
        self.response(key)
    }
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

    fn http_send_continue(&mut self, key: StreamKey) {
        self.send_continue(key);
    }
}
