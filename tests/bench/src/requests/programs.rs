//! h2o and nghttpd, each serving files with one thread.

use std::{
    env, fs,
    net::{SocketAddr, TcpStream},
    path::PathBuf,
    process::{self, Child, Command, Stdio},
    thread,
    time::Duration,
};

use anyhow::{Result, bail, ensure};

use super::Shape;
use crate::{contestants::Kind, socket};

/// A server that ends with the run.
pub struct Program {
    pub address: SocketAddr,
    process: Child,
    folder: PathBuf,
}

pub fn missing_tool() -> Option<&'static str> {
    let runs = |tool| Command::new(tool).arg("--version").output().is_ok();
    ["h2load", "nghttpd", "h2o"]
        .into_iter()
        .find(|tool| !runs(*tool))
}

impl Program {
    /// `None` for a contestant that is a library.
    pub fn start(kind: Kind) -> Result<Option<Self>> {
        let command = match kind {
            Kind::H2o => h2o,
            Kind::Nghttpd => nghttpd,
            _ => return Ok(None),
        };
        let folder = env::temp_dir().join(format!("sansmux-bench-{}", process::id()));
        fs::create_dir(&folder)?;
        for shape in [Shape::Hello, Shape::Page] {
            fs::write(folder.join(&shape.path()[1..]), shape.body())?;
        }
        // Neither tells which port it has picked.
        let address = socket::listen()?.local_addr()?;
        let process = command(address).current_dir(&folder).spawn()?;
        let mut program = Self {
            address,
            process,
            folder,
        };
        for _ in 0..1000 {
            thread::sleep(Duration::from_millis(10));
            ensure!(
                program.process.try_wait()?.is_none(),
                "the server did not start"
            );
            if TcpStream::connect(address).is_ok() {
                return Ok(Some(program));
            }
        }
        bail!("the server does not listen")
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }
}

fn nghttpd(address: SocketAddr) -> Command {
    let (host, port) = (address.ip(), address.port());
    let mut command = Command::new("nghttpd");
    command.args(format!("--no-tls --address {host} --htdocs . {port}").split(' '));
    command
}

fn h2o(address: SocketAddr) -> Command {
    let (host, port) = (address.ip(), address.port());
    let config = format!(
        "{{listen: {{host: {host}, port: {port}}}, num-threads: 1, crash-handler: /bin/true, \
         hosts: {{default: {{paths: {{/: {{file.dir: .}}}}}}}}}}"
    );
    let mut command = Command::new("sh");
    command.args([
        "-c",
        r#"echo "$0" >h2o.conf && exec h2o -c h2o.conf"#,
        &config,
    ]);
    command.stderr(Stdio::null());
    command
}

impl Drop for Program {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        let _ = fs::remove_dir_all(&self.folder);
    }
}
