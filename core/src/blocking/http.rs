//! The two ends of an HTTP/2 connection.

use std::io;

use http::{Request, Response};

use super::connection::connection_methods;
use super::{Blocking, Socket, wait};
use crate::http::{Client, PendingResponse, Responder, Server};
use crate::http2::{ClientSession, Config, ServerSession};
use crate::{Error, RecvHalf, SendHalf};

impl Blocking<Client> {
    /// Starts the client's end of an HTTP/2 connection.
    ///
    /// # Errors
    /// If the socket is dead, or a thread cannot be started.
    pub fn http2_client(socket: impl Into<Socket>, config: Config) -> io::Result<Self> {
        Self::start(Client::with_port(ClientSession::new(config)), socket.into())
    }

    /// Starts a request, waiting its turn if the limit is reached. Write its body to the half, and finish that.
    ///
    /// # Errors
    /// As for [`Client::open`], or if the timeout passes.
    pub fn open(
        &self,
        request: Request<()>,
    ) -> Result<(Blocking<SendHalf>, Blocking<PendingResponse>), Error> {
        let (send, response) = wait::for_future(self.timeout, self.handle.open(request))?;
        Ok((self.hand_out(send), self.hand_out(response)))
    }

    connection_methods!();
}

impl Blocking<PendingResponse> {
    /// Waits for the head of the final response.
    ///
    /// # Errors
    /// If the stream fails before that, or the timeout passes.
    pub fn response(&mut self) -> Result<Response<Blocking<RecvHalf>>, Error> {
        let response = wait::for_future(self.timeout, &mut self.handle)?;
        Ok(response.map(|body| self.hand_out(body)))
    }
}

impl Blocking<Server> {
    /// Starts the server's end of an HTTP/2 connection.
    ///
    /// # Errors
    /// If the socket is dead, or a thread cannot be started.
    pub fn http2_server(socket: impl Into<Socket>, config: Config) -> io::Result<Self> {
        Self::start(Server::with_port(ServerSession::new(config)), socket.into())
    }

    /// Waits for a request. `None` means that no more will come.
    ///
    /// # Errors
    /// As for [`Server::accept`], or if the timeout passes.
    #[expect(clippy::type_complexity, reason = "it is that of the async call")]
    pub fn accept(
        &self,
    ) -> Result<Option<(Request<Blocking<RecvHalf>>, Blocking<Responder>)>, Error> {
        let accepted = wait::for_future(self.timeout, self.handle.accept())?;
        Ok(accepted.map(|(request, responder)| {
            (
                request.map(|body| self.hand_out(body)),
                self.hand_out(responder),
            )
        }))
    }

    connection_methods!();
}

impl Blocking<Responder> {
    /// Sends the head of the final response. Write the body to the half, and finish that.
    ///
    /// # Errors
    /// As for [`Responder::respond`].
    pub fn respond(self, response: Response<()>) -> Result<Blocking<SendHalf>, Error> {
        let heir = self.hand_out(());
        Ok(heir.hand_out(self.handle.respond(response)?))
    }
}
