#!/bin/bash
# The lab's side of transfer.py. Each action prints absolute paths, with a NUL after each.
#   folder PATH     makes the folder, and prints it
#   find PATH...    prints each match twice: as it is named, and with its links followed
set -eu
action=$1
shift

for path; do
    [[ $path != \~ && $path != \~/* ]] || path=$HOME${path:1}
    if [[ $action == folder ]]; then
        mkdir -p -- "$path"
        realpath --zero -- "$path"
        continue
    fi
    matches=("$path")
    [[ -e $path ]] || mapfile -t matches < <(compgen -G "$path" | sort)
    if [[ ! -e ${matches[0]:-} ]]; then
        echo "The lab has no '$path'. A relative path starts at $PWD, and the home is $HOME." >&2
        exit 1
    fi
    for match in "${matches[@]}"; do
        realpath --zero --no-symlinks -- "$match"
        realpath --zero -- "$match"
    done
done
