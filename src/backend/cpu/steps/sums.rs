//! Sums of products, tile by tile. All sums take their turn at a tile, so the operands that they share stay in cache.

use smallvec::SmallVec;

use super::linear::{STREAMING_COST, add_words, negate_words};
use crate::backend::Sign;
use crate::backend::cpu::kernels::{Multiplicand, Product, TILE};
use crate::backend::cpu::scratch::Scratch;
use crate::backend::cpu::simd::vectorize;
use crate::backend::cpu::{self, CpuBackend, Polynomials};
use crate::backend::sums::{Factor, Sum, Term, log_run};

/// So many tiles stay in the first-level cache.
const MOST_WRITTEN_OUT: usize = 8;

/// The work is cut into about so many tasks: first across the words, and only then across the sums.
const LEAST_TASKS: usize = 64;

/// The same words of one limb, in each polynomial of some of the sums.
struct Task<'a> {
    limb: usize,
    start: usize,
    /// The number of a sum, with the words of each of its polynomials in turn.
    targets: Vec<(usize, &'a mut [u64])>,
}

/// A sum's terms, with their arrays found once for all tasks.
#[derive(Default)]
struct Terms<'a> {
    /// Those that are a ciphertext of two polynomials times a whole plaintext or a weight, as most terms of long sums are.
    paired: Vec<Paired<'a>>,
    others: Vec<Term<&'a [u64]>>,
}

struct Paired<'a> {
    polys: [&'a [u64]; 2],
    /// The plaintext, or a weight for each limb.
    by: &'a [u64],
    is_weight: bool,
}

/// Up to two polynomials, from the start of one limb on, and a weight.
struct Part<'a> {
    sign: Sign,
    factors: [Option<&'a [u64]>; 2],
    /// That of the second factor.
    log_run: u32,
    weight: Option<u64>,
}

impl<'a> Part<'a> {
    /// The words, if the part is nothing but those.
    fn as_addend(&self) -> Option<&'a [u64]> {
        self.factors[0].filter(|_| self.factors[1].is_none() && self.weight.is_none())
    }
}

impl<'a> Terms<'a> {
    fn new<Id: Copy>(sum: &'a Sum<Id>, array: impl Fn(Id) -> &'a [u64], degree: usize) -> Self {
        let mut terms = Self::default();
        for Term { sign, weights, factors } in &sum.terms {
            let factors = factors.map(|own| own.map(|own| Factor { array: array(own.array), shape: own.shape }));
            let is_whole = |own: Factor<&[u64]>| log_run(own.shape, degree, own.array.len()) == 0;
            let by = match (factors[1], weights) {
                (Some(plain), None) if plain.shape.polys == 1 && is_whole(plain) => Some(plain.array),
                (None, Some(weights)) => Some(&weights[..]),
                _ => None,
            };
            match factors[0].zip(by) {
                Some((own, by)) if (*sign, own.shape.polys, sum.shape.polys) == (Sign::Plus, 2, 2) => {
                    let polys = own.array.split_at(own.shape.limbs * degree).into();
                    terms.paired.push(Paired { polys, by, is_weight: weights.is_some() });
                }
                _ => terms.others.push(Term { sign: *sign, weights: weights.clone(), factors }),
            }
        }
        terms
    }
}

