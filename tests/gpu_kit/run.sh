#!/usr/bin/env bash
# Checks and times a GPU with the programs beside this script. It needs no compiler; see docs/internals/testing.md.
set -uo pipefail
kit=$(cd "$(dirname "$0")" && pwd)

usage() {
    cat >&2 <<TEXT
usage: $0 RESULTS_DIR STAGE...

  smoke         sealjet doctor, plans, the published algorithms, and the BFV and BGV examples
  differential  every comparison with SEAL's own code, at each twiddle mode and arithmetic
  avx512        the same on the host's AVX-512, with and without IFMA
  full          the same at the benchmark's sets
  safety        memory pressure, threads, lifetimes, bad input and the soak
  guest         a full card, signals, exit, a reset, and modules that each link the library
  fork          the generated fork of SEAL against its own code
  upstream      SEAL's own unit tests and examples
  sanitizer     compute-sanitizer's memcheck and racecheck
  summary       the GPU figures of the README and docs/reference/performance.md
  programs      resident queries
  services      servers from bytes to bytes
  short         short random programs, also under caps
  benchmark     every operation on the GPU, and the papers' experiments
  targets       the operations that other GPU libraries were timed on, and CKKS encoding and encryption
  threads       CKKS key switches at n13 on 1 to 16 host threads
  inference     the CKKS example at n15c, on stock SEAL and on the GPU

The jobs of a check run side by side. Each job's output goes to RESULTS_DIR, and one line here.
TEXT
    exit 2
}

# job NAME COMMAND...: starts it in the background. A test that is skipped counts as failed.
job() {
    local name=$1
    shift
    (
        start=$SECONDS
        "$@" >"$results/$name.log" 2>&1
        status=$?
        ((status == 0)) && grep -q '^\[  SKIPPED \]' "$results/$name.log" && status=77
        echo "$name: $( ((status == 0)) && echo passed || echo "FAILED with $status") in $((SECONDS - start)) s"
        exit $status
    ) &
    jobs_started+=($!)
}

tests() { "$kit/$1" --gtest_brief=1 --gtest_filter="$2"; }
bench() {
    "$kit/sealjet-bench" --benchmark_out="$results/$1.json" "$2" &&
        grep -q '"name": "cuda/' "$results/$1.json"
}
sanitized() { compute-sanitizer --error-exitcode 1 --tool "$@"; }

# A plan's kernels depend on its degree and on how much of the GPU it fills. The benchmark checks each result.
sanitized_plans() {
    sanitized "$1" "$kit/plan_test" cuda || return
    for shape in 1024:3 2048:3 4096:1 4096:40 8192:9 131072:1; do
        local primes=50,60,60
        [[ $shape == 131072:1 ]] && primes=50,50,50,50,60,60,60,60,60,60
        sanitized "$1" "$kit/sealjet-bench" --set="${shape%:*}:$primes" --polynomials="${shape#*:}" --calls=1 \
            --benchmark_filter='^cuda/plan/custom/.*/queued' || return
    done
}

# raced FILTER OPTION...: racecheck takes minutes on a large test, so the options pick the kernels with shared memory that
# no smaller test launches.
raced() { sanitized racecheck "${@:2}" "$kit/sealjet_tests" --gtest_filter="$1"; }

stage_smoke() {
    job doctor env SEALJET_BACKEND=cuda "$kit/sealjet" doctor
    job plans "$kit/plan_test" cuda
    job algorithms tests bench_tests '*cuda*'
    for example in bfv_lookup bgv_polynomial; do
        job $example env SEALJET_BACKEND=cuda bash "$kit/demo.sh" "$kit" $example
    done
}

stage_differential() {
    for variant in cuda cuda_performance cuda_memory cuda_integer secrets_cuda two_cuda; do
        job "differential-$variant" tests sealjet_tests "*/$variant"
    done
}

stage_avx512() {
    for level in avx512 avx512ifma; do
        job $level tests sealjet_tests "*/cpu_$level"
    done
}

stage_full() {
    for set in n12 n13 n14 n15 n15c n16 n17; do
        job "full-$set" tests sealjet_tests "Full.*/cuda_$set"
    done
}

stage_safety() {
    job safety tests safety_tests '*/cuda-Soak.*:Wiping.*:Guest*'
    job soak tests safety_tests 'Soak.*/cuda'
    job wiping tests safety_tests 'Wiping.*/cuda'
}

