// What the kernels of key decomposition share. src/math/decomposition.rs has its three stages, and names the paper.
//
// The chain's primes, the special one first, are split into groups that all take the same auxiliary primes. An
// auxiliary limb has two of those, as in halves.cuh.
#pragma once

#include "switching/halves.cuh"

constexpr u32 MOST_GROUPS = 3;
