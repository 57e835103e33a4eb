// What differs between nvcc and the emulator, apart from the primitives in ptx.cuh.
#pragma once

using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

#ifdef SEALJET_EMULATOR
#include "emulator/host_platform.h"
#else

#define DEVICE __device__ __forceinline__
#define SHARED __shared__
#define UNROLL _Pragma("unroll")
#define UNROLL_TWICE _Pragma("unroll 2")
#define NO_UNROLL _Pragma("unroll 1")

// Opens a kernel whose blocks have `threads` threads, with few enough registers for `blocks` to share an SM. The host
// gets a constant for launching it, with the name in capitals.
#define KERNEL(name, Params, threads, blocks)                                                                          \
    extern "C" __global__ void __launch_bounds__(threads, resident_blocks(threads, blocks))                            \
        name(const __grid_constant__ Params params)

// The oldest compute capability that the code is compiled for, times ten.
#ifdef __CUDA_ARCH__
#define GENERATION (__CUDA_ARCH__ / 10)
#else
#define GENERATION 0
#endif

// Turing's SMs hold 1024 threads, and asking for more is an error.
constexpr int resident_blocks(int threads, int wanted) {
    return threads * wanted <= 1024 ? wanted : 1024 / threads;
}

DEVICE u64 *dynamic_shared() {
    extern __shared__ u64 words[];
    return words;
}

DEVICE void block_barrier() {
    __syncthreads();
}

DEVICE void warp_barrier() {
    __syncwarp();
}

DEVICE u64 bits_of(double x) {
    return __double_as_longlong(x);
}

DEVICE double double_of(u64 bits) {
    return __longlong_as_double(bits);
}

DEVICE u32 reverse_word(u32 x) {
    return __brev(x);
}

DEVICE u32 log2_of(u32 x) {
    return 31 - __clz(x);
}

DEVICE u32 count_ones(u32 x) {
    return __popc(x);
}

// The position of the highest one, counting from 1, or 0 if there is none.
DEVICE u32 bit_length(u64 x) {
    return 64 - __clzll(x);
}

// Reads a table, which no kernel in flight writes.
template <class T>
DEVICE T load_constant(const T *address) {
    return __ldg(address);
}

// Reads operands. Each word is used once, so it bypasses L1.
template <class T>
DEVICE T load(const T *address) {
    return __ldcg(address);
}

// Reads what will not be read again soon, and should not push other data out of L2.
template <class T>
DEVICE T load_once(const T *address) {
    return __ldcs(address);
}

// Reads what an earlier kernel made of public seeds alone. The PTX analysis lets branches and addresses depend on it,
// in the kernels that tests/constant_time/test_compiled.py names.
template <class T>
DEVICE T load_public(const T *address) {
    return __ldcv(address);
}

#endif
