// All inline PTX but the tensor cores'. Each primitive is branch-free and stands beside its plain twin, which the
// emulator runs.
#pragma once

#include "common/platform.cuh"

// A 128-bit integer.
struct Wide {
    u64 low;
    u64 high;
};

// sum += a * b modulo 2^128, for a and b below 2^63.
DEVICE void multiply_accumulate(Wide &sum, u64 a, u64 b) {
#ifdef __CUDA_ARCH__
    asm("{\n"
        ".reg .u32 a0, a1, b0, b1, s0, s1, s2, s3, c0, c1;\n"
        ".reg .u64 cross;\n"
        "mov.b64 {a0, a1}, %2;\n"
        "mov.b64 {b0, b1}, %3;\n"
        "mov.b64 {s0, s1}, %0;\n"
        "mov.b64 {s2, s3}, %1;\n"
        "mul.wide.u32 cross, a0, b1;\n"
        "mad.wide.u32 cross, a1, b0, cross;\n"
        "mov.b64 {c0, c1}, cross;\n"
        "mad.lo.cc.u32 s0, a0, b0, s0;\n"
        "madc.hi.cc.u32 s1, a0, b0, s1;\n"
        "madc.lo.cc.u32 s2, a1, b1, s2;\n"
        "madc.hi.u32 s3, a1, b1, s3;\n"
        "add.cc.u32 s1, s1, c0;\n"
        "addc.cc.u32 s2, s2, c1;\n"
        "addc.u32 s3, s3, 0;\n"
        "mov.b64 %0, {s0, s1};\n"
        "mov.b64 %1, {s2, s3};\n"
        "}"
        : "+l"(sum.low), "+l"(sum.high)
        : "l"(a), "l"(b));
#else
    using u128 = unsigned __int128;
    const u128 total = (u128(sum.high) << 64 | sum.low) + u128(a) * b;
    sum = {u64(total), u64(total >> 64)};
#endif
}

// floor(a * b / 2^64).
DEVICE u64 high_product(u64 a, u64 b) {
#ifdef __CUDA_ARCH__
    u64 result;
    asm("mul.hi.u64 %0, %1, %2;" : "=l"(result) : "l"(a), "l"(b));
    return result;
#else
    return u64(static_cast<unsigned __int128>(a) * b >> 64);
#endif
}

// high_product(a, b) less 0 or 1: the product of the low halves is left out.
DEVICE u64 short_high_product(u64 a, u64 b) {
#ifdef __CUDA_ARCH__
    u64 result;
    asm("{\n"
        ".reg .u32 a0, a1, b0, b1, c0, c1, c2, r0, r1;\n"
        ".reg .u64 cross;\n"
        "mov.b64 {a0, a1}, %1;\n"
        "mov.b64 {b0, b1}, %2;\n"
        "mul.wide.u32 cross, a0, b1;\n"
        "mov.b64 {c0, c1}, cross;\n"
        "mad.lo.cc.u32 c0, a1, b0, c0;\n"
        "madc.hi.cc.u32 c1, a1, b0, c1;\n"
        "addc.u32 c2, 0, 0;\n"
        "mad.lo.cc.u32 r0, a1, b1, c1;\n"
        "madc.hi.u32 r1, a1, b1, c2;\n"
        "mov.b64 %0, {r0, r1};\n"
        "}"
        : "=l"(result)
        : "l"(a), "l"(b));
    return result;
#else
    const auto cross = static_cast<unsigned __int128>((a >> 32) * u32(b)) + u32(a) * (b >> 32);
    return (a >> 32) * (b >> 32) + u64(cross >> 32);
#endif
}

// a * b + c * d modulo 2^64, as one chain of multiply-adds.
DEVICE u64 sum_of_products(u64 a, u64 b, u64 c, u64 d) {
#ifdef __CUDA_ARCH__
    u64 result;
    asm("{\n"
        ".reg .u32 a0, a1, b0, b1, c0, c1, d0, d1, r0, r1;\n"
        ".reg .u64 first;\n"
        "mov.b64 {a0, a1}, %1;\n"
        "mov.b64 {b0, b1}, %2;\n"
        "mov.b64 {c0, c1}, %3;\n"
        "mov.b64 {d0, d1}, %4;\n"
        "mul.wide.u32 first, a0, b0;\n"
        "mov.b64 {r0, r1}, first;\n"
        "mad.lo.u32 r1, a0, b1, r1;\n"
        "mad.lo.u32 r1, a1, b0, r1;\n"
        "mad.lo.cc.u32 r0, c0, d0, r0;\n"
        "madc.hi.u32 r1, c0, d0, r1;\n"
        "mad.lo.u32 r1, c0, d1, r1;\n"
        "mad.lo.u32 r1, c1, d0, r1;\n"
        "mov.b64 %0, {r0, r1};\n"
        "}"
        : "=l"(result)
        : "l"(a), "l"(b), "l"(c), "l"(d));
    return result;
#else
    return a * b + c * d;
#endif
}

// a >= b ? then : otherwise.
DEVICE u64 select_if_at_least(u64 a, u64 b, u64 then, u64 otherwise) {
#ifdef __CUDA_ARCH__
    u64 result;
    asm("{\n"
        ".reg .pred at_least;\n"
        "setp.ge.u64 at_least, %1, %2;\n"
        "selp.b64 %0, %3, %4, at_least;\n"
        "}"
        : "=l"(result)
        : "l"(a), "l"(b), "l"(then), "l"(otherwise));
    return result;
#else
    return otherwise ^ ((then ^ otherwise) & -u64(a >= b));
#endif
}

// [0, 2 * bound) to [0, bound), for a bound up to 2^63.
DEVICE u64 subtract_if_at_least(u64 x, u64 bound) {
#ifdef __CUDA_ARCH__
    u64 result;
    asm("{\n"
        ".reg .pred negative;\n"
        ".reg .u64 less;\n"
        ".reg .u32 low, high;\n"
        "sub.u64 less, %1, %2;\n"
        "mov.b64 {low, high}, less;\n"
        "setp.lt.s32 negative, high, 0;\n"
        "selp.b64 %0, %1, less, negative;\n"
        "}"
        : "=l"(result)
        : "l"(x), "l"(bound));
    return result;
#else
    const u64 less = x - bound;
    return less + (bound & u64(i64(less) >> 63));
#endif
}

// [0, 2 * bound) to [0, bound), for a bound up to 2^31.
DEVICE u32 subtract_half_if_at_least(u32 x, u32 bound) {
    const u32 less = x - bound;
#ifdef __CUDA_ARCH__
    return min(x, less);
#else
    return less + (bound & u32(int(less) >> 31));
#endif
}

// Starts to bring the words at `address` into L2, and takes no register to wait for them.
DEVICE void prefetch([[maybe_unused]] const void *address) {
#ifdef __CUDA_ARCH__
    asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(address)));
#endif
}

// Every kernel calls this before it touches anything but tables, which tests/constant_time checks. From Hopper on, a
// kernel may start before the writes of the one before it are visible; this waits for them.
DEVICE void await_operands() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}
