//! Builds the program that counts the heap, since `cargo run` builds only this one.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

const PROGRAM: &str = "sansmux-bench-counting";

/// Builds into this program's own target folder with its own profile, and returns the path of the result.
pub fn counting_benchmark() -> Result<PathBuf> {
    let own = env::current_exe()?;
    let target = own
        .ancestors()
        .nth(2)
        .filter(|folder| folder.join("CACHEDIR.TAG").exists())
        .with_context(|| {
            format!("to build {PROGRAM}, this program must be in Cargo's target folder")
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
            PROGRAM,
            "--manifest-path",
        ])
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("Cargo.toml"))
        .arg("--target-dir")
        .arg(target)
        .status()?;
    ensure!(status.success(), "{PROGRAM} did not build");
    Ok(target.join(folder).join(PROGRAM))
}
