#!/usr/bin/env bash
# Installs each kind of package outside the checkout, in an empty environment, and uses it.
# The git installs take the last commit.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
here=$root/tests/install
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Placement recorded from pylibmc.
command_works() {
    "$@" locate key-0 --servers a,b,c --client pylibmc | grep "puts key-0 on b:11211"
}

python_works() {
    echo "== pip install $2"
    python3 -m venv "$1"
    "$1/bin/pip" install --quiet "$2"
    "$1/bin/python" "$here/main_job.py"
    command_works "$1/bin/memtwin"
}

new_project() {
    echo "== npm install ${*:2}"
    mkdir "$1"
    echo '{ "private": true }' >"$1/package.json"
    cp "$here"/*.{mjs,cjs,mts,html} "$1"
    (cd "$1" && npm install --silent "${@:2}")
}

node_works() (
    cd "$1"
    node from-esm.mjs
    node from-commonjs.cjs
)

(cd "$root" && .venv/bin/maturin build --quiet --locked --profile "${PROFILE:-release}" --out "$work")
python_works wheel ./memtwin-*.whl
cp "$here/main_job.py" . && "$root/.venv/bin/mypy" --strict --python-executable wheel/bin/python main_job.py

npm pack --silent "$root"
new_project tarball "$work"/memtwin-[0-9]*.tgz
node_works tarball
command_works tarball/node_modules/.bin/memtwin
(cd tarball && "$root/node_modules/.bin/tsc" --noEmit --strict --module node16 --target es2022 typed.mts)
echo "== the same with no addon"
rm tarball/node_modules/memtwin/bindings/node/dist/*.node
node_works tarball 2>&1 | grep "runs as WebAssembly"

npm pack --silent "$root/bindings/wasm"
new_project browser "$work"/memtwin-wasm-*.tgz vite playwright-core
(cd browser && node in-browser.mjs)

# What remains builds from source, and tests the packaging, so it shares a cache and skips optimising.
export CARGO_TARGET_DIR=$root/target/install CARGO_PROFILE_RELEASE_OPT_LEVEL=0 PROFILE=release
(cd "$root" && .venv/bin/maturin sdist --out "$work")
python_works sdist ./memtwin-*.tar.gz
python_works pip-git "git+file://$root"

new_project npm-git "git+file://$root"
node_works npm-git
command_works npm-git/node_modules/.bin/memtwin

echo "== cargo install"
cargo install --quiet --locked --git "file://$root" --root cargo memtwin
command_works cargo/bin/memtwin
