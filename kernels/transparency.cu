// What the host asks of a result for SEAL's transparency check: its leading words, and if those are zero, all of them.
#include "pointwise.cuh"

struct ReportWords {
    Witness witness;
    u64 count;
    const u64 *polys[MOST_REPORTED];
};

// A thread reports the leading word of one polynomial. The grid is one block.
KERNEL(report_words, ReportWords, MOST_REPORTED, 1) {
    await_operands();
    if (threadIdx.x < params.count) {
        params.witness.report(threadIdx.x, 0, 0, load(params.polys[threadIdx.x]));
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
