// The inner product of the digits with a prepared key, modulo the auxiliary primes, and the last pass that makes such a
// key.
//
// A block takes one row, and a thread two words of it in both of the key's polynomials. A prepared entry is
//
//   group | auxiliary limb | row | polynomial | the two words of each thread
#include "switching/decomposition.cuh"
#include "transform/row_pass.cuh"

constexpr int PREPARED_TEAMS = 4;
constexpr int PREPARED_THREADS = PREPARED_TEAMS * ROW_THREADS;

using PreparedPass = RowPass<Halves, PREPARED_TEAMS>;

// The run of its row at which one of a thread's two words lies.
DEVICE u32 prepared_run(int word) {
    return PreparedPass::team() * 2 + word;
}

// The place of a thread's two words in an entry, for a grid of rows whose last dimension is the auxiliary limbs.
DEVICE u32 prepared_place(u32 group, u32 poly) {
    return (((group * gridDim.z + blockIdx.z) * gridDim.x + blockIdx.x) * 2 + poly) * PREPARED_THREADS + threadIdx.x;
}

struct FinishKey {
    // What spread_halves made of a lifted entry.
    Polys source;
    u64 *target;
    const HalfPrimes *auxiliary;
};

// The grid is rows by groups by auxiliary limbs. Two teams transform a polynomial each.
KERNEL(finish_key, FinishKey, PREPARED_THREADS, 2) {
    SHARED RowMemory<PREPARED_TEAMS> memory;
    const Halves field(params.auxiliary[blockIdx.z]);
    PreparedPass pass(field, memory);
    Halves::Value values[ROW_WORDS];
    pass.stage_forward_twiddles();
    await_operands();
    pass.load_outer(values, params.source.limb(PreparedPass::team() % 2 * gridDim.y + blockIdx.y, blockIdx.z));
    block_barrier();
    pass.forward(values, PreparedPass::team() < 2);
    pass.put_canonical(values);
    block_barrier();
    auto *entry = reinterpret_cast<ulonglong2 *>(params.target);
    repeat<2>([&](u32 poly) {
        entry[prepared_place(blockIdx.y, poly)] = {pass.run(poly, prepared_run(0)), pass.run(poly, prepared_run(1))};
    });
}

struct PreparedProduct {
    // What spread_halves left.
    Polys digits;
    // For each of a ciphertext's two sums, a polynomial for each group. They have been through the inverse row pass.
    Polys target;
    const HalfPrimes *auxiliary;
    u32 digit_count;
    u32 groups;
    const u64 *entries[MOST_LIMBS];
};

// As KeyProductRow in switch_rows.cu, but a digit meets the key of every group.
class PreparedProductRow {
public:
    DEVICE PreparedProductRow(const PreparedProduct &params, const Halves &field, PreparedPass &pass)
        : params_(params), field_(field), pass_(pass) {}

    DEVICE void sum_products() {
        const u32 count = params_.digit_count;
        Halves::Value values[ROW_WORDS] = {};
        pass_.stage_forward_twiddles();
        await_operands();
        load_digit(PreparedPass::team(), values);
        for_each_group([&](u32 group) { load_key(0, group); });
        prefetch_key(1);
        block_barrier();
        for (u32 first = 0; first < count; first += PREPARED_TEAMS) {
            const u32 own = first + PreparedPass::team();
            pass_.forward(values, own < count);
            repeat<ROW_WORDS>([&](int word) { values[word] = field_.reduce_lazy(values[word]); });
            pass_.put_inner(values);
            load_digit(own + PREPARED_TEAMS, values);
            block_barrier();
            repeat<PREPARED_TEAMS>([&](int team) {
                if (first + team < count) {
                    add_shared_digit(team, first + team + 1);
                }
            });
            repeat<4 * MOST_GROUPS>([&](int sum) { field_.reduce_sum(sums_[sum / 4][sum % 4]); });
        }
    }

    // The four teams take the sums of two groups at a time.
    DEVICE void store() const {
        block_barrier();
        pass_.stage_inverse_twiddles();
        repeat<(MOST_GROUPS + 1) / 2>([&](u32 turn) {
            if (2 * turn < params_.groups) {
                store_two_groups(2 * turn);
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

    DEVICE const ulonglong2 *key(u32 digit, u32 group, u32 poly) const {
        return reinterpret_cast<const ulonglong2 *>(params_.entries[digit]) + prepared_place(group, poly);
    }

    DEVICE void load_key(u32 digit, u32 group) {
        repeat<2>([&](u32 poly) { keys_[group][poly] = load_once(key(digit, group, poly)); });
    }

    // This runs one digit ahead of `load_key`. Any further ahead, it would push the digits out of L2.
    DEVICE void prefetch_key(u32 digit) const {
        if (digit < params_.digit_count) {
            for_each_group([&](u32 group) { repeat<2>([&](u32 poly) { prefetch(key(digit, group, poly)); }); });
        }
    }

    DEVICE void load_digit(u32 digit, Halves::Value *values) const {
        if (digit < params_.digit_count) {
            pass_.load_outer_once(values, params_.digits.limb(blockIdx.y * params_.digit_count + digit, blockIdx.z));
        }
    }

    // Multiplies by the key that was loaded last, and asks for that of the `next` digit as its registers become free.
    DEVICE void add_shared_digit(int team, u32 next) {
        Halves::Value values[2];
        prefetch_key(next + 1);
        repeat<2>([&](int word) { values[word] = Halves::from_bits(pass_.run(team, prepared_run(word))); });
        for_each_group([&](u32 group) {
            repeat<2>([&](int poly) {
                Halves::accumulate(sums_[group][2 * poly], values[0], Halves::from_bits(keys_[group][poly].x));
                Halves::accumulate(sums_[group][2 * poly + 1], values[1], Halves::from_bits(keys_[group][poly].y));
            });
            if (next < params_.digit_count) {
                load_key(next, group);
            }
        });
    }

    DEVICE void store_two_groups(u32 first) const {
        block_barrier();
        repeat<8>([&](int sum) {
            if (const u32 group = first + sum / 4; group < MOST_GROUPS) {
                pass_.run(sum / 2, prepared_run(sum % 2)) = Halves::to_bits(field_.total(sums_[group][sum % 4]));
            }
        });
        block_barrier();
        const u32 group = first + PreparedPass::team() / 2;
        const u32 poly = 2 * blockIdx.y + PreparedPass::team() % 2;
        Halves::Value values[ROW_WORDS];
        pass_.take_inner(values);
        pass_.inverse(values, group < params_.groups);
        if (group < params_.groups) {
            pass_.store_outer(values, params_.target.limb(poly * params_.groups + group, blockIdx.z));
        }
    }

    const PreparedProduct &params_;
    const Halves &field_;
    PreparedPass &pass_;
    ulonglong2 keys_[MOST_GROUPS][2] = {};
    Halves::Sum sums_[MOST_GROUPS][4] = {};
};

// The grid is rows by ciphertexts by auxiliary limbs.
KERNEL(prepared_product, PreparedProduct, PREPARED_THREADS, 2) {
    SHARED RowMemory<PREPARED_TEAMS> memory;
    const Halves field(params.auxiliary[blockIdx.z]);
    PreparedPass pass(field, memory);
    PreparedProductRow row(params, field, pass);
    row.sum_products();
    row.store();
}
