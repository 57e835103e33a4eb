#!/usr/bin/env bash
# Runs one example on SEAL's own code and then on sealjet, and fails unless both save the same bytes.
#
#   demo.sh BUILD_DIR [EXAMPLE [ARGUMENT...]]      for instance: demo.sh build/examples ckks_inference n15c
#
# The second run follows SEALJET_BACKEND, and leaves its report in SEALJET_STATS if that names a .json file.
set -euo pipefail
export LC_ALL=C

if (($# == 0)); then
    echo "usage: $0 BUILD_DIR [ckks_inference [n13c|n14c|n15c] | bfv_lookup | bgv_polynomial | lookup_server]" >&2
    exit 2
fi
example=("$1/${2:-ckks_inference}" "${@:3}")
if [[ ! -x ${example[0]} ]]; then
    echo "$0: ${example[0]} is not a built example" >&2
    exit 2
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
report=$scratch/statistics.json
if [[ ${SEALJET_STATS:-} == *.json ]]; then
    report=$SEALJET_STATS
fi

# The digest that a run printed, and its time for the phase whose name starts with the given words.
digest() { awk '$1 == "digest:" { print $2 }' "$scratch/$1"; }
seconds() { awk -v phase="$2" 'index($0, phase) == 1 && $NF == "s" { print $(NF - 1) }' "$scratch/$1"; }

# Sets both runs' times for a phase side by side, and fails if either did not print it.
compare() {
    awk -v phase="$1" -v stock="$(seconds stock "$1")" -v ours="$(seconds sealjet "$1")" -v backend="$backend" 'BEGIN {
        if (stock == "" || ours == "") {
            print "The example printed no time for: " phase > "/dev/stderr"
            exit 1
        }
        printf "%-17s stock SEAL %s s, sealjet on %s %s s: %.1f times as fast.\n", phase ":", stock, backend, ours,
            stock / ours
    }'
}

echo "== SEAL's own code"
SEALJET_BACKEND=off SEALJET_STATS='' "${example[@]}" | tee "$scratch/stock"
echo
echo "== sealjet"
SEALJET_STATS=$report "${example[@]}" | tee "$scratch/sealjet"
echo

# A text field of the statistics, which have one field on each line.
field() { sed -n "s/^  \"$1\": \"\(.*\)\",\{0,1\}$/\1/p" "$report"; }

backend=$(field backend)
# Each example names its repeated work: "later inference", "later lookup", "later evaluation" or "later round".
compare "$(awk -F : '/^later / { print $1 }' "$scratch/stock")"
compare "whole program"
if [[ -z $(digest stock) || $(digest stock) != "$(digest sealjet)" ]]; then
    echo "The saved results DIFFER." >&2
    exit 1
fi
echo "The saved results agree bit for bit."

if [[ $backend == cpu && ${SEALJET_BACKEND:-auto} == auto ]]; then
    cause=$(field device_unavailable)
    # `auto` does not try the GPU in a short run, so only naming the backend shows whether it works.
    if [[ -z $cause ]] && cause=$(SEALJET_BACKEND=cuda SEALJET_STATS='' "${example[@]}" 2>&1 >/dev/null); then
        cause="the run was too short to repay starting it; SEALJET_BACKEND=cuda uses it anyway"
    fi
    echo "No GPU was used: ${cause##*is not available: }."
fi
