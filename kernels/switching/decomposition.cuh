// What the kernels of key decomposition share. src/math/decomposition.rs has its three stages, and names the paper.
//
// The chain's primes, the special one first, are split into groups that all take the same auxiliary primes. Those are
// narrow enough for FP64, and for four words to be packed into three.
#pragma once

#include "common/platform.cuh"

constexpr u32 MOST_GROUPS = 3;
constexpr u32 PACKED_BITS = 48;
