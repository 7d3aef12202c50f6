# Shared by the scripts in this folder. Each `need_*` installs what is missing, and says so first.
# shellcheck shell=bash

set -euo pipefail
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$ROOT"

X86_64=x86_64-unknown-linux-gnu
AARCH64=aarch64-unknown-linux-gnu
ARMV7=armv7-unknown-linux-gnueabihf
TOOLS=$ROOT/target/tools
PATH=$TOOLS/bin:$PATH

say() { printf '\n==> %s\n' "$*" >&2; }

die() {
    printf 'error: %s\n' "$*" >&2
    exit 2
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

need_debs() {
    local package missing=()
    command -v dpkg-query >/dev/null || die "set-up needs Debian or Ubuntu; elsewhere, install the like of: $*"
    for package in "$@"; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    [ ${#missing[@]} = 0 ] && return
    say "installing system packages: ${missing[*]}"
    # One unreachable third-party source fails the update, though the lists that we need arrived.
    as_root apt-get update -qq || true
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

has_std() {
    compgen -G "$(rustc --print sysroot)/lib/rustlib/$1/lib/libstd-*.rlib" >/dev/null
}

need_std() {
    local target missing=()
    for target in "$@"; do has_std "$target" || missing+=("$target"); done
    [ ${#missing[@]} = 0 ] && return
    say "installing Rust's standard library for: ${missing[*]}"
    # Where rustup's server cannot be reached it may hang instead of failing.
    timeout "${RUSTUP_SECONDS:-120}" rustup target add "${missing[@]}" || "$ROOT/ci/build-std" "${missing[@]}"
}

# The compiler, emulator and standard library for each named profile.
need_profiles() {
    local profile debs=(gcc libc6-dev) targets=()
    command -v cargo >/dev/null || die "cargo is not on PATH; install Rust first"
    for profile in "$@"; do
        case $profile in
        aarch64*) debs+=(qemu-user {gcc,g++}-aarch64-linux-gnu libc6-dev-arm64-cross) targets+=("$AARCH64") ;;
        armv7*) debs+=(qemu-user {gcc,g++}-arm-linux-gnueabihf libc6-dev-armhf-cross) targets+=("$ARMV7") ;;
        esac
    done
    need_debs "${debs[@]}"
    mapfile -t targets < <(printf '%s\n' "${targets[@]}" | sort -u | grep . || true)
    need_std "${targets[@]}"
}

# A virtual environment under target/, with the given pip requirements in it.
need_python() {
    local venv=$TOOLS/venv stamp
    stamp=$venv/has-$(printf '%s\n' "$@" | cksum | cut -d' ' -f1)
    if [ ! -e "$stamp" ]; then
        say "installing Python packages into target/tools/venv: $*"
        python3 -c 'import ensurepip' 2>/dev/null || need_debs python3-venv
        [ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
        "$venv/bin/pip" install -q "$@"
        touch "$stamp"
    fi
    PATH=$venv/bin:$PATH
}

# Builds the command, and puts it on PATH.
need_driftcheck() {
    cargo build -q --release -p driftcheck-cli
    PATH=${CARGO_TARGET_DIR:-$ROOT/target}/release:$PATH
}

need_nextest() {
    cargo nextest --version &>/dev/null && return
    say "installing cargo-nextest into target/tools"
    cargo install -q cargo-nextest --locked --root "$TOOLS"
}

# Prints the folder with cargo and rustc of the given version.
need_rust() {
    local own=$TOOLS/rust-$1
    if [ ! -x "$own/bin/cargo" ] && ! rustup which --toolchain "$1" cargo &>/dev/null; then
        if command -v micromamba >/dev/null; then
            say "installing Rust $1 into target/tools"
            micromamba create -y -q --no-deps -p "$own" -c conda-forge "rust=$1" "rust-std-$X86_64=$1" libzlib >/dev/null
        else
            say "installing Rust $1 with rustup"
            rustup toolchain install --profile minimal --no-self-update "$1" >&2
        fi
    fi
    if [ -x "$own/bin/cargo" ]; then echo "$own/bin"; else dirname "$(rustup which --toolchain "$1" cargo)"; fi
}

# Fails if there is no way to get it.
need_actionlint() {
    PATH=$TOOLS/actionlint/bin:$PATH
    command -v actionlint >/dev/null && return
    say "installing actionlint into target/tools"
    if command -v micromamba >/dev/null; then
        micromamba create -y -q --no-deps -p "$TOOLS/actionlint" -c conda-forge actionlint >/dev/null
    else
        command -v go >/dev/null && GOBIN=$TOOLS/actionlint/bin go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.7
    fi
}
