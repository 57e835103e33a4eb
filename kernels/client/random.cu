// SEAL's random streams and its uniform sampler, as src/backend/client.rs defines them.
//
// A stream's buffer of 4096 bytes is as long as a row, so each buffer of a uniform polynomial has one prime.
#include "client/hashes.cuh"
#include "common/layout.cuh"

// A seed in memory: its eight words, then the number of the first buffer to make.
constexpr u32 SEED_WORDS = 9;

// A bit for each word of a row.
constexpr u32 ROW_MASKS = ROW / 32;

// The first `uniform_rows` buffers of each entry's stream go to its target, reduced. The next `raw_rows` go to `raw` as
// they are, entry after entry: they are the uniform sampler's spares, or the bytes of noise.
struct RandomRows {
    const Prime *primes;
    const u64 *seeds;
    u64 *raw;
    // A bit for each word of each target, which is set where the sampler rejects it.
    u32 *rejections;
    u32 uniform_rows;
    u32 raw_rows;
    // A limb has 2^log_rows rows.
    u32 log_rows;
    // A bit for each entry whose generator is the kernel's.
    u32 chosen;
    // A target lacks the limbs from this one up to the last but one. They are hashed all the same, since their
    // rejections decide which spares the last limb gets.
    u32 first_skipped;
    u32 padding;
    u64 *targets[MOST_ENTRIES];

    DEVICE u32 rows() const { return uniform_rows + raw_rows; }
    DEVICE u64 seed(u32 entry, u32 word) const { return load(seeds + entry * SEED_WORDS + word); }
    DEVICE u32 limbs() const { return uniform_rows >> log_rows; }
    DEVICE bool keeps(u32 limb) const { return limb < first_skipped || limb + 1 == limbs(); }
    DEVICE u64 *target(u32 entry, u32 limb) const {
        return targets[entry] + (u64(limb < first_skipped ? limb : first_skipped) << (log_rows + LOG_ROW));
    }
    DEVICE u64 *raw_row(u32 entry, u32 row) const { return raw + u64(entry * raw_rows + row) * ROW; }
    DEVICE u32 *masks(u32 entry, u32 row) const { return rejections + u64(entry * uniform_rows + row) * ROW_MASKS; }
};

// The sampler rejects words from this one up.
DEVICE u64 uniform_limit(const BarrettModulus &modulus) {
    return ~0ULL - reduce(~0ULL, modulus) - 1;
}

// Where one buffer of the block's entry goes.
class RowWriter {
public:
    DEVICE RowWriter(const RandomRows &params, u32 row) : is_uniform_(row < params.uniform_rows) {
        if (is_uniform_) {
            const u32 limb = row >> params.log_rows;
            is_kept_ = params.keeps(limb);
            words_ = params.target(blockIdx.y, limb) + u64(row - (limb << params.log_rows)) * ROW;
            rejections_ = reinterpret_cast<unsigned char *>(params.masks(blockIdx.y, row));
            // The prime may differ from thread to thread, and only `load_constant` then counts as reading a table.
            const BarrettModulus &modulus = params.primes[limb].modulus;
            modulus_.value = load_constant(&modulus.value);
            modulus_.ratio.high = load_constant(&modulus.ratio.high);
            limit_ = uniform_limit(modulus_);
        } else {
            words_ = params.raw_row(blockIdx.y, row - params.uniform_rows);
        }
    }

    // One word, or two adjacent ones.
    template <class Words>
    DEVICE void store(u32 index, Words words) const {
        if (is_kept_) {
            *reinterpret_cast<Words *>(words_ + index) = words;
        }
    }

    // What to store for the stream's word at `index`. One thread passes each aligned run of eight words, in order.
    DEVICE u64 sample(u32 index, u64 word) {
        if (!is_uniform_) {
            return word;
        }
        recent_ = recent_ >> 1 | u32(select_if_at_least(word, limit_, 0x80, 0));
        if (index % 8 == 7) {
            rejections_[index / 8] = static_cast<unsigned char>(recent_);
        }
        return reduce(word, modulus_);
    }

private:
    bool is_uniform_;
    bool is_kept_ = true;
    u64 *words_ = nullptr;
    unsigned char *rejections_ = nullptr;
    BarrettModulus modulus_ = {};
    u64 limit_ = 0;
    u32 recent_ = 0;
};

constexpr u32 BLAKE_THREADS = 128;
// The buffers of a block. Their roots take one warp two compressions, and their leaves take each warp four.
constexpr u32 BLAKE_ROWS = 8;

// The grid is groups of buffers by entries.
KERNEL(blake2xb_rows, RandomRows, BLAKE_THREADS, 4) {
    constexpr u64 OUTPUT_LENGTH = 4096ULL << 32;
    constexpr u32 LEAVES = ROW / 8;
    SHARED u64 roots[BLAKE_ROWS][8];
    await_operands();
    if ((params.chosen >> blockIdx.y & 1) == 0) {
        return;
    }
    const u32 first = blockIdx.x * BLAKE_ROWS;
    u64 state[8];
    u64 block[8];
    if (threadIdx.x < BLAKE_ROWS) {
        blake2b_start(state, 0x01014040, OUTPUT_LENGTH, 0);
        const u64 counter = params.seed(blockIdx.y, 8) + first + threadIdx.x;
        // The seed and then the counter, in a loop so that they share the compression's code.
        NO_UNROLL
        for (u32 is_counter = 0; is_counter < 2; is_counter++) {
            UNROLL
            for (int word = 0; word < 8; word++) {
                block[word] = is_counter == 0 ? params.seed(blockIdx.y, word) : word == 0 ? counter : 0;
            }
            blake2b_compress(state, block, 128 + 8 * is_counter, is_counter != 0);
        }
        UNROLL
        for (int word = 0; word < 8; word++) {
            roots[threadIdx.x][word] = state[word];
        }
    }
    block_barrier();
    const u32 leaf = threadIdx.x % LEAVES;
    NO_UNROLL
    for (u32 own = threadIdx.x / LEAVES; own < BLAKE_ROWS && first + own < params.rows();
         own += BLAKE_THREADS / LEAVES) {
        UNROLL
        for (int word = 0; word < 8; word++) {
            block[word] = roots[own][word];
        }
        blake2b_start(state, 64 | 64ULL << 32, OUTPUT_LENGTH | leaf, 64 << 8);
        blake2b_compress(state, block, 64, true);
        RowWriter writer(params, first + own);
        UNROLL
        for (int word = 0; word < 8; word += 2) {
            const u32 index = 8 * leaf + word;
            const ulonglong2 pair = {writer.sample(index, state[word]), writer.sample(index + 1, state[word + 1])};
            writer.store(index, pair);
        }
    }
}

