name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  matrix:
    # The rules were measured with this system's compilers and qemu.
    runs-on: ubuntu-24.04
    container: rust:1-bookworm
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64, profiles: x86_64 x86_64-fma }
          - { target: aarch64, profiles: aarch64 }
          - { target: armv7, profiles: armv7 armv7-vfpv4 }
    name: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - run: ci/matrix ${{ matrix.profiles }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: records-${{ matrix.target }}
          path: target/driftcheck/*.record.json
          if-no-files-found: error
      - if: ${{ !cancelled() }}
        run: ci/test ${{ matrix.target }}

  checks:
    runs-on: ubuntu-24.04
    container: rust:1-bookworm
    strategy:
      fail-fast: false
      matrix:
        part: [lint, more-lints, end-to-end, oracle, targets, drivers, mutants, compatibility, libraries, trace, install, hosts, browser, oldest-rust]
    name: ${{ matrix.part }}
    steps:
      - uses: actions/checkout@v5
        # The compatibility check takes the releases from the history.
        with: { fetch-depth: 0 }
      - if: matrix.part == 'more-lints'
        uses: actions/setup-go@v6
        with: { go-version: stable, cache: false }
      - if: contains(matrix.part, 'lint') || matrix.part == 'hosts'
        run: rustup component add clippy rustfmt
      - run: git config --global --add safe.directory '*'
      - run: ci/test ${{ matrix.part }}

  other-hosts:
    strategy:
      fail-fast: false
      matrix:
        machine: [ubuntu-24.04-arm, macos-15]
    name: ${{ matrix.machine }}
    runs-on: ${{ matrix.machine }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: { python-version: "3.12" }
      - run: cargo test --locked --lib -p driftcheck-core -p driftcheck -p driftcheck-engine
      - run: pip wheel --no-deps --wheel-dir wheels harness/cli
      - run: ci/try-wheel wheels/*.whl

  cross:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: ci/cross

  report:
    needs: matrix
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v7
        with:
          pattern: records-*
          path: target/driftcheck
          merge-multiple: true
      - run: ci/report
      - if: ${{ !cancelled() && hashFiles('target/report/summary.md') != '' }}
        run: cat target/report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: report
          path: target/report
