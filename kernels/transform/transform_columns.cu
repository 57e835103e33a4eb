// The column pass of a transform by itself: the first half of the forward NTT, and the second half of the inverse.
//
// The grid is tiles by limbs by polynomials. column_pass.cuh has the layout of a tile, and names the paper.
#include "transform/column_pass.cuh"

struct ForwardColumns {
    // Holds the base's own limbs. The extra ones are read from the target.
    Operands source;
    Polys target;
    Base base;
};

template <int LogRows>
DEVICE void forward_columns(const ForwardColumns &params) {
    using Pass = ColumnPass<LogRows>;
    const Pass pass;
    u64 *target = params.target.limb(blockIdx.z, blockIdx.y);
    const u64 *source = blockIdx.y < params.base.own_count ? params.source.limb(blockIdx.z, blockIdx.y) : target;
    u64 words[Pass::WORDS];
    await_operands();
    Pass::load_outer(source, words);
    pass.forward(params.base[blockIdx.y], words, target);
}

KERNEL_FAMILY(forward_columns, ForwardColumns, 8, column_threads, 512)

struct InverseColumns {
    Polys target;
    Base base;
    Witness witness;
};

template <int LogRows>
DEVICE void inverse_columns(const InverseColumns &params) {
    using Pass = ColumnPass<LogRows>;
    const Pass pass;
    u64 *limb = params.target.limb(blockIdx.z, blockIdx.y);
    u64 words[Pass::WORDS];
    await_operands();
    pass.inverse(params.base[blockIdx.y], limb, words);
    repeat<Pass::WORDS>([&](int word) { limb[Pass::outer_index(word)] = words[word]; });
    params.witness.report(blockIdx.z, blockIdx.y, Pass::outer_index(0), words[0]);
}

KERNEL_FAMILY(inverse_columns, InverseColumns, 8, column_threads, 512)
