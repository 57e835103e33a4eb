// A batch of rotations that each have a key of their own.
#pragma once

#include "switching/galois.cuh"

// The most rotations in such a batch, and the most entries of all their keys. They fit the 4 KiB of a kernel's
// parameter.
constexpr u32 MOST_ROTATIONS = 16;
constexpr u32 MOST_KEY_ENTRIES = 384;

struct Keys {
    // For each key, the limbs in a polynomial of its entries. The last is the special prime's.
    u32 limbs[MOST_ROTATIONS];
    // Key after key, an entry for each digit.
    const u64 *entries[MOST_KEY_ENTRIES];
};
