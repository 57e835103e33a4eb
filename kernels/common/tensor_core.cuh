// The tensor cores' product of two byte matrices, beside plain twins for Volta and the emulator. Which lane holds which
// bytes is fixed by the `mma` instruction, in NVIDIA's PTX manual.
#pragma once

#include "transform/rounds.cuh"

// A warp is eight quads of four lanes.
constexpr int QUAD = 4;
constexpr int WORD_BYTES = 8;

DEVICE u32 quad_number() {
    return threadIdx.x / QUAD;
}

DEVICE u32 place_in_quad() {
    return threadIdx.x % QUAD;
}

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 750
// The word of the lane at `place` in `quad`.
DEVICE u64 word_of_lane(u64 own, u32 quad, u32 place) {
    const auto shuffled = [&](u32 half) {
        asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, 0xffffffff;" : "+r"(half) : "r"(quad * QUAD + place));
        return u64(half);
    };
    return shuffled(u32(own)) | shuffled(u32(own >> 32)) << 32;
}

// `sum` plus the dot product of the bytes of two words.
DEVICE u32 add_byte_products(u32 sum, u64 a, u64 b) {
    return __dp4a(u32(a >> 32), u32(b >> 32), __dp4a(u32(a), u32(b), sum));
}
#elif defined(__CUDA_ARCH__)
// One m16n8k32 product. A quad holds two rows, `upper` and `lower`, and one column; a lane gets two sums of each row.
DEVICE void multiply_fragments(u64 upper, u64 lower, u64 column, u32 *upper_sums, u32 *lower_sums) {
#if __CUDA_ARCH__ >= 800
    asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, "
                 "%1, %2, %3};"
                 : "+r"(upper_sums[0]), "+r"(upper_sums[1]), "+r"(lower_sums[0]), "+r"(lower_sums[1])
                 : "r"(u32(upper)), "r"(u32(lower)), "r"(u32(upper >> 32)), "r"(u32(lower >> 32)), "r"(u32(column)),
                   "r"(u32(column >> 32)));
#else
    // Turing has only a quarter of that shape.
    repeat<4>([&](int quarter) {
        const int shift = quarter / 2 * 32;
        u32 *sums = quarter % 2 == 0 ? upper_sums : lower_sums;
        asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.u8.u8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
                     : "+r"(sums[0]), "+r"(sums[1])
                     : "r"(u32((quarter % 2 == 0 ? upper : lower) >> shift)), "r"(u32(column >> shift)));
    });
#endif
}
#endif

// For a whole warp, with blockDim.x = 32. Row r of a quad is the 32 bytes of its four `rows[r]`, and its columns are
// made of `columns` likewise. The lane at place p adds to `sums[r][2 * c + e]` the dot product of its own quad's row r
// with column c of quad 2 * p + e.
template <int Rows>
DEVICE void multiply_bytes(const u64 (&rows)[Rows], const u64 (&columns)[4], u32 (&sums)[Rows][WORD_BYTES]) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 750
    // A V100's tensor cores take no integers.
    repeat<QUAD>([&](int place) {
        u64 own[Rows];
        repeat<Rows>([&](int row) { own[row] = word_of_lane(rows[row], quad_number(), place); });
        repeat<WORD_BYTES>([&](int sum) {
            const u64 column = word_of_lane(columns[sum / 2], 2 * place_in_quad() + sum % 2, place);
            repeat<Rows>([&](int row) { sums[row][sum] = add_byte_products(sums[row][sum], own[row], column); });
        });
    });
#elif defined(__CUDA_ARCH__)
    repeat<Rows / 2>([&](int pair) {
        const int row = 2 * pair;
        repeat<4>([&](int column) {
            multiply_fragments(rows[row], rows[row + 1], columns[column], sums[row] + 2 * column,
                               sums[row + 1] + 2 * column);
        });
    });
#else
    constexpr int BYTES = QUAD * WORD_BYTES;
    SHARED unsigned char all_rows[8][Rows][BYTES];
    SHARED unsigned char all_columns[8][4][BYTES];
    const u32 quad = quad_number();
    const u32 place = place_in_quad();
    repeat<Rows>([&](int row) { __builtin_memcpy(&all_rows[quad][row][place * WORD_BYTES], &rows[row], WORD_BYTES); });
    repeat<4>(
        [&](int own) { __builtin_memcpy(&all_columns[quad][own][place * WORD_BYTES], &columns[own], WORD_BYTES); });
    warp_barrier();
    for (int row = 0; row < Rows; row++) {
        for (int sum = 0; sum < WORD_BYTES; sum++) {
            const unsigned char *column = all_columns[2 * place + sum % 2][sum / 2];
            u32 product = 0;
            for (int byte = 0; byte < BYTES; byte++) {
                product += u32(all_rows[quad][row][byte]) * column[byte];
            }
            sums[row][sum] += product;
        }
    }
    warp_barrier();
#endif
}
