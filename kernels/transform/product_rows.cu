// The middle of a polynomial product: the forward row passes of both factors, their pointwise product, and its inverse
// row pass, with no trip to device memory between them. Shivdikar et al., "Accelerating Polynomial Multiplication for
// Homomorphic Encryption on GPUs", also fuse the product into the transforms' inner stages.
//
// The grid is rows by limbs by groups of polynomials. row_pass.cuh has the layout of a block.
#include "transform/row_pass.cuh"

struct ProductRows {
    // Operands of at most two polynomials each, after their column pass. With no second operand, the first is squared.
    Polys source;
    // The products, one after another.
    Polys target;
    Base base;
    u32 first_count;
    u32 second_count;
    // For each product, the polynomial of the source at which its first operand starts, plus 2^16 times its second's.
    u32 starts[MOST_ENTRIES];
};

// The forward row pass, the tensor product and the inverse row pass, with a team for each polynomial. The grid's third
// dimension is the products.
KERNEL(product_rows, ProductRows, 4 * ROW_THREADS, 4) {
    const u32 limb = blockIdx.y;
    with_row_pass<4>(params.base[limb], [&](auto field, auto pass) {
        using Arithmetic = decltype(field);
        const u32 poly = pass.team();
        const bool has_operand = poly < params.first_count + params.second_count;
        const u32 second_start = params.second_count == 0 ? 0 : params.first_count;
        const u32 second_count = params.second_count == 0 ? params.first_count : params.second_count;
        const u32 result_count = params.first_count + second_count - 1;
        const bool has_result = poly < result_count;
        const u32 starts = params.starts[blockIdx.z];
        const u32 source =
            poly < params.first_count ? (starts & 0xffff) + poly : (starts >> 16) + poly - params.first_count;

        typename Arithmetic::Value values[ROW_WORDS] = {};
        pass.stage_forward_twiddles();
        await_operands();
        if (has_operand) {
            pass.load_outer(values, params.source.limb(source, limb));
        }
        block_barrier();
        pass.forward(values, has_operand);
        if (has_operand) {
            repeat<ROW_WORDS>([&](int word) { values[word] = field.reduce_lazy(values[word]); });
            pass.put_inner(values);
        }
        block_barrier();

        pass.stage_inverse_twiddles();
        if (has_result) {
            const u32 lowest = poly < second_count ? 0 : poly - second_count + 1;
            const bool has_two_terms = lowest + 1 < params.first_count && lowest + 1 <= poly;
            repeat<ROW_WORDS>([&](int word) {
                const auto operand = [&](u32 team) { return field.from_bits(pass.inner(team, word)); };
                typename Arithmetic::Sum sum = {};
                field.accumulate(sum, operand(lowest), operand(second_start + poly - lowest));
                if (has_two_terms) {
                    field.accumulate(sum, operand(lowest + 1), operand(second_start + poly - lowest - 1));
                }
                values[word] = field.total(sum);
            });
        }
        block_barrier();
        pass.inverse(values, has_result);
        if (has_result) {
            pass.store_outer(values, params.target.limb(blockIdx.z * result_count + poly, limb));
        }
    });
}

struct PairProductRows {
    // After their column pass.
    Polys factors[2];
    Polys target;
    Base base;
    u32 polys;
    u32 padding;
};

// As product_rows, for a batch in which each polynomial has its own factor. A team takes one such pair.
KERNEL(pair_product_rows, PairProductRows, 2 * ROW_THREADS, 6) {
    const u32 limb = blockIdx.y;
    with_row_pass<2>(params.base[limb], [&](auto field, auto pass) {
        using Arithmetic = decltype(field);
        const u32 poly = 2 * blockIdx.z + pass.team();
        const bool is_active = poly < params.polys;

        typename Arithmetic::Value values[ROW_WORDS] = {};
        typename Arithmetic::Value factors[ROW_WORDS] = {};
        pass.stage_forward_twiddles();
        await_operands();
        if (is_active) {
            pass.load_outer(values, params.factors[0].limb(poly, limb));
            pass.load_outer(factors, params.factors[1].limb(poly, limb));
        }
        block_barrier();
        pass.forward(values, is_active);
        pass.forward(factors, is_active);
        pass.multiply_before_inverse(values, factors);
        pass.inverse(values, is_active);
        if (is_active) {
            pass.store_outer(values, params.target.limb(poly, limb));
        }
    });
}
