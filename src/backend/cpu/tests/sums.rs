use std::sync::Arc;

use super::oracle::{build, mul};
use super::steps::{chains, for_each_case, large};
use crate::backend::sums::{Factor, Sum, Term};
use crate::backend::{Backend, Shape, Sign};
use crate::math::chain::{Chain, Scheme};

fn evaluate(chain: &Chain, sum: &Sum<usize>, arrays: &[Vec<u64>]) -> Vec<u64> {
    build(chain, sum.shape, |poly, limb, at, q| {
        let word = |factor: Option<(usize, usize)>| {
            factor.map_or(1, |(array, first)| arrays[array][(first + limb) * chain.degree() + at])
        };
        let value = |term: &Term<usize>| {
            let total = term.products(poly).fold(0, |total, [x, y]| (total + mul(word(x), word(y), q)) % q);
            let weighted = mul(total, term.weights.as_ref().map_or(1, |weights| weights[limb]), q);
            if term.sign == Sign::Plus { weighted } else { q - weighted }
        };
        sum.terms.iter().fold(0, |total, term| (total + value(term)) % q)
    })
}

/// The lengths cover a lone product, a pass that is not full, and more products than any double-width sum of doubles holds.
#[test]
fn sums_of_any_length_and_any_terms() {
    for_each_case(chains().chain([large(Scheme::Bgv)]), |backends, chain, limbs, inputs| {
        let polys = [2, 2, 1, 1, 3];
        let arrays = polys.map(|polys| inputs.polys(chain, Shape { polys, limbs }));
        let weights = Arc::<[u64]>::from_iter(chain.moduli(limbs).map(|q| inputs.words(1, q.value())[0]));
        let term = |sign, is_weighted: bool, factors: [Option<usize>; 2]| Term {
            sign,
            weights: is_weighted.then(|| weights.clone()),
            factors: factors.map(|own| own.map(|array| Factor { array, shape: Shape { polys: polys[array], limbs } })),
        };
        let paired = [
            term(Sign::Plus, false, [Some(0), Some(2)]),
            term(Sign::Plus, false, [Some(1), Some(3)]),
            term(Sign::Plus, true, [Some(1), None]),
        ];
        let others = [
            term(Sign::Minus, false, [Some(0), Some(3)]),
            term(Sign::Plus, false, [Some(2), None]),
            term(Sign::Plus, true, [Some(1), Some(2)]),
            term(Sign::Minus, true, [None, None]),
        ];
        let addends = [(Sign::Minus, 0), (Sign::Plus, 1), (Sign::Plus, 2)]
            .map(|(sign, array)| term(sign, false, [Some(array), None]));
        let long = [term(Sign::Plus, false, [Some(0), Some(1)]), term(Sign::Plus, false, [Some(4), Some(2)])];
        for (polys, kinds) in [
            (2, paired.to_vec()),
            (2, addends.to_vec()),
            (2, [&addends[1..], &others].concat()),
            (2, [&paired[..], &others].concat()),
            (3, [&long[..], &paired].concat()),
        ] {
            for len in [1, 2, 5, 35] {
                // The sum has a limb less than its operands.
                let shape = Shape { polys, limbs: limbs - 1 };
                let sums = [Sum { shape, terms: kinds.iter().cycle().take(len).cloned().collect() }];
                let expected = evaluate(chain, &sums[0], &arrays);
                backends.check(&[], &expected, |cpu, target| cpu.sums(&sums, |array| &arrays[array], &mut [target]));
            }
        }
    });
}
