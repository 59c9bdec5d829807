test:
	cargo build -p memtwin
	cargo test --workspace

lint:
	cargo fmt --check
	cargo clippy --workspace --all-targets -- -D warnings

.PHONY: test lint
