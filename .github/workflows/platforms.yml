# What .ci/run cannot do on one Linux machine: the README's test command, and the packages, on each real platform.
name: Platforms

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

env:
  # The oldest that Cargo.toml allows.
  RUST: "1.95"

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Use MinGW, as the packages and the tests' C programs do
        if: runner.os == 'Windows'
        run: printf '%s\n' "RUST=$RUST-x86_64-pc-windows-gnu" CC=gcc CXX=g++ >> "$GITHUB_ENV"
      - name: Install Rust
        run: rustup toolchain install "$RUST" --profile minimal --no-self-update && rustup default "$RUST"
      # With CI set, a test fails where it would be skipped, and the corpus is not in the repository.
      - run: env -u CI cargo test --locked --no-fail-fast

  pack:
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
      - name: Install Rust
        run: rustup toolchain install "$RUST" --profile minimal --no-self-update && rustup default "$RUST"
      - run: .ci/dist
      - run: .ci/dist-check target/dist
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: target/dist
          if-no-files-found: error

  install:
    needs: pack
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          sparse-checkout: examples
      - uses: actions/download-artifact@v5
        with:
          name: packages
          path: dist
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - name: The wheel's command and library
        run: |
          python -m pip install --no-index --only-binary=:all: --find-links=dist sidelog
          sidelog show examples/sample.jsonl
          python examples/python/fork.py examples/sample.jsonl
        env:
          PYTHONUTF8: "1"
      - name: The tarball's command and library
        run: |
          mkdir user && cd user
          cp ../examples/node/fork.js ../examples/sample.jsonl .
          echo '{ "private": true, "type": "module" }' > package.json
          npm install ../dist/sidelog-*.tgz
          node_modules/.bin/sidelog show sample.jsonl
          node fork.js sample.jsonl
