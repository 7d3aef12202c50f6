# Shared by the scripts in this folder. Each `need_*` installs what is missing, and says so first.
# shellcheck shell=bash

set -euo pipefail
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$ROOT"

TOOLS=$ROOT/target/tools
PATH=$TOOLS/bin:$PATH

say() { printf '\n==> %s\n' "$*" >&2; }

die() {
    printf 'error: %s\n' "$*" >&2
    exit 2
}

is_among() { [[ " ${*:2} " == *" $1 "* ]]; }

# Prints one value from the table of targets, with a list as plain words. Takes a target's name and a key.
target_field() {
    sed -n "/^name = \"$1\"/,/^\[\[/s/^$2 = //p" "$TARGET_TABLE" | tr -d '[]",'
}

command -v cargo >/dev/null || die "cargo is not on PATH; install Rust first"
HOST=$(rustc -vV | sed -n 's/^host: //p')
TARGET_TABLE=$ROOT/harness/driftcheck/src/targets.toml
# A Mac's bash has no mapfile, and has to get as far as saying what is missing.
read -ra TARGETS <<<"$(sed -n 's/^name = "\(.*\)"/\1/p' "$TARGET_TABLE" | xargs)"

# The main targets are the table's default ones that this machine can run. The foreign ones are emulated.
# x86_64 never is, since the suite's rules hold x86's estimates to the bit, and qemu does not.
# The further targets are the rest of the table.
MAIN_TARGETS=()
FURTHER_TARGETS=()
FOREIGN_TARGETS=()
FOREIGN_TRIPLES=()
find_main_targets() {
    local name triple
    for name in "${TARGETS[@]}"; do
        if [ "$(target_field "$name" default)" != true ]; then
            FURTHER_TARGETS+=("$name")
            continue
        fi
        triple=$(target_field "$name" triple)
        if [ "$triple" = "$HOST" ]; then
            MAIN_TARGETS+=("$name")
        elif [ "$name" != x86_64 ]; then
            MAIN_TARGETS+=("$name")
            FOREIGN_TARGETS+=("$name")
            FOREIGN_TRIPLES+=("$triple")
        fi
    done
}
find_main_targets

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Runs apt-get, and waits while another process holds one of its locks. apt's own option for waiting
# covers only dpkg's lock, and not those of the package lists and the download folder.
patient_apt() {
    local output has_said=
    until output=$(as_root env LC_ALL=C DEBIAN_FRONTEND=noninteractive apt-get -qq "$@" 2>&1); do
        if [[ $output != *"Could not get lock"* ]]; then
            printf '%s\n' "$output" >&2
            return 1
        fi
        [ -n "$has_said" ] || say "waiting for another process to release apt's lock"
        has_said=yes
        sleep 2
    done
}

need_debs() {
    local package missing=()
    command -v dpkg-query >/dev/null || die "set-up needs Debian or Ubuntu; elsewhere, install the like of: $*"
    for package in "$@"; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    [ ${#missing[@]} = 0 ] && return
    say "installing system packages: ${missing[*]}"
    # One unreachable third-party source fails the update, though the lists that matter arrived.
    patient_apt update || true
    patient_apt install -y --no-install-recommends "${missing[@]}"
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

need_host_compiler() { need_debs gcc libc6-dev; }

# Prints the row of the table that a profile runs on. A profile is named for its target, with an
# optional `-variant`.
target_of() {
    local name found=
    for name in "${TARGETS[@]}"; do
        if [[ $1 == "$name" || $1 == "$name"-* ]]; then found=$name; fi
    done
    echo "$found"
}

# The host's C compiler, and the compiler, emulator and standard library for each named profile.
need_profiles() {
    local name profile triple package debs=(gcc libc6-dev) triples=()
    for profile in "$@"; do
        name=$(target_of "$profile")
        triple=$(target_field "$name" triple)
        [[ -n $name && $triple != "$HOST" ]] || continue
        for package in $(target_field "$name" packages); do
            # Node.js often comes from elsewhere than Debian.
            if [ "$package" != nodejs ] || ! command -v node >/dev/null; then debs+=("$package"); fi
        done
        if is_among "$name" "${MAIN_TARGETS[@]}" && ! is_among "$triple" "${triples[@]}"; then
            triples+=("$triple")
        fi
    done
    need_debs "${debs[@]}"
    need_std "${triples[@]}"
}

# A virtual environment under target/tools. Takes its name, and what pip is to install in it.
need_venv() {
    local venv=$TOOLS/$1 stamp
    stamp=$venv/has-$(printf '%s\n' "${@:2}" | cksum | cut -d' ' -f1)
    [ -e "$stamp" ] && return
    say "installing Python packages into target/tools/$1: ${*:2}"
    python3 -c 'import ensurepip' 2>/dev/null || need_debs python3-venv
    [ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
    "$venv/bin/pip" install -q "${@:2}" || die "cannot install the Python packages; run this again to retry"
    touch "$stamp"
}

# Installs the given pip requirements, and puts their Python on PATH.
need_python() {
    need_venv venv "$@"
    PATH=$TOOLS/venv/bin:$PATH
}

need_node() { command -v npm >/dev/null || need_debs nodejs npm; }

# The packages that package-lock.json lists in the given folder.
need_npm_packages() {
    local stamp=$1/node_modules/installed-lock.json
    need_node
    cmp -s "$1/package-lock.json" "$stamp" && return
    say "installing npm packages into $1/node_modules"
    (cd "$1" && npm ci --ignore-scripts --no-audit --no-fund --loglevel error) ||
        die "cannot install the npm packages; run this again to retry"
    cp "$1/package-lock.json" "$stamp"
}

need_browser() { command -v "${CHROMIUM:-chromium}" >/dev/null || need_debs chromium; }

# Builds the command, and puts it on PATH. Takes `dev` where a quick build matters more than a quick run.
need_driftcheck() {
    local profile=${1:-release}
    cargo build -q --profile "$profile" -p driftcheck-cli
    PATH=${CARGO_TARGET_DIR:-$ROOT/target}/${profile/dev/debug}:$PATH
}

need_nextest() {
    cargo nextest --version &>/dev/null && return
    say "installing cargo-nextest into target/tools"
    cargo install -q cargo-nextest --locked --root "$TOOLS"
}

# Prints the folder that holds cargo and rustc of the given version.
need_rust() {
    local own=$TOOLS/rust-$1
    if [ ! -x "$own/bin/cargo" ] && ! rustup which --toolchain "$1" cargo &>/dev/null; then
        if command -v micromamba >/dev/null; then
            say "installing Rust $1 into target/tools"
            micromamba create -y -q --no-deps -p "$own" -c conda-forge "rust=$1" "rust-std-$HOST=$1" libzlib >/dev/null
        else
            say "installing Rust $1 with rustup"
            rustup toolchain install --profile minimal --no-self-update "$1" >&2
        fi
    fi
    if [ -x "$own/bin/cargo" ]; then echo "$own/bin"; else dirname "$(rustup which --toolchain "$1" cargo)"; fi
}

# Fails if neither micromamba nor Go is there to install it with.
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
