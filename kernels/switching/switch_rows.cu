// The row pass of key switching, with the inner product of the digits and the key. switch_columns.cu has the column
// passes, and names the papers.
//
// A block takes one row of one limb, laid out as in row_pass.cuh. The key stays in SEAL's layout: for each digit, two
// polynomials, which may lack limbs that the level does not use.
#include "switching/division.cuh"
#include "switching/rotations.cuh"
#include "transform/row_pass.cuh"

struct KeyProduct {
    // What spread_digits left for the limbs from first_limb on.
    Polys digits;
    // The switched polynomial of each ciphertext in NTT form, or null when they are in coefficient form.
    Polys switched;
    // For each ciphertext, two polynomials over the whole base.
    Polys target;
    Base base;
    // Its substitution applies to the switched polynomial too.
    Addend addend;
    // If a rescale is merged in, P modulo the level's last prime, and otherwise zero. That limb of the target then gets
    // P times the addend, and goes through the inverse row pass as the special limb does.
    u64 special_modulo_last;
    u32 first_limb;
    // Only so many rows of each limb are computed.
    u32 rows;
    u32 padding;
    u32 key_limbs;
    const u64 *keys[MOST_LIMBS];
};

// For ciphertexts that each have a key of their own, and have been substituted already.
struct KeysProduct {
    KeyProduct product;
    Keys keys;
};

DEVICE u32 key_limbs(const KeyProduct &params) {
    return params.key_limbs;
}

DEVICE u32 key_limbs(const KeysProduct &params) {
    return params.keys.limbs[blockIdx.y];
}

DEVICE const u64 *key_entry(const KeyProduct &params, u32 digit) {
    return params.keys[digit];
}

DEVICE const u64 *key_entry(const KeysProduct &params, u32 digit) {
    return params.keys.entries[blockIdx.y * params.product.base.own_count + digit];
}

// One row of one limb of the inner product of the digits with the key.
//
// Each team ends the transform of one digit, and then all threads share out the products of those digits, so that the
// sums take few registers and the key is read once, in runs.
template <class Arithmetic, int Teams, class KeySource>
class KeyProductRow {
public:
    using Pass = RowPass<Arithmetic, Teams>;

    DEVICE KeyProductRow(const KeyProduct &params, const KeySource &keys, const Arithmetic &field, Pass &pass, u32 limb)
        : params_(params), keys_(keys), field_(field), pass_(pass), limb_(limb),
          has_own_digit_(params.switched.words != nullptr && limb < params.base.own_count),
          key_offset_(u64(limb < params.base.own_count ? limb : key_limbs(keys) - 1) << params.target.log_degree),
          key_stride_(u64(key_limbs(keys)) << params.target.log_degree) {}

    DEVICE void sum_products() {
        const u32 count = params_.base.own_count - (has_own_digit_ ? 1 : 0);
        typename Arithmetic::Value values[ROW_WORDS] = {};
        pass_.stage_forward_twiddles();
        await_operands();
        load_digit(Pass::team(), count, values);
        if (has_own_digit_) {
            add_own_digit();
        }
        block_barrier();
        for (u32 first = 0; first < count; first += Teams) {
            const u32 own = first + Pass::team();
            // Each load is issued as soon as there are registers for it.
            u64 key_words[Teams][2][WORDS];
            pass_.start_forward(values, own < count);
            repeat<Teams>(
                [&](int team) { load_key(digit(first + team < count ? first + team : first), key_words[team]); });
            pass_.finish_forward(values, own < count);
            pass_.reduce_for_product(values);
            pass_.put_inner(values);
            load_digit(own + Teams, count, values);
            block_barrier();
            add_shared_digits(first, count, key_words);
        }
    }

    // A limb that stays in NTT form is stored as canonical words; any other goes through the inverse row pass.
    DEVICE void store() {
        if (params_.special_modulo_last != 0 && limb_ + 1 == params_.base.own_count) {
            add_addend();
        } else if (has_own_digit_) {
            for_each_sum([&](int part, int word) {
                params_.target.limb(2 * blockIdx.y + part, limb_)[index(word)] =
                    field_.canonical_total(sums_[part][word]);
            });
            return;
        }
        block_barrier();
        pass_.stage_inverse_twiddles();
        for_each_sum(
            [&](int part, int word) { pass_.run(part, run(word)) = field_.to_bits(field_.total(sums_[part][word])); });
        block_barrier();
        typename Arithmetic::Value values[ROW_WORDS];
        pass_.take_inner(values);
        pass_.inverse(values, Pass::team() < 2);
        if (Pass::team() < 2) {
            pass_.store_outer(values, params_.target.limb(2 * blockIdx.y + Pass::team(), limb_));
        }
    }

private:
    static constexpr int WORDS = ROW_WORDS / Teams;

