# For each tag, builds the command as a wheel and as a plain binary, and attaches them to a draft release.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { machine: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { machine: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { machine: macos-15, target: aarch64-apple-darwin }
          - { machine: macos-15-intel, target: x86_64-apple-darwin }
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.machine }}
    env:
      # A Rust suite from this command gets the library from here, and so does a workflow.
      DRIFTCHECK_RELEASED_FROM: ${{ github.server_url }}/${{ github.repository }}#${{ github.sha }}
    steps:
      - uses: actions/checkout@v5
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          # On Linux it builds in a container with an old glibc, so that the command runs on older systems.
          manylinux: "2_28"
          docker-options: -e DRIFTCHECK_RELEASED_FROM
          args: --release --manifest-path harness/cli/Cargo.toml --out wheels
      - run: ci/try-wheel wheels/*.whl
      - name: Pack the plain binary
        env:
          TARGET: ${{ matrix.target }}
        run: |
          mkdir dist packed
          cp wheels/*.whl dist
          unzip -j wheels/*.whl '*/scripts/driftcheck' -d packed
          cp LICENSE-MIT LICENSE-APACHE packed
          tar -czf "dist/driftcheck-$TARGET.tar.gz" -C packed .
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: dist

  release:
    needs: build
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          path: dist
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --draft --generate-notes