# Some of these fill the card, so they run one after another.
guests() { tests safety_tests 'Guest*/cuda' && SEALJET_BACKEND=cuda sh "$kit/guest/run.sh"; }

stage_guest() {
    job guest guests
}

stage_fork() {
    job fork tests fork_tests '*/cuda'
}

stage_upstream() {
    job upstream python3 "$kit/run.py" --bin "$kit/upstream" --jobs "$(nproc)" --quick cuda
}

stage_sanitizer() {
    job memcheck-switching sanitized memcheck "$kit/sealjet_tests" --gtest_filter='DeviceCache.*/cuda:SeveralKeys.*/cuda:MergedDivision.*Prepared*/cuda'
    job racecheck-keys raced 'SeveralKeys.*/cuda:DeviceCache.Digits*/cuda' --kernel-name=kne=keys_product
    # Each of a key's entries is prepared by the same three launches.
    job racecheck-preparing raced 'MergedDivision.*Prepared*/cuda' --kernel-name=kne={lift_key,finish_key} --kernel-name=kns=spread_halves --launch-count=6
    job racecheck-prepared raced 'MergedDivision.*Prepared*/cuda:DeviceCache.*WithoutFp64Too/cuda' \
        --kernel-name=kne={prepared_product,return_sums} --kernel-name=kns={inverse_halves,merge_remainders}
    for tool in memcheck racecheck; do
        job "$tool-plans" sanitized_plans $tool
        job "$tool-recording" sanitized $tool "$kit/sealjet_tests" --gtest_filter='Fusion.*/cuda:LongSums.*/cuda_performance'
        job "$tool-sums" sanitized $tool "$kit/sealjet_tests" --gtest_filter='MergedDivision.*/cuda:SwitchSums.Still*/cuda_memory-*Prepared*'
        job "$tool-batches" sanitized $tool "$kit/sealjet_tests" --gtest_filter='*Batches.*/cuda:Seeded*/cuda-*Join*:*ALoop*'
        job "$tool-layers" sanitized $tool "$kit/sealjet_tests" --gtest_filter='CompactKeys.Serve*/cuda:PeriodicWeights.AreEnc*/cuda_memory:RotatedProducts.AreOne*/cuda'
        for variant in performance memory integer; do
            job "$tool-$variant" sanitized $tool "$kit/sealjet_tests" --gtest_filter="Sanitizer.*/cuda_$variant"
        done
    done
}

stage_summary() {
    job summary bench summary --selection=summary_gpu
}

stage_programs() {
    job programs bench programs --selection=programs
}

stage_services() {
    job services bench services --selection=services
}

stage_short() {
    job short env SEALJET_BACKEND=cuda "$kit/short_programs" --family=device --count=20000 --jobs=2 --expect=device_calls
    job short-capped env SEALJET_BACKEND=cuda "$kit/short_programs" --family=capped --count=2048 --jobs=2 \
        --expect=device_calls,evicted_bytes
    job short-spread env SEALJET_BACKEND=cuda SEALJET_DEVICE=0,0 "$kit/short_programs" --family=capped --count=2048 \
        --jobs=2 --expect=bytes_between_devices
}

stage_benchmark() {
    job benchmark bench benchmark --selection=gpu
}

stage_targets() {
    local rows='(bfv|bgv|ckks)/n1.c?/(add|mul|rotate)|ckks/n1.c?/mul_relin_rescale|bgv/n1.c?/mul_relin'
    local coding='(off|cuda)/ckks/n15/(encode|decode|encrypt)'
    job targets bench targets --benchmark_filter="^(cuda/($rows|plan/n1.c?/(i?ntt_poly|ntt_1GiB))|$coding)/queued$"
}

stage_threads() {
    job threads bench threads --benchmark_filter='^cuda/ckks/n13/(mul_relin_rescale|rotate)/threads'
}

stage_inference() {
    job inference env SEALJET_BACKEND=cuda bash "$kit/demo.sh" "$kit" ckks_inference n15c
}

(($# >= 2)) || usage
results=$1
shift
for stage in "$@"; do
    declare -F "stage_$stage" >/dev/null || usage
done
mkdir -p "$results" || exit 2

failures=0
for stage in "$@"; do
    jobs_started=()
    "stage_$stage"
    for started in "${jobs_started[@]}"; do
        wait "$started" || failures=$((failures + 1))
    done
done
((failures == 0))