impl CpuBackend {
    /// Computes sums with equally many limbs, each at the start of its target.
    pub(in crate::backend::cpu) fn compute_sums<'a, Id: Copy + Sync>(
        &self,
        sums: &[Sum<Id>],
        array: impl Fn(Id) -> &'a [u64] + Sync,
        targets: &mut [&mut [u64]],
    ) {
        let (degree, limbs) = (self.degree(), sums[0].shape.limbs);
        let span = (limbs * degree / LEAST_TASKS).next_power_of_two().max(TILE).min(degree);
        let spans = degree / span;
        let groups = LEAST_TASKS.div_ceil(limbs * spans).min(sums.len());
        let task =
            |number: usize| Task { limb: number / spans % limbs, start: number % spans * span, targets: Vec::new() };
        let mut tasks = Vec::from_iter((0..groups * limbs * spans).map(task));
        for (number, (sum, target)) in sums.iter().zip(targets).enumerate() {
            let own = &mut tasks[number * groups / sums.len() * limbs * spans..][..limbs * spans];
            for (index, words) in target[..sum.shape.words(degree)].chunks_exact_mut(span).enumerate() {
                own[index % own.len()].targets.push((number, words));
            }
        }

        let streams = sums.iter().map(|sum| sum.shape.polys * (1 + sum.terms.len())).sum::<usize>();
        let terms = Vec::from_iter(sums.iter().map(|sum| Terms::new(sum, |id| array(id), degree)));
        self.workers.for_each(tasks, STREAMING_COST * streams * span / groups, |Task { limb, start, mut targets }| {
            let mut products = Vec::new();
            for polys in targets.chunk_by_mut(|a, b| a.0 == b.0) {
                let Terms { paired, others } = &terms[polys[0].0];
                if paired.is_empty() || !others.is_empty() {
                    self.sum_span(limb, start, others, polys);
                }
                if let ([(_, first), (_, second)], false) = (polys, paired.is_empty()) {
                    let place = limb * degree + start;
                    products.clear();
                    products.extend(paired.iter().map(|&Paired { polys, by, is_weight }| {
                        let by = if is_weight {
                            Multiplicand::Constant(by[limb])
                        } else {
                            Multiplicand::Words(&by[place..])
                        };
                        (polys.map(|poly| &poly[place..]), by)
                    }));
                    self.kernels(limb).add_products_to_both([first, second], &products, others.is_empty());
                }
            }
        });
    }

    /// Writes the sum of any `terms` to the words of each of its `polys`, which are those of the limb from `start` on.
    fn sum_span(&self, limb: usize, start: usize, terms: &[Term<&[u64]>], polys: &mut [(usize, &mut [u64])]) {
        let (degree, span, mut parts, mut products) = (self.degree(), polys[0].1.len(), Vec::new(), Vec::new());
        for poly in 0..polys.len() {
            for term in terms {
                let (sign, weight) = (term.sign, term.weights.as_ref().map(|weights| weights[limb]));
                let log_run = term.factors[1].map_or(0, |own| log_run(own.shape, degree, own.array.len()));
                parts.extend(term.products(poly).map(|[first, second]| {
                    let factors = [(first, degree), (second, degree >> log_run)]
                        .map(|(factor, len)| factor.map(|(words, first)| &words[(first + limb) * len..]));
                    (poly, Part { sign, factors, log_run, weight })
                }));
            }
        }
        for offset in (0..span).step_by(TILE) {
            let mut rest = &parts[..];
            for (poly, (_, words)) in polys.iter_mut().enumerate() {
                let own;
                (own, rest) = rest.split_at(rest.partition_point(|part| part.0 == poly));
                let tile = &mut words[offset..][..TILE.min(span)];
                self.sum_tile(limb, start + offset, own.iter().map(|part| &part.1), tile, &mut products);
            }
        }
    }

    /// `tile` is the words of the limb from `start` on. `products` is room for a list.
    fn sum_tile<'a: 'p, 'p>(
        &self,
        limb: usize,
        start: usize,
        parts: impl Iterator<Item = &'p Part<'a>> + Clone,
        tile: &mut [u64],
        products: &mut Vec<Product<'a, 1>>,
    ) {
        let (q, kernels, len) = (self.chain.modulus(limb), self.kernels(limb), tile.len());
        let mut is_blank = true;
        // The negative products are added up first, and their total is negated.
        for sign in [Sign::Minus, Sign::Plus] {
            products.clear();
            let mut with_runs = Vec::new();
            for part in parts.clone().filter(|part| part.sign == sign) {
                if part.log_run > 0 {
                    with_runs.push(part);
                    continue;
                }
                match (part.factors.map(|factor| factor.map(|words| &words[start..][..len])), part.weight) {
                    ([Some(words), Some(others)], None) => products.push(([words], Multiplicand::Words(others))),
                    ([Some(words), None], Some(weight)) => products.push(([words], Multiplicand::Constant(weight))),
                    ([Some(_), None], None) => {}
                    ([Some(words), Some(others)], Some(weight)) => {
                        let mut scaled = Scratch::take(len);
                        kernels.add_products(&mut scaled, &[([others], Multiplicand::Constant(weight))], true);
                        let product = ([words], Multiplicand::Words(&scaled));
                        kernels.add_products(tile, &[product], std::mem::take(&mut is_blank));
                    }
                    ([None, _], weight) if std::mem::take(&mut is_blank) => tile.fill(weight.unwrap_or(1)),
                    ([None, _], weight) => {
                        let mut constant = Scratch::take(len);
                        constant.fill(weight.unwrap_or(1));
                        add_words(self.simd, q, tile, &constant, Sign::Plus);
                    }
                }
            }
            if !products.is_empty() {
                kernels.add_products(tile, products, std::mem::take(&mut is_blank));
            }
            for parts in with_runs.chunks(MOST_WRITTEN_OUT) {
                self.add_products_with_runs(limb, start, parts, tile, std::mem::take(&mut is_blank));
            }
            if sign == Sign::Minus && !is_blank {
                negate_words(self.simd, q, tile);
            }
        }
        let addends = |sign| parts.clone().filter(move |part| part.sign == sign).filter_map(Part::as_addend);
        let mut plus = addends(Sign::Plus).map(|words| &words[start..][..len]);
        // The first of the plain addends takes the place of a blank tile's words, and so needs no pass of its own.
        let mut first = if is_blank { plus.next() } else { None };
        if is_blank && first.is_none() {
            tile.fill(0);
        }
        let polynomials = Polynomials { simd: self.simd, modulus: *q };
        plus.for_each(|words| polynomials.add(tile, first.take(), cpu::Term::Words(Some(words))));
        for words in addends(Sign::Minus) {
            polynomials.subtract(tile, first.take(), cpu::Term::Words(Some(&words[start..][..len])));
        }
        first.inspect(|words| tile.copy_from_slice(words));
    }

    /// Writes out one tile of each short factor, and adds the products to `tile`, which counts as zero if it `is_blank`.
    fn add_products_with_runs(&self, limb: usize, start: usize, parts: &[&Part], tile: &mut [u64], is_blank: bool) {
        let (kernels, len) = (self.kernels(limb), tile.len());
        let (mut scratch, mut products) = (Scratch::take(parts.len() * len), SmallVec::<[_; MOST_WRITTEN_OUT]>::new());
        for (part, full) in parts.iter().zip(scratch.chunks_exact_mut(len)) {
            let [Some(words), Some(short)] = part.factors else { unreachable!("a product has two factors") };
            let (runs, short) = (full.chunks_mut(1 << part.log_run), &short[start >> part.log_run..]);
            vectorize!(self.simd, { runs.zip(short).for_each(|(run, &word)| run.fill(word)) });
            part.weight.inspect(|&weight| kernels.scale(full, None, weight));
            products.push(([&words[start..][..len]], Multiplicand::Words(full)));
        }
        kernels.add_products(tile, &products, is_blank);
    }
}
