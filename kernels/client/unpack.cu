// The first polynomials of keys' entries, from the layout of src/backend/packed.rs. The grid is that of pointwise.cuh.
#include "pointwise/pointwise.cuh"

constexpr u32 PACKING_LANES = 8;

struct EntryPlaces {
    const u64 *packed;
    u64 *target;
};

struct Unpack {
    // A level's primes and the special one.
    Base base;
    u64 log_degree;
    EntryPlaces entries[MOST_ENTRIES];
};

KERNEL(unpack, Unpack, PAIR_THREADS, 4) {
    const auto width = [&](u32 limb) { return bit_length(load_constant(&params.base[limb].modulus.value)); };
    const u32 bits = width(blockIdx.y);
    u32 earlier_bits = 0;
    if (blockIdx.y < params.base.own_count) {
        earlier_bits = width(params.base.own_count);
        for (u32 limb = 0; limb < blockIdx.y; limb++) {
            earlier_bits += width(limb);
        }
    }
    const EntryPlaces entry = params.entries[blockIdx.z];
    const u64 *lanes = entry.packed + (earlier_bits << (params.log_degree - 6)) + Output::index() % PACKING_LANES;
    const auto words_with = [&](u32 bit) {
        return load(reinterpret_cast<const ulonglong2 *>(lanes + bit / 64 * PACKING_LANES));
    };
    const u32 start = Output::index() / PACKING_LANES * bits;
    const auto join = [&](u64 low, u64 high) {
        return (low >> start % 64 | high << 1 << (63 - start % 64)) & ((1ULL << bits) - 1);
    };
    await_operands();
    const ulonglong2 low = words_with(start);
    const ulonglong2 high = words_with(start + bits - 1);
    u64 *target = entry.target + (u64(blockIdx.y) << params.log_degree) + Output::index();
    *reinterpret_cast<ulonglong2 *>(target) = {join(low.x, high.x), join(low.y, high.y)};
}
