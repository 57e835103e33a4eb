// The cores of SEAL's two generators, each in the registers of one thread.
#pragma once

#include "common/platform.cuh"

// `bits` is from 0 to 63.
DEVICE u64 rotate_right(u64 x, int bits) {
    return x >> bits | x << (-bits & 63);
}

DEVICE u64 blake2b_iv(int word) {
    constexpr u64 IV[8] = {0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b, 0xa54ff53a5f1d36f1,
                           0x510e527fade682d1, 0x9b05688c2b3e6c1f, 0x1f83d9abfb41bd6b, 0x5be0cd19137e2179};
    return IV[word];
}

// The state for a parameter block that starts with these three words, and is zero after them.
DEVICE void blake2b_start(u64 *state, u64 first, u64 second, u64 third) {
    UNROLL
    for (int word = 0; word < 8; word++) {
        state[word] = blake2b_iv(word);
    }
    state[0] ^= first;
    state[1] ^= second;
    state[2] ^= third;
}

// BLAKE2b's compression (RFC 7693) of a block whose upper eight words are zero. `count` is the bytes so far.
DEVICE void blake2b_compress(u64 *state, const u64 *block, u64 count, bool is_last) {
    // The order in which each round reads the block: sixteen word numbers, from the top digit down.
    constexpr u64 SCHEDULES[10] = {0x0123456789abcdef, 0xea489fd61c02b753, 0xb8c052fdae367194, 0x7931dcbe265a40f8,
                                   0x905724afe1bc683d, 0x2c6a0b834d75fe19, 0xc51fed4a0763928b, 0xdb7ec13950f4862a,
                                   0x6fe9b308c2d714a5, 0xa2847615fb9e3cd0};
    u64 v[16];
    UNROLL
    for (int word = 0; word < 8; word++) {
        v[word] = state[word];
        v[word + 8] = blake2b_iv(word);
    }
    v[12] ^= count;
    v[14] ^= -u64(is_last);
    UNROLL
    for (int round = 0; round < 12; round++) {
        // Two steps make the RFC's function G, on the four columns of v and then on its four diagonals.
        UNROLL
        for (int step = 0; step < 16; step++) {
            const int slant = step / 8;
            const int a = step / 2 % 4;
            const int b = 4 + (a + slant) % 4;
            const int c = 8 + (a + 2 * slant) % 4;
            const int d = 12 + (a + 3 * slant) % 4;
            const u32 word = SCHEDULES[round % 10] >> (60 - 4 * step) & 15;
            v[a] += v[b] + (word < 8 ? block[word % 8] : 0);
            v[d] = rotate_right(v[d] ^ v[a], step % 2 == 0 ? 32 : 16);
            v[c] += v[d];
            v[b] = rotate_right(v[b] ^ v[c], step % 2 == 0 ? 24 : 63);
        }
    }
    UNROLL
    for (int word = 0; word < 8; word++) {
        state[word] ^= v[word] ^ v[word + 8];
    }
}

// Keccak-f[1600] (FIPS 202). Word x + 5y of the state is the standard's (x, y).
DEVICE void keccak_permute(u64 *state) {
    // The shift register that gives the bits of the round constants.
    u32 feedback = 1;
    NO_UNROLL
    for (int round = 0; round < 24; round++) {
        u64 parities[5];
        UNROLL
        for (int x = 0; x < 5; x++) {
            parities[x] = state[x] ^ state[x + 5] ^ state[x + 10] ^ state[x + 15] ^ state[x + 20];
        }
        const auto theta = [&](int x, int y) {
            return state[x + 5 * y] ^ parities[(x + 4) % 5] ^ rotate_right(parities[(x + 1) % 5], 63);
        };
        // Pi moves every word but the first along one cycle, and rho rotates them by the triangular numbers.
        u64 moved[25];
        moved[0] = theta(0, 0);
        UNROLL
        for (int step = 1, x = 1, y = 0; step < 25; step++) {
            const int next_y = (2 * x + 3 * y) % 5;
            moved[y + 5 * next_y] = rotate_right(theta(x, y), -(step * (step + 1) / 2) & 63);
            x = y;
            y = next_y;
        }
        UNROLL
        for (int word = 0; word < 25; word++) {
            const int first = word / 5 * 5;
            state[word] = moved[word] ^ (~moved[first + (word + 1) % 5] & moved[first + (word + 2) % 5]);
        }
        UNROLL
        for (int bit = 0; bit < 7; bit++) {
            state[0] ^= u64(feedback & 1) << ((1 << bit) - 1);
            feedback = feedback << 1 ^ (feedback >> 7) * 0x171;
        }
    }
}