    DEVICE static u32 run(int word) { return Pass::team() * WORDS + word; }
    DEVICE static u32 index(int word) { return Pass::run_index(run(word)); }

    template <class Work>
    DEVICE static void for_each_sum(Work work) {
        repeat<2 * WORDS>([&](int sum) { work(sum / WORDS, sum % WORDS); });
    }

    // The `number`-th digit that needs a transform. The limb's own digit is skipped where it is at hand in NTT form.
    DEVICE u32 digit(u32 number) const { return has_own_digit_ && number >= limb_ ? number + 1 : number; }
    DEVICE const u64 *spread(u32 number) const {
        return params_.digits.limb(blockIdx.y * params_.base.own_count + digit(number), limb_ - params_.first_limb);
    }
    DEVICE const u64 *key(u32 of_digit, u32 part) const {
        return key_entry(keys_, of_digit) + key_offset_ + part * key_stride_;
    }

    DEVICE void load_key(u32 of_digit, u64 (&words)[2][WORDS]) const {
        for_each_sum(
            [&](int part, int word) { words[part][word] = load_once(key(of_digit, part) + index(0) + word * 8); });
    }

    DEVICE void add_own_digit() {
        u64 key_words[2][WORDS];
        load_key(limb_, key_words);
        const u64 *source = params_.switched.limb(blockIdx.y, limb_);
        repeat<WORDS>([&](int word) {
            const auto value =
                field_.from_word(params_.addend.galois.load_value(source, index(word), params_.target.log_degree));
            repeat<2>([&](int part) {
                field_.accumulate(sums_[part][word], value, field_.from_word(key_words[part][word]));
            });
        });
    }

    DEVICE void add_addend() {
        for_each_sum([&](int part, int word) {
            if (params_.addend.has(part)) {
                const u64 term = params_.addend.value(2 * blockIdx.y + part, limb_, index(word));
                field_.accumulate(sums_[part][word], field_.from_word(term),
                                  field_.from_word(params_.special_modulo_last));
            }
        });
    }

    DEVICE void load_digit(u32 number, u32 count, typename Arithmetic::Value *values) const {
        if (number < count) {
            pass_.load_outer_once(values, spread(number));
        }
    }

    DEVICE void add_shared_digits(u32 first, u32 count, const u64 (&key_words)[Teams][2][WORDS]) {
        repeat<Teams>([&](int team) {
            if (first + team < count) {
                for_each_sum([&](int part, int word) {
                    field_.accumulate(sums_[part][word], field_.from_bits(pass_.run(team, run(word))),
                                      field_.from_word(key_words[team][part][word]));
                });
            }
        });
        if ((first + Teams) % 4 == 0) {
            for_each_sum([&](int part, int word) { field_.reduce_sum(sums_[part][word]); });
        }
    }

    const KeyProduct &params_;
    const KeySource &keys_;
    const Arithmetic &field_;
    Pass &pass_;
    u32 limb_;
    bool has_own_digit_;
    u64 key_offset_;
    u64 key_stride_;
    typename Arithmetic::Sum sums_[2][WORDS] = {};
};

// The grid is rows by ciphertexts by limbs, so a batch finds in L2 the limb of the key that its first ciphertext has
// read. The last limb goes first: its digits are the likeliest to be in L2, and the special limb has the most work.
template <int Teams, class KeySource>
DEVICE void key_product(const KeyProduct &params, const KeySource &keys) {
    if (blockIdx.x >= params.rows) {
        return;
    }
    const u32 limb = params.first_limb + gridDim.z - 1 - blockIdx.z;
    with_row_pass<Teams>(params.base[limb], [&](auto field, auto pass) {
        KeyProductRow<decltype(field), Teams, KeySource> row(params, keys, field, pass, limb);
        row.sum_products();
        row.store();
    });
}

KERNEL(key_product_x2, KeyProduct, 2 * ROW_THREADS, 4) {
    key_product<2>(params, params);
}

// Before Hopper, a third block would cost spills.
KERNEL(key_product_x4, KeyProduct, 4 * ROW_THREADS, GENERATION < 90 ? 2 : 3) {
    key_product<4>(params, params);
}

KERNEL(keys_product, KeysProduct, 2 * ROW_THREADS, 4) {
    key_product<2>(params.product, params);
}
