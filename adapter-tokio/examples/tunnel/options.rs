//! The command line.

use std::time::Duration;

use clap::error::ErrorKind;
use clap::{Args, CommandFactory, Parser};
use sansmux::{Budget, yamux::Config};

const MAX_NAME: usize = 64;

/// Carries many TCP connections over one yamux connection.
///
/// It does not encrypt or authenticate: whoever can reach the server can use its
/// services, and whoever is on the path can read and change the traffic.
#[derive(Parser)]
#[command(name = "tunnel", verbatim_doc_comment, flatten_help = true)]
#[command(args_override_self = true, disable_help_subcommand = true)]
#[command(after_help = "\
An ADDRESS is HOST:PORT, or PORT alone for 127.0.0.1. Listening on port 0 takes
a free port and prints it. A NAME has letters, digits, '-', '_' and '.'.

Exit codes: 0 drained, 1 failed or cut off, 2 bad usage, 130 aborted.")]
pub enum Command {
    /// Offers each target ADDRESS as the service NAME, and nothing else
    Serve(Serve),
    /// Listens on each ADDRESS, and carries its connections to the service NAME
    Forward(Forward),
}

#[derive(Args)]
pub struct Serve {
    /// Where the server listens
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7070", value_parser = address)]
    pub listen: String,
    /// The server's memory for all tunnels together
    #[arg(long, value_name = "MIB", default_value = "1024", value_parser = budget)]
    budget: Budget,
    /// Close a tunnel that carries nothing for this long; a forwarder connects again at once
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = seconds)]
    idle: Duration,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Forward {
    /// The server to connect to
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7070", value_parser = address)]
    pub server: String,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Common {
    /// How many one tunnel carries at once
    #[arg(long, value_name = "N", default_value = "4096", value_parser = positive)]
    max_connections: u32,
    /// Ping a peer after this much silence, and give it up after as much again
    #[arg(long, value_name = "SECONDS", default_value = "15", value_parser = seconds)]
    keep_alive: Duration,
    /// How long open connections get after Ctrl-C or SIGTERM; a second signal aborts them
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    pub drain: Duration,
    #[arg(value_name = "NAME=ADDRESS", required = true, value_parser = service)]
    pub services: Vec<Service>,
}

#[derive(Clone)]
pub struct Service {
    pub name: String,
    /// The server's target, or where the forwarder listens.
    pub address: String,
}

impl Command {
    /// Exits after `--help` or a bad argument.
    pub fn read() -> Self {
        let command = Self::parse();
        if let Self::Serve(Serve { common, .. }) = &command {
            for (index, Service { name, .. }) in common.services.iter().enumerate() {
                if common.services[..index].iter().any(|it| it.name == *name) {
                    let problem = format!("the name {name} already has a target");
                    Self::command()
                        .error(ErrorKind::ArgumentConflict, problem)
                        .exit();
                }
            }
        }
        command
    }
}

impl Serve {
    pub fn config(&self) -> Result<Config, sansmux::Error> {
        let config = self.common.config()?.untrusted(&self.budget)?;
        config
            .max_peer_streams(self.common.max_connections)
            .max_idle(self.idle)?
            // A carried connection may last for days, and cannot move to another tunnel.
            .max_age(Duration::MAX)
    }
}

impl Forward {
    pub fn config(&self) -> Result<Config, sansmux::Error> {
        Ok(self
            .common
            .config()?
            .max_own_streams(self.common.max_connections))
    }
}

impl Common {
    fn config(&self) -> Result<Config, sansmux::Error> {
        let config = Config::default().send_reset_codes(true);
        config.keep_alive(self.keep_alive, self.keep_alive)
    }
}

impl Service {
    /// What a stream negotiates to reach this service.
    pub fn protocol(&self) -> String {
        format!("/tunnel/{}", self.name)
    }
}

fn service(text: &str) -> Result<Service, String> {
    let (name, place) = text.split_once('=').ok_or("expected NAME=ADDRESS")?;
    let allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
    if !(1..=MAX_NAME).contains(&name.len()) || !name.chars().all(allowed) {
        return Err(format!(
            "a name is 1 to {MAX_NAME} letters, digits, '-', '_' or '.'"
        ));
    }
    Ok(Service {
        name: name.into(),
        address: address(place)?,
    })
}

fn address(text: &str) -> Result<String, String> {
    let (host, port) = text.rsplit_once(':').unwrap_or(("127.0.0.1", text));
    match port.parse::<u16>() {
        Ok(port) if !host.is_empty() && !host.contains('/') => Ok(format!("{host}:{port}")),
        _ => Err(format!("{text:?} is not PORT or HOST:PORT")),
    }
}

fn budget(mebibytes: &str) -> Result<Budget, String> {
    let bytes = usize::try_from(u64::from(positive(mebibytes)?) << 20);
    bytes.map(Budget::new).map_err(|error| error.to_string())
}

fn seconds(text: &str) -> Result<Duration, String> {
    positive(text).map(|count| Duration::from_secs(count.into()))
}

fn positive(text: &str) -> Result<u32, String> {
    let number = text.parse().ok().filter(|&number| number > 0);
    number.ok_or_else(|| format!("not a whole number from 1 to {}", u32::MAX))
}
