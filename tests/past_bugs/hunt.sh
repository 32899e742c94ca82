#!/usr/bin/env bash
# Puts each bug back, and prints the first seed that finds it on each back end.
# usage: hunt.sh SOURCE BUILD LAST_SEED PATCH...   It changes SOURCE, which has to be a copy.
set -euo pipefail
source=$1 build=$2 last_seed=$3
shift 3

compile() {
    meson compile -C "$build" ./cli/ordio-sim >"$build/compile.log" ||
        { cat "$build/compile.log" >&2 && exit 1; }
}

# A sweep that could not run has found nothing, and has missed nothing either.
sweep() {
    local told=$build/$1.err
    if "$build/cli/ordio-sim" stress --seeds "1-$last_seed" --seconds 4 --backend "$1" \
        >/dev/null 2>"$told"; then
        echo -
    elif ! sed -n 's/^Seed \([0-9]*\)\. To run it again:$/\1/p' "$told" | grep .; then
        cat "$told" >&2
        return 1
    fi >"$build/$1.seed"
}

row() {
    printf '%-22s %5s %5s  %.100s\n' "$@"
}

hunt() {
    sweep uring &
    sweep epoll
    wait $!
    row "$1" "$(<"$build/uring.seed")" "$(<"$build/epoll.seed")" \
        "$(sed -n '1{s/^Violation of //;p}' "$build"/{uring,epoll}.err)"
}

row bug uring epoll 'what was seen'
for bug; do
    patch --silent --no-backup-if-mismatch -d "$source" -p1 <"$bug"
    compile
    patch --silent --no-backup-if-mismatch -d "$source" -p1 --reverse <"$bug"
    hunt "$(basename "$bug" .patch)"
done

# The control: a seed that fails anyway says nothing about a bug.
compile
hunt none
[[ $(cat "$build"/{uring,epoll}.seed) == $'-\n-' ]]
