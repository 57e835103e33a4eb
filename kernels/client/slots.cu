// CKKS encoding and decoding: the complex FFT between slots and coefficients, and the way from residues back to
// doubles. The embedding is that of Cheon, Kim, Kim and Song, "Homomorphic Encryption for Arithmetic of Approximate
// Numbers". Each floating-point operation is one that SEAL performs, on the same operands, so these kernels must be
// compiled without FMA contraction.
//
// The FFT works in place on N complex "points" in device memory. Each kernel says what a thread takes. The second
// dimension of a grid is the messages of a batch, whose points come one after another.
#include "conversion/composition.cuh"
#include "transform/rounds.cuh"

constexpr int SLOT_THREADS = 128;

DEVICE u32 thread_number() {
    return blockIdx.x * SLOT_THREADS + threadIdx.x;
}

DEVICE double2 complex_product(double2 a, double2 b) {
    return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}

struct Slots {
    double2 *points;
    const u32 *positions;
    u32 count;
    u32 is_complex;
    // Last, since the constant-time check takes an indexed field to reach all later ones.
    double *values[MOST_ENTRIES];
};

// Writes each slot and its conjugate to their points. A thread takes one of the N / 2 slots.
KERNEL(place_slots, Slots, SLOT_THREADS, 4) {
    const u32 slot = thread_number();
    const u32 position = load_constant(params.positions + slot);
    const u32 degree = 2 * gridDim.x * SLOT_THREADS;
    const double *values = params.values[blockIdx.y];
    double2 *points = params.points + blockIdx.y * degree;
    await_operands();
    double2 value = {0.0, 0.0};
    if (slot < params.count && params.is_complex != 0) {
        value = load(reinterpret_cast<const double2 *>(values) + slot);
    } else if (slot < params.count) {
        value.x = load(values + slot);
    }
    points[position] = value;
    points[degree - 1 - position] = {value.x, -value.y};
}

// Reads each slot from its point. A thread takes one slot.
KERNEL(gather_slots, Slots, SLOT_THREADS, 4) {
    const u32 position = load_constant(params.positions + thread_number());
    await_operands();
    reinterpret_cast<double2 *>(params.values[0])[thread_number()] = load(params.points + position);
}

// Up to three stages of the FFT, in place. A thread takes eight points that are 2^log_gap apart.
struct FftRound {
    double2 *points;
    const double2 *roots;
    // The inverse's last stage multiplies by this.
    double scale;
    u32 log_degree;
    u32 log_gap;
    // The round's stages below this one belong to another round.
    u32 first_stage;
    u32 is_inverse;
};

KERNEL(fft_round, FftRound, SLOT_THREADS, 4) {
    const u32 group = thread_number() >> params.log_gap;
    const u32 log_groups = params.log_degree - params.log_gap - 3;
    double2 *own = params.points + (blockIdx.y << params.log_degree) + (group << (params.log_gap + 3)) +
                   (thread_number() & ((1U << params.log_gap) - 1));
    double2 points[8];
    await_operands();
    repeat<8>([&](int i) { points[i] = load(own + (i << params.log_gap)); });

    const auto forward = [&](int stage) {
        const double2 *roots = params.roots + (((1U << log_groups) + group) << stage);
        for_each_pair<3>(stage, [&](int block, int x, int y) {
            const double2 product = complex_product(points[y], load_constant(roots + block));
            points[y] = {points[x].x - product.x, points[x].y - product.y};
            points[x] = {points[x].x + product.x, points[x].y + product.y};
        });
    };
    const auto inverse = [&](int stage) {
        const u32 blocks = 1U << (log_groups + stage);
        const double2 *roots = params.roots + ((1U << params.log_degree) - 2 * blocks + 1 + (group << stage));
        const double scale = blocks == 1 ? params.scale : 1.0;
        for_each_pair<3>(stage, [&](int block, int x, int y) {
            const double2 root = load_constant(roots + block);
            const double2 difference = {points[x].x - points[y].x, points[x].y - points[y].y};
            points[x] = {(points[x].x + points[y].x) * scale, (points[x].y + points[y].y) * scale};
            points[y] = complex_product(difference, {root.x * scale, root.y * scale});
        });
    };
    repeat<3>([&](int step) {
        if (params.is_inverse == 0 && u32(step) >= params.first_stage) {
            forward(step);
        } else if (params.is_inverse != 0 && u32(2 - step) >= params.first_stage) {
            inverse(2 - step);
        }
    });
    repeat<8>([&](int i) { own[i << params.log_gap] = points[i]; });
}

// The Chinese remainder theorem, as Composition in src/math/slots.rs describes it.
struct Compose {
    Polys source;
    double2 *points;
    const Prime *primes;
    const Shoup *factors;
    // The product of the primes, then each cofactor.
    const u64 *integers;
    double inverse_scale;
};

// A thread for each coefficient: its residues become one integer, and that a signed, scaled double.
KERNEL(compose, Compose, SLOT_THREADS, 4) {
    const u32 limbs = params.source.stride;
    const u64 *product = params.integers;
    u64 integer[MOST_LIMBS];
    await_operands();
    const auto residue = [&](u32 limb) { return load(params.source.limb(0, limb) + thread_number()); };
    const u64 is_positive = compose_integer(params, residue, integer);
    // SEAL subtracts the product word by word, without borrows, and skips zero words, whose weight may be infinite.
    double sum = 0.0;
    double weight = params.inverse_scale;
    for (u32 word = 0; word < limbs; word++, weight *= 0x1p64) {
        const u64 own = integer[word];
        const u64 other = load_constant(product + word) & ~is_positive;
        const u64 distance = select_if_at_least(own, other, own - other, other - own);
        const u64 term = bits_of(double(distance) * weight) ^ select_if_at_least(own, other, 0, bits_of(-0.0));
        sum += double_of(select_if_at_least(distance, 1, term, 0));
    }
    params.points[thread_number()] = {sum, double_of(wipe_integer(integer, limbs))};
}
