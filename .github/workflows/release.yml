# Builds every package as an artifact of the run. It publishes nothing.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  native:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-15-intel, macos-15, windows-2022, windows-11-arm]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: npm ci
      - run: node tests/install/from-commonjs.cjs
      - uses: actions/upload-artifact@v4
        with:
          name: addon-${{ matrix.os }}
          path: bindings/node/dist/*.node
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist --target-dir target/wheel
          manylinux: auto
      - run: pip install --no-index --find-links dist memtwin
      - run: python tests/install/main_job.py
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist/*.whl

  packages:
    needs: native
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: actions/download-artifact@v4
        with:
          pattern: addon-*
          path: bindings/node/dist
          merge-multiple: true
      - run: make wasm playground .venv/maturin
      - run: .venv/bin/maturin sdist --out dist
      - run: npm pack . ./bindings/wasm --pack-destination dist
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: dist
      - uses: actions/upload-artifact@v4
        with:
          name: playground
          path: playground/dist
