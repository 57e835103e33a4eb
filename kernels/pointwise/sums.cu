// Sums of products, word by word: what any chain of additions, negations and NTT-form products comes to. One launch
// computes any number of polynomials, each from a list of terms, and reads every operand once.
//
// The products are added up as 128-bit integers and reduced afterwards, which is the usual lazy inner product. The
// grid is polynomials by rows by limbs, so that the blocks which read the same operand words run together and share
// them in L2. A thread makes two adjacent words.
//
// The host describes the work in a list of words:
//
//   for each polynomial   its address; the place of its first term in the list, plus 2^32 times the number of terms
//   for each term         the addresses of two polynomials; the place of its weights, plus NEGATIVE_TERM, plus
//                         RUN_UNIT times r if each word of the second polynomial stands for 2^r adjacent ones
//   for each weight       a canonical word for each limb
//
// An address or a place of zero stands for a factor of 1.
#include "pointwise/pointwise.cuh"

constexpr u32 SUM_WORDS = 2;
constexpr u32 TERM_WORDS = 3;
constexpr u32 NEGATIVE_TERM = 1U << 31;
constexpr u32 RUN_UNIT = 1U << 27;

// A list of up to this length travels in the kernel's parameter, which saves its upload.
constexpr u32 SHORT_LIST = 120;

// So many terms are loaded before any is multiplied, to cover the memory's latency.
constexpr int TERMS_ABREAST = 4;

// 128 bits hold a canonical word and so many products of words up to 2^61.
constexpr u32 TERMS_PER_REDUCTION = 60;

// The operands of one term at this thread's place.
class SumTerm {
public:
    // A term past the end of the sum is zero.
    template <class List>
    DEVICE void read(List list, u32 place, bool exists, u64 offset) {
        if (exists) {
            const u64 second = list(place + 1);
            flags_ = u32(list(place + 2));
            has_both_ = second != 0;
            first_ = load_or_ones(list(place), offset);
            second_ = log_run() == 0 ? load_or_ones(second, offset) : load_run(second, offset);
            weight_ = weights() != 0 ? list(weights() + blockIdx.z) : 1;
        }
    }

    // Adds at most q * q to each sum.
    DEVICE void add_to(Wide *sums, const BarrettModulus &modulus) const {
        UNROLL
        for (int side = 0; side < 2; side++) {
            u64 factor = has_both_ ? second_[side] : weight_;
            if (has_both_ && weights() != 0) {
                factor = multiply_add(factor, weight_, 0, modulus);
            }
            multiply_accumulate(sums[side], flags_ >= NEGATIVE_TERM ? modulus.value - first_[side] : first_[side],
                                factor);
        }
    }

private:
    DEVICE u32 weights() const { return flags_ % RUN_UNIT; }
    DEVICE u32 log_run() const { return flags_ % NEGATIVE_TERM / RUN_UNIT; }

    DEVICE WordPair load_run(u64 address, u64 offset) const {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the list holds addresses beside other words.
        const u64 word = load(reinterpret_cast<const u64 *>(address) + (offset / sizeof(u64) >> log_run()));
        return {{word, word}};
    }

    DEVICE static WordPair load_or_ones(u64 address, u64 offset) {
        ulonglong2 pair = {1, 1};
        if (address != 0) {
            // NOLINTNEXTLINE(performance-no-int-to-ptr): as above.
            pair = load(reinterpret_cast<const ulonglong2 *>(address + offset));
        }
        return {{pair.x, pair.y}};
    }

    WordPair first_ = {};
    WordPair second_ = {};
    u64 weight_ = 0;
    u32 flags_ = 0;
    bool has_both_ = false;
};

struct SumBase {
    const Prime *primes;
    Witness witness;
    u64 log_degree;
};

// `list(place)` gives a word of the list.
template <class List>
DEVICE void sum_terms(const SumBase &base, List list) {
    const BarrettModulus modulus = base.primes[blockIdx.z].modulus;
    const u32 index = blockIdx.y * ROW + threadIdx.x * 2;
    const u64 offset = sizeof(u64) * ((u64(blockIdx.z) << base.log_degree) + index);
    await_operands();
    const u64 extent = list(SUM_WORDS * blockIdx.x + 1);
    const u32 count = u32(extent >> 32);
    Wide sums[2] = {};
    NO_UNROLL
    for (u32 done = 0; done < count; done += TERMS_ABREAST) {
        SumTerm terms[TERMS_ABREAST];
        UNROLL
        for (u32 term = 0; term < TERMS_ABREAST; term++) {
            terms[term].read(list, u32(extent) + TERM_WORDS * (done + term), done + term < count, offset);
        }
        UNROLL
        for (u32 term = 0; term < TERMS_ABREAST; term++) {
            if (done + term < count) {
                terms[term].add_to(sums, modulus);
            }
        }
        if ((done + TERMS_ABREAST) % TERMS_PER_REDUCTION == 0) {
            sums[0] = {reduce(sums[0], modulus), 0};
            sums[1] = {reduce(sums[1], modulus), 0};
        }
    }
    const ulonglong2 pair = {reduce(sums[0], modulus), reduce(sums[1], modulus)};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): as above.
    *reinterpret_cast<ulonglong2 *>(list(SUM_WORDS * blockIdx.x) + offset) = pair;
    base.witness.report(blockIdx.x, blockIdx.z, index, pair.x);
}

struct ShortSums {
    SumBase base;
    u64 list[SHORT_LIST];
};

KERNEL(short_sums, ShortSums, PAIR_THREADS, 3) {
    sum_terms(params.base, [&](u32 place) { return params.list[place]; });
}

struct LongSums {
    SumBase base;
    const u64 *list;
};

KERNEL(long_sums, LongSums, PAIR_THREADS, 3) {
    sum_terms(params.base, [&](u32 place) { return load_constant(params.list + place); });
}
