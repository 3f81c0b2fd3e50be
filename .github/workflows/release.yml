# Tests every change on each system. A tag such as v0.1.0 also builds the binaries and drafts a release.
name: test and release

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: 1.95.0

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --no-self-update --profile minimal --component clippy
      - name: Allow the user namespaces that the sandbox needs
        if: runner.os == 'Linux'
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: cargo clippy --locked --all-targets -- -D warnings
      - run: cargo test --locked
        env:
          REQUIRE_SANDBOX: "1"

  source:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --no-self-update --profile minimal --component rustfmt
      - run: cargo fmt --check
      - run: cargo package --locked
      - run: cargo install --locked cargo-deny@0.19.0
      - run: cargo deny --locked check
      - run: .ci/notices >target/THIRD-PARTY.txt
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: notices
          path: target/THIRD-PARTY.txt
          if-no-files-found: error

  build:
    if: github.ref_type == 'tag'
    needs: [test, source]
    strategy:
      matrix:
        include:
          # Debian 12's older glibc lets the binary run on more systems than the runner's would.
          - { os: ubuntu-24.04, container: "rust:1.95.0-bookworm" }
          - { os: ubuntu-24.04-arm, container: "rust:1.95.0-bookworm" }
          - { os: macos-15, container: "" }
          - { os: macos-15-intel, container: "" }
          - { os: windows-2025, container: "" }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --no-self-update --profile minimal
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: notices
          path: target
      - run: .ci/package "$GITHUB_REF_NAME"
        env:
          # Not every Windows has the Visual C++ runtime.
          CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -Ctarget-feature=+crt-static
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: binary-${{ matrix.os }}
          path: target/dist/*.tar.gz
          if-no-files-found: error

  # The only job that can write. It runs none of the project's code.
  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      artifact-metadata: write
      attestations: write
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: binary-*
          merge-multiple: true
      - run: sha256sum mcp-pin-*.tar.gz >SHA256SUMS
      - uses: actions/attest@1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2
        with:
          subject-checksums: SHA256SUMS
      - run: >-
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "CHANGELOG.md says what changed."
          mcp-pin-*.tar.gz SHA256SUMS
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
