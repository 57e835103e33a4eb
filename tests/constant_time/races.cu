// Kernels that touch an operand before they wait for it, and two that do not. test_compiled.py tells them apart.
#include "common/ptx.cuh"

constexpr int THREADS = 64;

struct Sample {
    const u64 *source;
    u64 *target;
    const u64 *table;
    u32 count;
};

DEVICE void copy(const Sample &params, u32 index = threadIdx.x) {
    params.target[index] = load(params.source + index);
}

KERNEL(stages_a_table_first, Sample, THREADS, 1) {
    dynamic_shared()[threadIdx.x] = load_constant(params.table + threadIdx.x) + params.table[blockIdx.x];
    block_barrier();
    await_operands();
    params.target[threadIdx.x] = load(params.source + threadIdx.x) + dynamic_shared()[0];
}

KERNEL(waits_on_both_paths, Sample, THREADS, 1) {
    if (params.count == 0) {
        await_operands();
        copy(params);
    } else {
        block_barrier();
        await_operands();
    }
    copy(params, THREADS);
}

KERNEL(never_waits, Sample, THREADS, 1) {
    copy(params);
}

KERNEL(loads_first, Sample, THREADS, 1) {
    const u64 word = load(params.source + threadIdx.x);
    await_operands();
    params.target[threadIdx.x] = word;
}

KERNEL(loads_public_first, Sample, THREADS, 1) {
    const u64 word = load_public(params.source + threadIdx.x);
    await_operands();
    params.target[threadIdx.x] = word;
}

KERNEL(loads_plainly_first, Sample, THREADS, 1) {
    const u64 word = params.source[threadIdx.x];
    await_operands();
    params.target[threadIdx.x] = word;
}

KERNEL(loads_as_a_table_first, Sample, THREADS, 1) {
    dynamic_shared()[threadIdx.x] = load_constant(params.source + THREADS);
    block_barrier();
    await_operands();
    copy(params);
}

KERNEL(stores_first, Sample, THREADS, 1) {
    params.target[THREADS] = 0;
    await_operands();
    copy(params);
}

KERNEL(updates_first, Sample, THREADS, 1) {
    atomicOr(params.target + THREADS, 1);
    await_operands();
    copy(params);
}

KERNEL(waits_on_one_path, Sample, THREADS, 1) {
    if (params.count != 0) {
        await_operands();
    }
    copy(params);
}

KERNEL(waits_in_a_loop_that_may_not_run, Sample, THREADS, 1) {
    for (u32 index = 0; index < params.count; index++) {
        await_operands();
        copy(params, index);
    }
    copy(params);
}
