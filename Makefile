# Every target sets up what it needs inside the checkout, from Rust, Python and Node alone.
# PROFILE=dev builds the packages quickly, and slow to run.

PROFILE ?= release
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PROFILE

.PHONY: demo test test-rust test-python test-js test-install lint bench python node wasm
.PHONY: playground playground-serve test-playground

## Answers the three questions for an example fleet. TRACE=FILE uses your own traffic.
demo: python
	@$(BIN)/python examples/demo.py --html out/demo.html $(if $(TRACE),--trace "$(TRACE)") $(if $(FORMAT),--format "$(FORMAT)")

test: test-rust test-python test-js test-playground

test-rust: .venv/dev-tools
	cargo build --locked --workspace
	PATH="$$PATH:$(BIN)" cargo test --locked --workspace

test-python: python .venv/dev-tools
	PATH="$(BIN):$$PATH" $(BIN)/pytest

test-js: node wasm
	npm test

test-install: .venv/dev-tools node wasm
	tests/install/run.sh

test-playground: playground python node
	npm test --prefix playground

lint: .venv/dev-tools playground/node_modules/.package-lock.json wasm
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	npx biome ci --error-on-warnings
	npx tsc --noEmit --project bindings/node
	npx tsc --project playground

## Builds the static site in playground/dist.
playground: wasm playground/node_modules/.package-lock.json
	npm run --prefix playground build

playground-serve: playground
	npm run --prefix playground serve

## Times memtwin beside its peers. SUITES="placement sync" picks some.
## It needs Linux, and Debian's libmemcached-dev, memcached, spin and time.
bench: python node wasm .venv/bench-tools benches/node_modules/.package-lock.json
	cargo build --locked --release --package memtwin
	$(BIN)/python benches/run.py $(SUITES)

python: .venv/maturin
	VIRTUAL_ENV=$(CURDIR)/.venv $(BIN)/maturin develop --quiet --locked --profile $(PROFILE)

node: node_modules/.package-lock.json
	npm run --silent prepare

wasm: bindings/wasm/dist/wasm/js/glue/placement.wasm node_modules/.package-lock.json
	npx tsc --project bindings/wasm

# Cargo keeps only one of the two modules, so it would link both again every time.
bindings/wasm/dist/wasm/js/glue/placement.wasm: Cargo.lock $(shell find core bindings/wasm/src bindings/wasm/builder -type f)
	cargo build-wasm

.venv/maturin:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet maturin
	touch $@

.venv/dev-tools: requirements-dev.txt .venv/maturin
	$(BIN)/pip install --quiet --requirement $<
	touch $@

.venv/bench-tools: benches/requirements.txt .venv/maturin
	$(BIN)/pip install --quiet --requirement $<
	touch $@

%node_modules/.package-lock.json: %package-lock.json
	cd $* && npm ci --ignore-scripts

node_modules/.package-lock.json: package-lock.json
	npm ci --ignore-scripts
