//! multistream-select and tentacle's protocol select, on a `Negotiator` and on the sessions' streams.

mod lazy;
mod plans;
mod scripts;
mod waiting;

use std::task::Poll;

use sansmux::Error;
use sansmux::negotiate::Step;
use sansmux_tests::negotiation::describe;

/// How a negotiation ended, if `step` is its end.
fn conclusion(step: Poll<Result<Step, Error>>) -> Option<Result<String, Error>> {
    match step {
        Poll::Ready(Ok(Step::Agreed(agreement))) => Some(Ok(describe(&agreement))),
        Poll::Ready(Ok(Step::Listed(names))) => Some(Ok(names.join(" "))),
        Poll::Ready(Err(error)) => Some(Err(error)),
        _ => None,
    }
}
