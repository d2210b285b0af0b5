//! Builds the other programs that some workloads run, since `cargo run` builds only this one.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

pub fn counting_benchmark() -> Result<PathBuf> {
    build("Cargo.toml", "sansmux-bench-counting")
}

pub fn peer() -> Result<PathBuf> {
    build("../Cargo.toml", "peer")
}

/// Builds into this program's own target folder with its own profile, and returns the path of the result.
fn build(manifest: &str, program: &str) -> Result<PathBuf> {
    let own = env::current_exe()?;
    let target = own
        .ancestors()
        .nth(2)
        .filter(|folder| folder.join("CACHEDIR.TAG").exists())
        .with_context(|| {
            format!("to build {program}, this program must be in Cargo's target folder")
        })?;
    let (profile, folder) = if cfg!(debug_assertions) {
        ("dev", "debug")
    } else {
        ("release", "release")
    };
    let status = Command::new(env!("CARGO"))
        .args([
            "build",
            "--profile",
            profile,
            "--quiet",
            "--bin",
            program,
            "--manifest-path",
        ])
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join(manifest))
        .arg("--target-dir")
        .arg(target)
        .status()?;
    ensure!(status.success(), "{program} did not build");
    Ok(target.join(folder).join(program))
}
