//! The command line.

use std::time::Duration;

use sansmux::{Budget, yamux::Config};

pub const HELP: &str = "\
Carries many TCP connections over one yamux connection.

It does not encrypt or authenticate: whoever can reach the server can use its
services, and whoever is on the path can read and change the traffic.

Usage:
  tunnel serve   [--listen ADDRESS] [OPTIONS] NAME=ADDRESS...
      Offers each target ADDRESS as the service NAME, and nothing else.
  tunnel forward [--server ADDRESS] [OPTIONS] NAME=ADDRESS...
      Listens on each ADDRESS, and carries its connections to the service NAME.

An ADDRESS is HOST:PORT, or PORT alone for 127.0.0.1. Listening on port 0 takes
a free port and prints it. A NAME has letters, digits, '-', '_' and '.'.

Options:
  --listen ADDRESS      Where the server listens [127.0.0.1:7070]
  --server ADDRESS      The server to connect to [127.0.0.1:7070]
  --max-connections N   How many one tunnel carries at once [4096]
  --budget MIB          The server's memory for all tunnels together [1024]
  --idle SECONDS        The server closes a tunnel that carries nothing for this
                        long, and a forwarder connects again at once [300]
  --keep-alive SECONDS  Ping a peer after this much silence, and give it up
                        after as much again [15]
  --drain SECONDS       How long open connections get after Ctrl-C or SIGTERM;
                        a second signal aborts them [30]
  -h, --help            Print this

Exit codes: 0 drained, 1 failed or cut off, 2 bad usage, 130 aborted.
";

const MAX_NAME: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Serve,
    Forward,
}

pub struct Options {
    pub mode: Mode,
    /// Where the server listens.
    pub server: String,
    pub services: Vec<Service>,
    pub drain: Duration,
    keep_alive: Duration,
    max_connections: u32,
    budget: Budget,
    max_idle: Duration,
}

#[derive(Clone)]
pub struct Service {
    pub name: String,
    /// The server's target, or where the forwarder listens.
    pub address: String,
}

impl Options {
    pub fn parse(arguments: &[String]) -> Result<Self, String> {
        let mut arguments = arguments.iter().map(String::as_str);
        let mode = match arguments.next() {
            Some("serve") => Mode::Serve,
            Some("forward") => Mode::Forward,
            _ => return Err("the first argument must be serve or forward".into()),
        };
        let mut options = Self {
            mode,
            server: address("7070")?,
            services: Vec::new(),
            drain: Duration::from_secs(30),
            keep_alive: Duration::from_secs(15),
            max_connections: 4096,
            budget: budget(1024)?,
            max_idle: Duration::from_secs(300),
        };
        while let Some(argument) = arguments.next() {
            let parsed = match (argument.starts_with('-'), argument.split_once('=')) {
                (true, Some((option, value))) => options.set(option, Some(value)),
                (true, None) => options.set(argument, arguments.next()),
                (false, Some((name, address))) => options.add_service(name, address),
                (false, None) => Err("expected NAME=ADDRESS".into()),
            };
            parsed.map_err(|problem| format!("{argument}: {problem}"))?;
        }
        if options.services.is_empty() {
            return Err("give at least one NAME=ADDRESS".into());
        }
        Ok(options)
    }

    pub fn config(&self) -> Result<Config, sansmux::Error> {
        let config = Config::default().send_reset_codes(true);
        let config = match self.mode {
            Mode::Serve => config
                .untrusted(&self.budget)?
                .max_idle(self.max_idle)?
                // A carried connection may last for days, and cannot move to another tunnel.
                .max_age(Duration::MAX)?
                .max_peer_streams(self.max_connections),
            Mode::Forward => (config.max_own_streams(self.max_connections)).max_peer_streams(0),
        };
        config.keep_alive(self.keep_alive, self.keep_alive)
    }

    fn set(&mut self, option: &str, value: Option<&str>) -> Result<(), String> {
        let value = value.ok_or("needs a value");
        let seconds = |count: u32| Duration::from_secs(count.into());
        match (option, self.mode) {
            ("--listen", Mode::Serve) | ("--server", Mode::Forward) => {
                self.server = address(value?)?;
            }
            ("--budget", Mode::Serve) => self.budget = budget(positive(value?)?)?,
            ("--idle", Mode::Serve) => self.max_idle = seconds(positive(value?)?),
            ("--max-connections", _) => self.max_connections = positive(value?)?,
            ("--keep-alive", _) => self.keep_alive = seconds(positive(value?)?),
            ("--drain", _) => self.drain = seconds(positive(value?)?),
            _ => return Err("not an option of this command".into()),
        }
        Ok(())
    }

    fn add_service(&mut self, name: &str, place: &str) -> Result<(), String> {
        let allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
        if !(1..=MAX_NAME).contains(&name.len()) || !name.chars().all(allowed) {
            return Err(format!(
                "a name is 1 to {MAX_NAME} letters, digits, '-', '_' or '.'"
            ));
        }
        if self.mode == Mode::Serve && self.services.iter().any(|it| it.name == name) {
            return Err("that name already has a target".into());
        }
        let (name, address) = (name.into(), address(place)?);
        self.services.push(Service { name, address });
        Ok(())
    }
}

impl Service {
    /// What a stream negotiates to reach this service.
    pub fn protocol(&self) -> String {
        format!("/tunnel/{}", self.name)
    }
}

fn address(text: &str) -> Result<String, String> {
    let (host, port) = text.rsplit_once(':').unwrap_or(("127.0.0.1", text));
    match port.parse::<u16>() {
        Ok(port) if !host.is_empty() && !host.contains('/') => Ok(format!("{host}:{port}")),
        _ => Err(format!("{text:?} is not PORT or HOST:PORT")),
    }
}

fn budget(mebibytes: u32) -> Result<Budget, String> {
    let bytes = usize::try_from(u64::from(mebibytes) << 20);
    bytes.map(Budget::new).map_err(|error| error.to_string())
}

fn positive(text: &str) -> Result<u32, String> {
    let number = text.parse().ok().filter(|&number| number > 0);
    number.ok_or_else(|| format!("{text:?} is not a whole number from 1 to {}", u32::MAX))
}
