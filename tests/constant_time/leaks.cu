// Kernels that leak on purpose, and two that do not. test_compiled.py says what must be found in each.
#include "common/tensor_core.cuh"

constexpr int THREADS = 64;

struct Sample {
    const u64 *source;
    u64 *target;
    const u64 *table;
    u64 count;
    const u64 *keys[4];
};

DEVICE u64 secret(const Sample &params) {
    return load(params.source + threadIdx.x);
}

DEVICE void look_up(const Sample &params, u64 index) {
    params.target[threadIdx.x] = load_constant(params.table + index);
}

// Branches, indexes and divides, but only by what is public.
KERNEL(harmless, Sample, THREADS, 1) {
    const u64 index = load_constant(params.table + threadIdx.x) % params.count;
    if (params.table[blockIdx.x] > index) {
        params.target[threadIdx.x] = subtract_if_at_least(secret(params), load_constant(params.table + u32(index)));
    }
}

KERNEL(branch, Sample, THREADS, 1) {
    if (secret(params) > params.count) {
        params.target[threadIdx.x] = 1;
    }
}

KERNEL(loop, Sample, THREADS, 1) {
    for (u64 word = secret(params); word != 0; word &= word - 1) {
        warp_barrier();
    }
}

KERNEL(predicated_store, Sample, THREADS, 1) {
    asm volatile("{ .reg .pred zero; setp.eq.u64 zero, %1, 0; @zero st.global.u64 [%0], 1; }" ::"l"(params.target),
                 "l"(secret(params)));
}

KERNEL(load_address, Sample, THREADS, 1) {
    look_up(params, secret(params) & 255);
}

KERNEL(prefetch_address, Sample, THREADS, 1) {
    prefetch(params.table + secret(params));
}

KERNEL(store_address, Sample, THREADS, 1) {
    params.target[u32(load_once(params.source))] = 1;
}

KERNEL(quotient, Sample, THREADS, 1) {
    params.target[threadIdx.x] = u32(secret(params)) / u32(params.count);
}

KERNEL(residue, Sample, THREADS, 1) {
    params.target[threadIdx.x] = u32(params.count) % u32(secret(params));
}

KERNEL(root, Sample, THREADS, 1) {
    params.target[threadIdx.x] = bits_of(sqrt(double_of(secret(params))));
}

KERNEL(through_assembly, Sample, THREADS, 1) {
    Wide sum = {secret(params), 0};
    multiply_accumulate(sum, params.count, params.count);
    // Only the carry brings the secret to the high word.
    look_up(params, sum.high);
}

KERNEL(through_tensor_core, Sample, THREADS, 1) {
    u32 sums[2][WORD_BYTES] = {};
    multiply_bytes({params.count, params.count}, {0, 0, 0, secret(params)}, sums);
    look_up(params, sums[1][WORD_BYTES - 1]);
}

KERNEL(through_shared, Sample, THREADS, 1) {
    dynamic_shared()[threadIdx.x] = secret(params);
    block_barrier();
    look_up(params, dynamic_shared()[0]);
}

KERNEL(through_local, Sample, THREADS, 1) {
    u64 words[64];
    for (u32 word = 0; word < params.count; word++) {
        words[word] = load(params.source + word);
    }
    look_up(params, words[blockIdx.x]);
}

KERNEL(through_atomic, Sample, THREADS, 1) {
    look_up(params, atomicOr(params.target, 1));
}

KERNEL(through_target, Sample, THREADS, 1) {
    params.target[threadIdx.x] = secret(params);
    block_barrier();
    look_up(params, params.target[0]);
}

KERNEL(operand_as_table, Sample, THREADS, 1) {
    params.target[u32(load_constant(params.source))] = secret(params);
}

KERNEL(key_as_table, Sample, THREADS, 1) {
    params.target[u32(load_constant(params.keys[2]))] = load_once(params.keys[blockIdx.x]);
}

KERNEL(operand_read_plainly, Sample, THREADS, 1) {
    params.target[u32(params.source[threadIdx.x])] = 1;
}

KERNEL(public_alone, Sample, THREADS, 1) {
    dynamic_shared()[threadIdx.x] = load_public(params.source + threadIdx.x);
    block_barrier();
    params.target[u32(dynamic_shared()[0])] = 1;
}

KERNEL(secret_beside_public, Sample, THREADS, 1) {
    dynamic_shared()[threadIdx.x] = secret(params) + load_public(params.keys[0]);
    block_barrier();
    params.target[u32(dynamic_shared()[0])] = 1;
}

KERNEL(operand_as_public, Sample, THREADS, 1) {
    params.target[u32(load_public(params.source))] = secret(params);
}

__device__ __noinline__ u64 hidden(u64 word) {
    return word / (word >> 40);
}

KERNEL(call, Sample, THREADS, 1) {
    params.target[threadIdx.x] = hidden(secret(params));
}
