// The inner product of the digits with a prepared key, modulo the auxiliary primes, and the packing of such a key.
//
// A block takes one row, and a thread two words of it in both of the key's polynomials. A prepared entry is
//
//   group | auxiliary prime | row | two words of each thread, and then its third
#include "switching/decomposition.cuh"
#include "transform/row_pass.cuh"

constexpr int PACKED_TEAMS = 4;
constexpr int PACKED_THREADS = PACKED_TEAMS * ROW_THREADS;
constexpr u32 PACKED_ROW = 3 * PACKED_THREADS;

using PackedPass = RowPass<Floats, PACKED_TEAMS>;

// A thread's four words of 48 bits, as three. The fourth is cut into the top 16 bits of the others.
struct PackedWords {
    static constexpr u64 MASK = (1ULL << PACKED_BITS) - 1;

    u64 words[3];

    // Word `number` belongs to polynomial number / 2, and lies at this run of the thread's row.
    DEVICE static u32 run(int number) { return PackedPass::team() * 2 + number % 2; }

    // Where the block's row starts in an entry, for a grid whose last dimension is the auxiliary primes.
    DEVICE static u64 offset(u32 group) {
        return u64((group * gridDim.z + blockIdx.z) * gridDim.x + blockIdx.x) * PACKED_ROW;
    }

    DEVICE static PackedWords of_entry(const u64 *entry, u32 group) {
        const u64 *row = entry + offset(group);
        const ulonglong2 pair = load_once(reinterpret_cast<const ulonglong2 *>(row) + threadIdx.x);
        return {{pair.x, pair.y, load_once(row + 2 * PACKED_THREADS + threadIdx.x)}};
    }

    DEVICE void store(u64 *entry, u32 group) const {
        u64 *row = entry + offset(group);
        reinterpret_cast<ulonglong2 *>(row)[threadIdx.x] = {words[0], words[1]};
        row[2 * PACKED_THREADS + threadIdx.x] = words[2];
    }

    DEVICE u64 operator[](int number) const {
        return number < 3 ? words[number] & MASK
                          : words[0] >> PACKED_BITS | words[1] >> PACKED_BITS << 16 | words[2] >> PACKED_BITS << 32;
    }
};

struct PackKey {
    // What lift_key made, in NTT form.
    Polys source;
    u64 *target;
};

// The grid is rows by groups by auxiliary primes.
KERNEL(pack_key, PackKey, PACKED_THREADS, 4) {
    const auto word = [&](int number) {
        const u64 *limb = params.source.limb(number / 2 * gridDim.y + blockIdx.y, blockIdx.z);
        return load(limb + PackedPass::run_index(PackedWords::run(number)));
    };
    await_operands();
    const u64 fourth = word(3);
    PackedWords packed;
    repeat<3>([&](int number) { packed.words[number] = word(number) | fourth >> (16 * number) << PACKED_BITS; });
    packed.store(params.target, blockIdx.y);
}

struct PreparedProduct {
    // What spread_digits left, modulo the auxiliary primes.
    Polys digits;
    // For each of a ciphertext's two sums, a polynomial for each group. They have been through the inverse row pass.
    Polys target;
    const Prime *auxiliary;
    u32 digit_count;
    u32 groups;
    const u64 *entries[MOST_LIMBS];
};

// As KeyProductRow in switch_rows.cu, but a digit meets the key of every group.
class PreparedProductRow {
public:
    DEVICE PreparedProductRow(const PreparedProduct &params, const Floats &field, PackedPass &pass)
        : params_(params), field_(field), pass_(pass) {}

    DEVICE void sum_products() {
        const u32 count = params_.digit_count;
        double values[ROW_WORDS] = {};
        pass_.stage_forward_twiddles();
        await_operands();
        load_digit(PackedPass::team(), values);
        load_key(0);
        block_barrier();
        for (u32 first = 0; first < count; first += PACKED_TEAMS) {
            const u32 own = first + PackedPass::team();
            pass_.forward(values, own < count);
            pass_.reduce_for_product(values);
            pass_.put_inner(values);
            load_digit(own + PACKED_TEAMS, values);
            block_barrier();
            repeat<PACKED_TEAMS>([&](int team) {
                if (first + team < count) {
                    add_shared_digit(team, first + team + 1 < count ? first + team + 1 : first + team);
                }
            });
            // A product is at most q, which is below 2^48, so a sum has room for more than sixteen.
            if ((first + PACKED_TEAMS) % 16 == 0) {
                repeat<4 * MOST_GROUPS>([&](int sum) { field_.reduce_sum(sums_[sum / 4][sum % 4]); });
            }
        }
    }

    // The four teams take the sums of two groups at a time.
    DEVICE void store() const {
        block_barrier();
        pass_.stage_inverse_twiddles();
        repeat<(MOST_GROUPS + 1) / 2>([&](u32 turn) {
            block_barrier();
            repeat<8>([&](int sum) {
                if (const u32 group = 2 * turn + sum / 4; group < MOST_GROUPS) {
                    pass_.run(sum / 2, PackedWords::run(sum)) = Floats::to_bits(field_.total(sums_[group][sum % 4]));
                }
            });
            block_barrier();
            const u32 group = 2 * turn + PackedPass::team() / 2;
            const u32 poly = 2 * blockIdx.y + PackedPass::team() % 2;
            double values[ROW_WORDS];
            pass_.take_inner(values);
            pass_.inverse(values, group < params_.groups);
            if (group < params_.groups) {
                pass_.store_outer(values, params_.target.limb(poly * params_.groups + group, blockIdx.z));
            }
        });
    }

private:
    template <class Work>
    DEVICE void for_each_group(Work work) const {
        repeat<MOST_GROUPS>([&](u32 group) {
            if (group < params_.groups) {
                work(group);
            }
        });
    }

    DEVICE void load_key(u32 digit) {
        for_each_group([&](u32 group) { keys_[group] = PackedWords::of_entry(params_.entries[digit], group); });
    }

    DEVICE void load_digit(u32 digit, double *values) const {
        if (digit < params_.digit_count) {
            pass_.load_outer_once(values, params_.digits.limb(blockIdx.y * params_.digit_count + digit, blockIdx.z));
        }
    }

    // Multiplies by the key that was loaded last, while that of the `next` digit is on its way.
    DEVICE void add_shared_digit(int team, u32 next) {
        PackedWords keys[MOST_GROUPS];
        repeat<MOST_GROUPS>([&](int group) { keys[group] = keys_[group]; });
        load_key(next);
        double values[2];
        repeat<2>([&](int word) { values[word] = Floats::from_bits(pass_.run(team, PackedWords::run(word))); });
        for_each_group([&](u32 group) {
            repeat<4>([&](int sum) {
                field_.accumulate(sums_[group][sum], values[sum % 2], Floats::from_word(keys[group][sum]));
            });
        });
    }

    const PreparedProduct &params_;
    const Floats &field_;
    PackedPass &pass_;
    PackedWords keys_[MOST_GROUPS] = {};
    double sums_[MOST_GROUPS][4] = {};
};

// The grid is rows by ciphertexts by auxiliary primes.
KERNEL(prepared_product, PreparedProduct, PACKED_THREADS, 2) {
    SHARED RowMemory<PACKED_TEAMS> memory;
    const Floats field(params.auxiliary[blockIdx.z]);
    PackedPass pass(field, memory);
    PreparedProductRow row(params, field, pass);
    row.sum_products();
    row.store();
}
