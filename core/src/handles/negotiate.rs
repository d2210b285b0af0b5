//! A negotiation on a stream.

use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::future::poll_fn;

use super::halves::SendHalf;
use super::stream::Stream;
use crate::error::Error;
use crate::negotiate::{Agreement, Plan, Step};

impl Stream {
    /// Carries out `plan`, and leaves the bytes behind its last message to be read. A failure resets the
    /// stream. A [lazy](Plan::lazy) plan returns with its last proposal still held.
    ///
    /// ```
    /// use sansmux::negotiate::Plan;
    ///
    /// async fn speaks_version_2(stream: &mut sansmux::Stream) -> Result<bool, sansmux::Error> {
    ///     let agreed = stream.negotiate(&Plan::dial(["/chat/2", "/chat/1"])?).await?;
    ///     Ok(agreed.protocol() == "/chat/2") // the other end uses `Plan::listen`
    /// }
    /// ```
    ///
    /// # Errors
    /// See [`Step`]. Also if the stream fails, is finished, or has an unconfirmed negotiation already.
    ///
    /// # Cancel safety
    /// If this is cancelled the negotiation goes on, and [`confirmed`](Self::confirmed) waits for it.
    pub async fn negotiate(&mut self, plan: &Plan) -> Result<Agreement, Error> {
        self.start_negotiation(plan)?;
        self.send_half()
            .next_step(|_| false)
            .await?
            .into_agreement()
    }

    /// [`negotiate`](Self::negotiate) for a listener that also takes the names for which `takes` is true.
    ///
    /// # Errors
    /// As for [`negotiate`](Self::negotiate).
    ///
    /// # Cancel safety
    /// If this is cancelled the negotiation goes on without `takes`, and [`confirmed`](Self::confirmed) waits
    /// for it and refuses the names that are not in `plan`.
    pub async fn negotiate_with_predicate(
        &mut self,
        plan: &Plan,
        takes: impl FnMut(&str) -> bool,
    ) -> Result<Agreement, Error> {
        self.start_negotiation(&plan.clone().ask_about_others())?;
        self.send_half().next_step(takes).await?.into_agreement()
    }

    /// Asks a multistream-select listener for its names. The stream is of no use after that.
    ///
    /// # Errors
    /// As for [`negotiate`](Self::negotiate).
    ///
    /// # Cancel safety
    /// If this is cancelled the answer is lost.
    pub async fn list_protocols(&mut self) -> Result<Vec<String>, Error> {
        self.start_negotiation(&Plan::list())?;
        self.send_half().next_step(|_| false).await?.into_list()
    }

    /// Sends a lazy proposal if it is still held, and waits for the listener to confirm it.
    ///
    /// # Errors
    /// As for [`SendHalf::confirmed`].
    ///
    /// # Cancel safety
    /// Cancelling loses nothing.
    pub async fn confirmed(&mut self) -> Result<(), Error> {
        self.send_half().confirmed().await
    }

    fn start_negotiation(&mut self, plan: &Plan) -> Result<(), Error> {
        self.recv.forget_lent();
        let send = &self.send.half;
        let recv = &self.recv.half;
        if send.key != recv.key || !Arc::ptr_eq(&send.shared, &recv.shared) {
            return Err(Error::misuse(
                "a negotiation needs both halves of one stream",
            ));
        }
        send.call(|machine, key| machine.negotiate(key, plan))
    }
}

impl SendHalf {
    /// Sends a lazy proposal if it is still held, and waits for the listener to confirm it. This is how a
    /// dialer that only writes learns of a refusal, also after its finish.
    ///
    /// # Errors
    /// See [`Step`]. Also if the stream fails first, or has had no negotiation.
    ///
    /// # Cancel safety
    /// Cancelling loses nothing.
    pub async fn confirmed(&mut self) -> Result<(), Error> {
        while let Step::Assumed(_) = self.next_step(|_| false).await? {}
        Ok(())
    }

    /// Waits for the next step, answering each [`Step::Asked`] with `takes`. That is user code, so
    /// it runs without the lock.
    async fn next_step(&mut self, mut takes: impl FnMut(&str) -> bool) -> Result<Step, Error> {
        loop {
            let step = poll_fn(|cx| {
                self.half
                    .poll(cx, |machine, key| machine.negotiation_step(key))
            });
            match step.await? {
                Step::Asked(name) => {
                    let take = takes(&name);
                    self.half.call(|machine, key| machine.answer(key, take));
                }
                step => return Ok(step),
            }
        }
    }
}
