// The row pass that ends a division by a prime in NTT form, by itself or with the products that follow rotations. The
// latter is the fusion of Kim, Choi and Ahn, "Cheddar: A Swift Fully Homomorphic Encryption Library for CUDA GPUs".
//
// A block takes one row of one limb, laid out as in row_pass.cuh, with a team for each of two polynomials.
#include "switching/division.cuh"
#include "switching/rotations.cuh"
#include "transform/row_pass.cuh"

// Gives this thread its runs of polynomial `poly`, as canonical words. The target holds what spread_remainders left.
// Every thread of the block calls it, after the twiddles have been staged.
template <class Arithmetic, class Pass>
DEVICE void divide_row(const Quotient &params, const Arithmetic &field, const Pass &pass, u32 poly, u64 *words) {
    const u32 limb = blockIdx.y;
    const bool is_active = poly < params.polys;
    const u64 q = field.prime().modulus.value;
    typename Arithmetic::Value values[ROW_WORDS] = {};
    u64 terms[ROW_WORDS] = {};
    repeat<ROW_WORDS>([&](int word) { words[word] = 0; });
    if (is_active) {
        pass.load_outer(values, params.target.limb(poly, limb));
    }
    if (is_active && params.dividend.words != nullptr) {
        const u64 *dividend = params.dividend.limb(poly, limb) + pass.run_index(0);
        repeat<ROW_WORDS>([&](int word) { words[word] = load(dividend + word * 8); });
    }
    if (params.addend.has(poly)) {
        repeat<ROW_WORDS>([&](int word) { terms[word] = params.addend.value(poly, limb, pass.run_index(word)); });
    }
    block_barrier();
    pass.forward(values, is_active);
    if (is_active) {
        repeat<ROW_WORDS>([&](int word) { pass.inner(pass.team(), word) = field.word_lazy(values[word]); });
        warp_barrier();
        repeat<ROW_WORDS>([&](int word) {
            words[word] = params.divisor.quotient_lazy(words[word], pass.run(pass.team(), word), limb, q) + terms[word];
        });
        if (params.rescale_limbs != nullptr) {
            const Shoup inverse = load_constant(&params.rescale_limbs[limb].inverse);
            repeat<ROW_WORDS>([&](int word) { words[word] = multiply_lazy(words[word], inverse, -q); });
        }
        repeat<ROW_WORDS>([&](int word) { words[word] = reduce_from_4q(words[word], q); });
        params.witness.report(poly, limb, pass.run_index(0), words[0]);
    }
}

// The grid is rows by limbs by pairs of polynomials. Turing's shared memory has room for only four blocks.
KERNEL(divide_rows, Quotient, 2 * ROW_THREADS, GENERATION == 75 ? 4 : 6) {
    with_row_pass<2>(params.primes[blockIdx.y], [&](auto field, auto pass) {
        const u32 poly = 2 * blockIdx.z + pass.team();
        u64 words[ROW_WORDS];
        pass.stage_forward_twiddles();
        await_operands();
        divide_row(params, field, pass, poly, words);
        if (poly < params.polys) {
            u64 *target = params.target.limb(poly, blockIdx.y) + pass.run_index(0);
            repeat<ROW_WORDS>([&](int word) { target[word * 8] = words[word]; });
        }
    });
}

// A plaintext in NTT form, each of whose words stands for 2^log_run adjacent ones.
struct PlainFactor {
    const u64 *words;
    u64 log_run;
};

struct RotatedProducts {
    // Two polynomials for each rotation.
    Quotient rotations;
    Polys target;
    PlainFactor factors[MOST_ROTATIONS];
};

// The sum of each rotation times its factor. No rotation is stored. The grid is rows by limbs.
KERNEL(sum_rotated_products, RotatedProducts, 2 * ROW_THREADS, 4) {
    with_row_pass<2>(params.rotations.primes[blockIdx.y], [&](auto field, auto pass) {
        typename decltype(field)::Sum sums[ROW_WORDS] = {};
        const u32 first = (blockIdx.y << params.target.log_degree) + pass.run_index(0);
        pass.stage_forward_twiddles();
        await_operands();
        NO_UNROLL
        for (u32 term = 0; 2 * term < params.rotations.polys; term++) {
            const PlainFactor factor = params.factors[term];
            u64 words[ROW_WORDS];
            divide_row(params.rotations, field, pass, 2 * term + pass.team(), words);
            repeat<ROW_WORDS>([&](int word) {
                const u64 other = load(factor.words + ((first + word * 8) >> factor.log_run));
                field.accumulate(sums[word], field.from_word(words[word]), field.from_word(other));
            });
            if (term % 4 == 3) {
                repeat<ROW_WORDS>([&](int word) { field.reduce_sum(sums[word]); });
            }
        }
        u64 *target = params.target.limb(pass.team(), 0) + first;
        repeat<ROW_WORDS>([&](int word) { target[word * 8] = field.canonical_total(sums[word]); });
    });
}
