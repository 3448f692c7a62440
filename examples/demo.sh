#!/bin/sh
# Builds convo, then imports a conversation, goes back, forks it and draws the graph, in a scratch folder.
# With CONVO set to a convo binary, it uses that one and builds nothing.
set -eu
examples=$(cd "$(dirname "$0")" && pwd)
if [ -z "${CONVO:-}" ]; then
    cargo build --release --manifest-path "$examples/../Cargo.toml"
    CONVO=${CARGO_TARGET_DIR:-$examples/../target}/release/convo
fi
CONVO=$(cd "$(dirname "$CONVO")" && pwd)/convo
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp "$examples/flight.json" "$scratch"
cd "$scratch"
unset CONVO_STORE CONVO_BRANCH CONVO_AUTHOR
export CONVO_TIME=2027-01-01T12:00:00Z # so that the ids are those in the README

show() {
    printf '\n$ convo %s\n' "$1"
    eval "CONVO_PAGER=cat \"\$CONVO\" $1"
}

show 'init --no-files'
show 'import flight.json'
show 'reset 3'
show 'commit --user "Book the early one, in business class."'
show 'checkout -b later 3'
show 'commit --user "Book the late one, in economy."'
show 'diff flight later'
show 'log --graph --all'