// A sponge is sequential, so a thread takes a whole buffer, and small blocks spread those over the multiprocessors.
constexpr u32 SHAKE_ROWS = 32;

// The grid is groups of buffers by entries.
KERNEL(shake256_rows, RandomRows, SHAKE_ROWS, 8) {
    constexpr int RATE = 17;
    const u32 row = blockIdx.x * SHAKE_ROWS + threadIdx.x;
    await_operands();
    if ((params.chosen >> blockIdx.y & 1) == 0 || row >= params.rows()) {
        return;
    }
    u64 state[25] = {};
    UNROLL
    for (u32 word = 0; word < SEED_WORDS; word++) {
        state[word] = params.seed(blockIdx.y, word);
    }
    state[8] += row;
    state[9] = 0x1f;
    state[RATE - 1] = 1ULL << 63;
    RowWriter writer(params, row);
    NO_UNROLL
    for (u32 first = 0; first < ROW; first += RATE) {
        keccak_permute(state);
        UNROLL
        for (int word = 0; word < RATE; word++) {
            if (first + word < ROW) {
                writer.store(first + word, writer.sample(first + word, state[word]));
            }
        }
    }
}

constexpr u32 TALLY_SIDE = 16;
constexpr u32 TALLY_THREADS = TALLY_SIDE * TALLY_SIDE;

// The sum of a count over the threads before this one, and over the whole block.
struct Tally {
    u32 before;
    u32 total;
};

DEVICE Tally tally(u32 count) {
    SHARED u32 counts[TALLY_THREADS];
    SHARED u32 group_totals[TALLY_SIDE];
    const u32 group = threadIdx.x / TALLY_SIDE;
    const u32 place = threadIdx.x % TALLY_SIDE;
    counts[threadIdx.x] = count;
    block_barrier();
    Tally sums = {};
    UNROLL
    for (u32 other = 0; other < TALLY_SIDE; other++) {
        sums.before += other < place ? counts[group * TALLY_SIDE + other] : 0;
    }
    if (place == TALLY_SIDE - 1) {
        group_totals[group] = sums.before + count;
    }
    block_barrier();
    UNROLL
    for (u32 other = 0; other < TALLY_SIDE; other++) {
        sums.before += other < group ? group_totals[other] : 0;
        sums.total += group_totals[other];
    }
    return sums;
}

// Gives the k-th rejected place of each limb the k-th spare that the limb accepts. A limb's spares start where the
// last one's ended, so a block takes all limbs of an entry in turn. All that it reads comes from public seeds.
KERNEL(replace_rejected, RandomRows, TALLY_THREADS, 1) {
    SHARED u64 accepted[TALLY_THREADS];
    // For each of those, the position of the spare after it.
    SHARED u32 ends[TALLY_THREADS];
    const u32 limb_masks = ROW_MASKS << params.log_rows;
    const u32 share = (limb_masks + TALLY_THREADS - 1) / TALLY_THREADS;
    const u32 spare_count = params.raw_rows * ROW;
    const u64 *spares = params.raw_row(blockIdx.x, 0);
    await_operands();
    u32 cursor = 0;
    NO_UNROLL
    for (u32 limb = 0; limb < params.limbs(); limb++) {
        const u32 *masks = params.masks(blockIdx.x, limb << params.log_rows);
        u64 *target = params.target(blockIdx.x, limb);
        const BarrettModulus modulus = params.primes[limb].modulus;
        u32 next_mask = threadIdx.x * share;
        u32 count = 0;
        for (u32 mask = next_mask; mask < next_mask + share && mask < limb_masks; mask++) {
            count += count_ones(load_public(masks + mask));
        }
        const Tally places = tally(count);
        u32 rank = places.before;
        u32 bits = 0;
        // Each turn looks at one spare for each thread.
        for (u32 filled = 0; filled < places.total && cursor < spare_count;) {
            const u32 position = cursor + threadIdx.x;
            const u64 spare = position < spare_count ? load_public(spares + position) : ~0ULL;
            const bool is_accepted = spare < uniform_limit(modulus);
            const Tally found = tally(is_accepted ? 1 : 0);
            if (is_accepted) {
                accepted[found.before] = reduce(spare, modulus);
                ends[found.before] = position + 1;
            }
            block_barrier();
            for (; rank < places.before + count && rank < filled + found.total; rank++) {
                while (bits == 0) {
                    bits = load_public(masks + next_mask++);
                }
                if (params.keeps(limb)) {
                    target[32 * (next_mask - 1) + log2_of(bits & -bits)] = accepted[rank - filled];
                }
                bits &= bits - 1;
            }
            const u32 wanted = places.total - filled;
            cursor = wanted <= found.total ? ends[wanted - 1] : cursor + TALLY_THREADS;
            filled += found.total;
        }
    }
}
