# shellcheck shell=bash

# extract_blocks FOLDER PAGE...: writes each fenced block of the pages to FOLDER/PAGE-LINE.LANGUAGE.
extract_blocks() {
    mkdir -p "$1"
    awk -v folder="$1" '
        /^```/ && file { close(file); file = ""; next }
        FNR == 1 { page = FILENAME; sub(/^\.\//, "", page); gsub(/\//, "_", page) }
        /^```/ { file = folder "/" page "-" FNR "." substr($0, 4); next }
        file { print > file }
    ' "${@:2}"
}
