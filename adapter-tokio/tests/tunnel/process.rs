//! The example as a child process.

use std::net::SocketAddr;
use std::process::Stdio;
use std::sync::LazyLock;

use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::mpsc;

use crate::support::soon;

/// Cargo tells a test of no example, and does not rebuild one when a single test is run.
static PROGRAM: LazyLock<String> = LazyLock::new(|| {
    let build = std::process::Command::new(env!("CARGO"))
        .args(["build", "--workspace", "--example=tunnel"])
        .arg("--message-format=json-render-diagnostics")
        .output()
        .unwrap();
    assert!(
        build.status.success(),
        "{}",
        String::from_utf8_lossy(&build.stderr)
    );
    let messages = String::from_utf8(build.stdout).unwrap();
    let (_, path) = messages.rsplit_once(r#""executable":""#).unwrap();
    path.split('"').next().unwrap().into()
});

pub fn command(arguments: &str) -> Command {
    let mut command = Command::new(&*PROGRAM);
    command
        .args(arguments.split_whitespace())
        .kill_on_drop(true);
    command
}

pub struct Process {
    child: Child,
    log: mpsc::UnboundedReceiver<String>,
}

impl Process {
    pub fn start(arguments: &str) -> Self {
        let mut child = command(arguments).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let (sender, log) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                println!("{line}");
                let _ = sender.send(line);
            }
        });
        Self { child, log }
    }

    /// Waits for a line with `words` in it, and gives what follows them.
    pub async fn says(&mut self, words: &str) -> String {
        loop {
            let line = soon(self.log.recv()).await;
            let line = line.unwrap_or_else(|| panic!("it ended without saying {words:?}"));
            if let Some((_, rest)) = line.split_once(words) {
                return rest.into();
            }
        }
    }

    pub async fn address(&mut self) -> SocketAddr {
        self.says("listening on ").await.parse().unwrap()
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().unwrap().try_into().unwrap()).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub async fn start_drain(&mut self) {
        self.signal(Signal::INT);
        self.says("draining").await;
    }

    pub async fn exit_code(&mut self) -> Option<i32> {
        soon(self.child.wait()).await.unwrap().code()
    }
}
