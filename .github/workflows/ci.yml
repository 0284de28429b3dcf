name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: ci/test

  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: sudo apt-get update && sudo apt-get install -y libgstreamer-plugins-base1.0-dev ffmpeg meson nasm
      - run: cargo install --locked cargo-deny
      - run: ci/package

  oldest-rust:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - run: sudo apt-get update && sudo apt-get install -y libavformat-dev libswscale-dev
      - run: rustup toolchain install 1.88 --profile minimal
      - run: cargo +1.88 check --locked --all-features --package cuda-video --package cuda-video-cli
