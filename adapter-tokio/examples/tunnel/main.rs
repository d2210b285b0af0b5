//! Carries many TCP connections over one yamux connection. It does not encrypt or authenticate.
//!
//! ```sh
//! cargo run -p sansmux-tokio --example tunnel -- serve web=8080
//! cargo run -p sansmux-tokio --example tunnel -- forward web=9090
//! ```

mod forward;
mod options;
mod serve;
mod sockets;
mod stop;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::exit;

use options::{Command, Forward, Serve};
use sansmux::ErrorCode;
use stop::{Signals, Stop};

const FAILED: i32 = 1;
const INTERRUPTED: i32 = 130;

/// The code of the reset by which the server says that it could not connect to the target.
const TARGET_DOWN: ErrorCode = ErrorCode::new(1);

#[tokio::main]
async fn main() {
    let command = Command::read();
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        log(format_args!("cannot raise the open file limit: {error}"));
    }
    // Exiting resets the connections that are left.
    exit(run(&command).await.unwrap_or_else(|error| {
        log(error);
        FAILED
    }))
}

/// Works until a signal, then drains, and gives the exit code.
async fn run(command: &Command) -> io::Result<i32> {
    let mut signals = Signals::new()?;
    let stop = Stop::default();
    let work = async {
        match command {
            Command::Serve(options) => serve::run(options, &stop).await,
            Command::Forward(options) => forward::run(options, &stop).await,
        }
    };
    let impatience = async {
        signals.next().await;
        stop.request();
        let (Command::Serve(Serve { common, .. }) | Command::Forward(Forward { common, .. })) =
            command;
        let limit = common.drain;
        log(format_args!("draining for up to {limit:?}; Ctrl-C aborts"));
        match tokio::time::timeout(limit, signals.next()).await {
            Ok(()) => ("aborted by a second signal", INTERRUPTED),
            Err(_) => ("aborted at the drain's deadline", FAILED),
        }
    };
    let (last_words, code) = tokio::select! {
        drained = work => drained.map(|()| ("drained", 0))?,
        aborted = impatience => aborted,
    };
    log(last_words);
    Ok(code)
}

/// Unlike `eprintln!`, this writes a line in one piece, and survives a closed pipe.
fn log(line: impl Display) {
    let _ = io::stderr().write_all(format!("tunnel: {line}\n").as_bytes());
}
