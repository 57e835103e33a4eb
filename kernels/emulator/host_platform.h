// The host's side of platform.cuh. src/backend/gpu/emulator runs each thread of a block as a fiber.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstring>

#define DEVICE inline
#define SHARED static
#define UNROLL
#define UNROLL_TWICE
#define NO_UNROLL
#define GENERATION 75

struct Dim3 {
    u32 x;
    u32 y;
    u32 z;
};

// The running thread, as the scheduler sets it. Each copy of the library runs one kernel at a time.
struct EmulatedThread {
    Dim3 thread;
    Dim3 block;
    Dim3 block_size;
    Dim3 grid_size;
    u64 *shared;
    void (*barrier)(void *fiber, u32 is_whole_block);
    void *fiber;
};

inline EmulatedThread running_thread;
inline const Dim3 &threadIdx = running_thread.thread;
inline const Dim3 &blockIdx = running_thread.block;
inline const Dim3 &blockDim = running_thread.block_size;
inline const Dim3 &gridDim = running_thread.grid_size;

struct EmulatedKernel {
    const char *name;
    void (*run)(const void *params);
    std::size_t params_size;
    u32 most_threads;
    const EmulatedKernel *next;
};

inline const EmulatedKernel *emulated_kernels = nullptr;

template <class Params, void (*Body)(const Params &)>
class KernelEntry {
public:
    KernelEntry(const char *name, u32 threads) noexcept
        : kernel_{name, run, sizeof(Params), threads, emulated_kernels} {
        emulated_kernels = &kernel_;
    }

private:
    static void run(const void *params) { Body(*static_cast<const Params *>(params)); }

    EmulatedKernel kernel_;
};

#define KERNEL(name, Params, threads, blocks)                                                                          \
    void name(const Params &params);                                                                                   \
    const KernelEntry<Params, name> name##_entry(#name, threads);                                                      \
    void name(const Params &params)

struct alignas(16) ulonglong2 {
    u64 x;
    u64 y;
};

struct alignas(16) double2 {
    double x;
    double y;
};

using std::fabs;
using std::fma;
using std::trunc;

inline u64 *dynamic_shared() {
    return running_thread.shared;
}

inline void block_barrier() {
    running_thread.barrier(running_thread.fiber, 1);
}

inline void warp_barrier() {
    running_thread.barrier(running_thread.fiber, 0);
}

inline u64 bits_of(double x) {
    u64 bits = 0;
    std::memcpy(&bits, &x, sizeof bits);
    return bits;
}

inline double double_of(u64 bits) {
    double x = 0;
    std::memcpy(&x, &bits, sizeof x);
    return x;
}

inline u32 reverse_word(u32 x) {
    x = (x & 0x55555555U) << 1 | (x >> 1 & 0x55555555U);
    x = (x & 0x33333333U) << 2 | (x >> 2 & 0x33333333U);
    x = (x & 0x0f0f0f0fU) << 4 | (x >> 4 & 0x0f0f0f0fU);
    return __builtin_bswap32(x);
}

inline u32 log2_of(u32 x) {
    return 31 - __builtin_clz(x);
}

inline u32 count_ones(u32 x) {
    return __builtin_popcount(x);
}

inline u32 bit_length(u64 x) {
    return x == 0 ? 0 : 64 - __builtin_clzll(x);
}

inline void atomicMax(u32 *address, u32 value) {
    *address = *address < value ? value : *address;
}

inline void atomicOr(u64 *address, u64 bits) {
    *address |= bits;
}

template <class T>
T load(const T *address) {
    return *address;
}

template <class T>
T load_constant(const T *address) {
    return *address;
}

template <class T>
T load_once(const T *address) {
    return *address;
}

template <class T>
T load_public(const T *address) {
    return *address;
}
