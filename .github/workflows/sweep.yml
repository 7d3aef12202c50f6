name: sweep

on:
  schedule:
    - cron: "23 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  shard:
    runs-on: ubuntu-24.04
    container: rust:1-bookworm
    strategy:
      fail-fast: false
      matrix:
        profile: [x86_64, aarch64, armv7]
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5
      - run: ci/sweep ${{ matrix.profile }} ${{ matrix.shard }}/4
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: shard-${{ matrix.profile }}-${{ matrix.shard }}
          path: target/driftcheck/sweeps/*.sweep.json
          if-no-files-found: error

  reference:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: ci/sweep reference

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-*
          path: target/driftcheck/sweeps
          merge-multiple: true
      - run: ci/sweep merge
