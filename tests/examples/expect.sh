# shellcheck shell=bash
# For test scripts: a scratch folder outside the checkout, and checks on a command's status and output.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() { echo "FAILED: $*" >&2 && exit 1; }

# run STATUS COMMAND...: keeps what the command printed in $output.
run() {
    local status=0
    output=$("${@:2}" 2>&1) || status=$?
    ((status == $1)) || fail "${*:2} ended with $status, not $1:"$'\n'"$output"
}

# expect PATTERN...: each extended regular expression matches a line of $output.
expect() {
    local pattern
    for pattern in "$@"; do
        grep -qE -- "$pattern" <<<"$output" || fail "nothing matches '$pattern' in:"$'\n'"$output"
    done
}
