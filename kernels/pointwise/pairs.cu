// The commonest sums of sums.cu, for a batch that the parameter lists: copies, sums and differences of two ciphertexts,
// and their products. These take a third of the instructions that following a list of terms does.
//
// The layout is that of pointwise.cuh, with the batch's entries along the grid's third dimension.
#include "pointwise/pointwise.cuh"
#include "transform/rounds.cuh"

constexpr u32 MOST_PAIRS = 16;

struct Pair {
    Operands operands;
    u64 *target;
};

struct Pairs {
    // Each entry has its own target, with this one's layout.
    Output output;
    // The polynomials of each result.
    u32 polys;
    // A bit for each entry that is a difference.
    u32 subtracts;
    Pair entries[MOST_PAIRS];

    DEVICE Output output_of(const Pair &entry) const {
        return {{entry.target, output.target.stride, output.target.log_degree}, output.base, output.witness};
    }
};

// A missing polynomial is zero. The grid has each entry once for each of its polynomials.
KERNEL(add_pairs, Pairs, PAIR_THREADS, 4) {
    const u32 number = blockIdx.z / params.polys;
    const u32 poly = blockIdx.z % params.polys;
    const Pair entry = params.entries[number];
    const u64 q = params.output.modulus().value;
    await_operands();
    const WordPair first = poly < entry.operands.first_count ? load_pair(entry.operands.first, poly) : WordPair{};
    const WordPair second = poly < entry.operands.second_count ? load_pair(entry.operands.second, poly) : WordPair{};
    const bool subtracts = (params.subtracts >> number & 1) != 0;
    params.output_of(entry).store(poly, [&](int side) {
        return subtract_if_at_least(first[side] + (subtracts ? q - second[side] : second[side]), q);
    });
}

// Two polynomials by two, reading each once.
KERNEL(multiply_pairs, Pairs, PAIR_THREADS, 4) {
    const Pair entry = params.entries[blockIdx.z];
    with_arithmetic(params.output.base[blockIdx.y], [&](auto field) {
        await_operands();
        const WordPair a[2] = {load_pair(entry.operands.first, 0), load_pair(entry.operands.first, 1)};
        const WordPair b[2] = {load_pair(entry.operands.second, 0), load_pair(entry.operands.second, 1)};
        repeat<3>([&](int poly) {
            params.output_of(entry).store(poly, [&](int side) {
                typename decltype(field)::Sum sum = {};
                repeat<2>([&](int own) {
                    if (own <= poly && poly - own < 2) {
                        field.accumulate(sum, field.from_word(a[own][side]), field.from_word(b[poly - own][side]));
                    }
                });
                return field.canonical_total(sum);
            });
        });
    });
}
