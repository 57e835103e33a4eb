// What the host asks of an array without fetching it. SEAL's transparency check needs its leading words, and if those
// are zero, a scan of all. A plaintext is asked which of its words are zero.
#include "pointwise/pointwise.cuh"

struct ReportWords {
    Witness witness;
    u64 count;
    const u64 *words[MOST_REPORTED];
};

// A thread reports one word. The grid is one block.
KERNEL(report_words, ReportWords, MOST_REPORTED, 1) {
    await_operands();
    if (threadIdx.x < params.count) {
        params.witness.report(threadIdx.x, 0, 0, load(params.words[threadIdx.x]));
    }
}

struct ReportList {
    Witness witness;
    u64 count;
    // The address of each word.
    const u64 *list;
};

// As report_words, for more words than the parameter has room for. The grid has a thread for each.
KERNEL(report_list, ReportList, MOST_REPORTED, 1) {
    const u32 place = blockIdx.x * MOST_REPORTED + threadIdx.x;
    await_operands();
    if (place < params.count) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the host has uploaded the addresses as words.
        params.witness.report(place, 0, 0, load(reinterpret_cast<const u64 *>(load_constant(params.list + place))));
    }
}

struct Scan {
    const u64 *words;
    u64 *summary;
};

// summary[t] becomes the OR of every word that thread t of any block reads. A block takes one row.
KERNEL(scan, Scan, PAIR_THREADS, 4) {
    await_operands();
    const ulonglong2 pair =
        load(reinterpret_cast<const ulonglong2 *>(params.words) + u64(blockIdx.x) * PAIR_THREADS + threadIdx.x);
    atomicOr(params.summary + threadIdx.x, pair.x | pair.y);
}

struct CountWords {
    const u64 *words;
    u64 *summary;
    // Below 2^32.
    u64 len;
};

// The threads of the grid take the words in turn. Each writes one word: in the low half, how many of its words are not
// zero, and in the high half, one more than the index of the last of those.
KERNEL(count_words, CountWords, PAIR_THREADS, 4) {
    await_operands();
    const u32 thread = blockIdx.x * PAIR_THREADS + threadIdx.x;
    u64 count = 0;
    u64 end = 0;
    for (u64 index = thread; index < params.len; index += gridDim.x * PAIR_THREADS) {
        const u64 word = load(params.words + index);
        count += select_if_at_least(word, 1, 1, 0);
        end = select_if_at_least(word, 1, index + 1, end);
    }
    params.summary[thread] = end << 32 | count;
}
