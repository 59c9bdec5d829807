//! Builds the WebAssembly module and its JavaScript glue, for browsers and for Node's fallback.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use wasm_bindgen_cli_support::Bindgen;

use crate::root;

const TARGET: &str = "wasm32-unknown-unknown";
const CONDA_RUST: &str = "1.96.0";

pub(crate) fn build() -> Result<()> {
    let profile = std::env::var("WASM_PROFILE").unwrap_or("wasm".into());
    let target_folder = root().join("target/wasm");
    run(Command::new("cargo")
        .args([
            "build",
            "--package",
            "memtwin-wasm",
            "--target",
            TARGET,
            "--profile",
            &profile,
            "--target-dir",
        ])
        .arg(&target_folder)
        .env("RUSTC", compiler()?)
        .current_dir(root()))?;
    let built = target_folder.join(TARGET).join(if profile == "dev" { "debug" } else { &profile });
    let bindgen = || {
        let mut bindgen = Bindgen::new();
        bindgen.input_path(built.join("memtwin_wasm.wasm")).out_name("memtwin");
        bindgen
    };
    // tsc needs the browser's glue beside the source, and copies none of it.
    let mut browser =
        bindgen().web(true)?.typescript(true).omit_default_module_path(false).generate_output()?;
    browser.emit(root().join("bindings/wasm/js/glue"))?;
    browser.emit(root().join("bindings/wasm/dist/wasm/js/glue"))?;
    bindgen().nodejs(true)?.generate(root().join("bindings/node/dist/glue"))
}

/// A compiler that has the target. conda-forge comes before rustup, which hangs when offline.
fn compiler() -> Result<PathBuf> {
    let library =
        Command::new("rustc").args(["--print", "target-libdir", "--target", TARGET]).output()?;
    if Path::new(String::from_utf8(library.stdout)?.trim()).is_dir() {
        return Ok("rustc".into());
    }
    let conda = root().join(".tools/wasm");
    let compiler = conda.join("bin/rustc");
    if !compiler.exists() {
        let Ok(micromamba) = which::which("micromamba") else {
            return run(Command::new("rustup").args(["target", "add", TARGET]))
                .map(|()| "rustc".into());
        };
        let packages = [format!("rust={CONDA_RUST}"), format!("rust-std-{TARGET}={CONDA_RUST}")];
        run(Command::new(micromamba)
            .args(["create", "-y", "-q", "-c", "conda-forge", "-p"])
            .arg(&conda)
            .args(packages))?;
    }
    Ok(compiler)
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}
