// The row pass of a transform by itself: the second half of the forward NTT, and the first half of the inverse. Also
// the kernel that fills its full table of twiddles.
//
// The grid is rows by limbs by groups of polynomials, and a name that ends in _x2 has two teams in a block.
// row_pass.cuh has the layout of a team's row.
#include "switching/galois.cuh"
#include "transform/row_pass.cuh"

struct ExpandTwiddles {
    const Prime *primes;
};

// Fills the tables of the performance mode with what the memory mode composes on each use.
KERNEL(expand_twiddles, ExpandTwiddles, ROW, 1) {
    await_operands();
    with_arithmetic(params.primes[blockIdx.y], [&](auto field) {
        u64 *table = field.row_twiddles();
        table[blockIdx.x * ROW + threadIdx.x] = compose_row_twiddle(field, gridDim.x, blockIdx.x, threadIdx.x);
    });
}

struct TransformRows {
    Polys source;
    Polys target;
    Base base;
    // Forward only.
    Witness witness;
    // Inverse only.
    Galois galois;
    u32 polys;
    u32 padding;
};

// Blocks take the limbs from the last to the first. A column pass goes the other way, so each pass starts with the
// limbs that the other has left in L2.
template <int Teams>
DEVICE void forward_rows(const TransformRows &params) {
    const u32 limb = gridDim.y - 1 - blockIdx.y;
    with_row_pass<Teams>(params.base[limb], [&](auto field, auto pass) {
        pass.stage_forward_twiddles();
        await_operands();
        for (u32 first = Teams * blockIdx.z; first < params.polys; first += Teams * gridDim.z) {
            const u32 poly = first + pass.team();
            const bool is_active = poly < params.polys;
            typename decltype(field)::Value values[ROW_WORDS] = {};
            if (is_active) {
                pass.load_outer(values, params.source.limb(poly, limb));
            }
            block_barrier();
            pass.forward(values, is_active);
            if (is_active) {
                pass.store_canonical(values, params.target.limb(poly, limb));
                params.witness.report(poly, limb, pass.run_index(0), pass.run(pass.team(), 0));
            }
        }
    });
}

template <int Teams>
DEVICE void inverse_rows(const TransformRows &params) {
    const u32 limb = gridDim.y - 1 - blockIdx.y;
    with_row_pass<Teams>(params.base[limb], [&](auto field, auto pass) {
        pass.stage_inverse_twiddles();
        await_operands();
        for (u32 first = Teams * blockIdx.z; first < params.polys; first += Teams * gridDim.z) {
            const u32 poly = first + pass.team();
            const bool is_active = poly < params.polys;
            u64 words[ROW_WORDS] = {};
            if (is_active) {
                const u64 *source = params.source.limb(poly, limb);
                repeat<ROW_WORDS>([&](int word) {
                    words[word] = params.galois.load_value(source, pass.run_index(word), params.source.log_degree);
                });
            }
            block_barrier();
            typename decltype(field)::Value values[ROW_WORDS];
            pass.take_runs(words, values);
            pass.inverse(values, is_active);
            if (is_active) {
                pass.store_outer(values, params.target.limb(poly, limb));
            }
        }
    });
}

KERNEL(forward_rows_x1, TransformRows, 1 * ROW_THREADS, 16) {
    forward_rows<1>(params);
}

KERNEL(forward_rows_x2, TransformRows, 2 * ROW_THREADS, 8) {
    forward_rows<2>(params);
}

KERNEL(inverse_rows_x1, TransformRows, 1 * ROW_THREADS, 16) {
    inverse_rows<1>(params);
}

KERNEL(inverse_rows_x2, TransformRows, 2 * ROW_THREADS, 8) {
    inverse_rows<2>(params);
}
