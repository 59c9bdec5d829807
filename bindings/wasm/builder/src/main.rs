//! Builds the WebAssembly module and its JavaScript glue, for browsers and for Node's fallback.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use wasm_bindgen_cli_support::{Bindgen, Output};

const TARGET: &str = "wasm32-unknown-unknown";
const CONDA_RUST: &str = "1.96.0";

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(3).expect("this is three deep").into()
}

fn main() -> Result<()> {
    let (source, package) =
        (root().join("bindings/wasm/js"), root().join("bindings/wasm/dist/wasm/js"));
    let whole = build(&[])?;
    // tsc needs the browser's glue beside the source, and copies none of it.
    let mut glue = for_browsers(&whole)?;
    glue.emit(source.join("glue"))?;
    glue.emit(package.join("glue"))?;
    bindgen(&whole).nodejs(true)?.generate(root().join("bindings/node/dist/glue"))?;

    // It needs no more from JavaScript than the whole module does, so the same glue loads it.
    let mut small = for_browsers(&build(&["--features", "placement-only"])?)?;
    Ok(std::fs::write(package.join("glue/placement.wasm"), small.wasm_mut().emit_wasm())?)
}

fn build(flags: &[&str]) -> Result<PathBuf> {
    let folder = root().join("target/wasm");
    run(Command::new("cargo")
        .args([
            "build",
            "--locked",
            "--package",
            "memtwin-wasm",
            "--profile",
            "wasm",
            "--target",
            TARGET,
        ])
        .args(flags)
        .arg("--target-dir")
        .arg(&folder)
        .env("RUSTC", compiler()?)
        .current_dir(root()))?;
    Ok(folder.join(TARGET).join("wasm/memtwin_wasm.wasm"))
}

fn bindgen(module: &Path) -> Bindgen {
    let mut bindgen = Bindgen::new();
    // A profiler needs the names of functions, which are a tenth of the download.
    let named = std::env::var_os("MEMTWIN_WASM_NAMES").is_some();
    bindgen.input_path(module).out_name("memtwin").remove_name_section(!named);
    bindgen
}

fn for_browsers(module: &Path) -> Result<Output> {
    bindgen(module).web(true)?.typescript(true).omit_default_module_path(false).generate_output()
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
