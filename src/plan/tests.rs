use num_bigint::BigUint;
use rand::{Rng, SeedableRng, rngs::SmallRng};

use super::*;
use crate::math::bit_reverse;
use crate::math::primes::{NttPrime, ntt_primes};

/// With `emulated` and `cuda` where they start.
fn backends() -> Vec<Backend> {
    let starts = |&backend: &Backend| match Plan::builder(1024, &[12289]).backend(backend).build() {
        Err(PlanError::Backend(cause @ crate::Error::Unavailable { .. })) => {
            assert!(backend == Backend::Cuda || !cfg!(feature = "emulator"), "{cause}");
            eprintln!("SKIPPED {backend:?}: {cause}");
            false
        }
        plan => plan.unwrap().backend() == backend || panic!("{backend:?} was not chosen"),
    };
    [Backend::Cpu, Backend::Emulated, Backend::Cuda].into_iter().filter(starts).collect()
}

struct Case {
    degree: usize,
    moduli: Vec<u64>,
    targets: Vec<u64>,
    batch: usize,
}

impl Case {
    fn new(log_degree: u32, bits: &[u32], target_bits: &[u32], batch: usize) -> Self {
        let primes = |bits: &[u32], skipped: usize| {
            let mut by_width = std::collections::HashMap::new();
            let next =
                |&width: &u32| by_width.entry(width).or_insert(ntt_primes(width, log_degree).skip(skipped)).next();
            bits.iter().map(next).map(|prime| prime.unwrap().modulus.value()).collect()
        };
        Self { degree: 1 << log_degree, moduli: primes(bits, 0), targets: primes(target_bits, 1), batch }
    }

    fn builder(&self, backend: Backend) -> Builder {
        Plan::builder(self.degree, &self.moduli).batch(self.batch).target_moduli(&self.targets).backend(backend)
    }

    fn modulus(&self, index: usize) -> u64 {
        self.moduli[index / self.degree % self.moduli.len()]
    }

    /// Random, but for a first polynomial that is all q - 1.
    fn operand(&self, seed: u64) -> Vec<u64> {
        let (mut random, poly) = (SmallRng::seed_from_u64(seed), self.moduli.len() * self.degree);
        let word = |i| if i < poly { self.modulus(i) - 1 } else { random.random_range(0..self.modulus(i)) };
        (0..self.batch * poly).map(word).collect()
    }

    /// Compares a few words of each limb with `naive(limb number, position)`.
    fn assert_words(&self, words: &[u64], naive: impl Fn(usize, usize) -> u64, what: &str) {
        let mut random = SmallRng::seed_from_u64(7);
        for (limb, words) in words.chunks(self.degree).enumerate() {
            for position in [0, self.degree - 1].into_iter().chain((0..6).map(|_| random.random_range(0..self.degree)))
            {
                assert_eq!(words[position], naive(limb, position), "{what}: limb {limb}, word {position}");
            }
        }
    }

    fn limb<'a>(&self, words: &'a [u64], limb: usize) -> (&'a [u64], u128) {
        (&words[limb * self.degree..][..self.degree], self.modulus(limb * self.degree).into())
    }

    fn value(&self, words: &[u64], limb: usize, position: usize) -> u64 {
        let ((coefficients, q), log_degree) = (self.limb(words, limb), self.degree.ilog2());
        let prime = NttPrime::new(q as u64, log_degree).unwrap();
        let point = u128::from(prime.modulus.pow(prime.root, 2 * bit_reverse(position, log_degree) as u64 + 1));
        coefficients.iter().rev().fold(0, |sum, &word| (sum * point + u128::from(word)) % q) as u64
    }

    fn product(&self, [a, b]: [&[u64]; 2], limb: usize, position: usize) -> u64 {
        let ((a, q), (b, _)) = (self.limb(a, limb), self.limb(b, limb));
        let term = |i: usize| u128::from(a[i]) * u128::from(b[(position + self.degree - i) % self.degree]) % q;
        ((0..self.degree).map(|i| if i <= position { term(i) } else { q - term(i) }).sum::<u128>() % q) as u64
    }

    fn converted(&self, words: &[u64], limb: usize, position: usize) -> u64 {
        let (poly, product) = (limb / self.targets.len(), self.moduli.iter().product::<BigUint>());
        let term = |(index, &q): (usize, &u64)| {
            let (cofactor, x) = (&product / q, self.limb(words, poly * self.moduli.len() + index).0[position]);
            cofactor.modinv(&q.into()).unwrap() * x % q * cofactor
        };
        let sum: BigUint = self.moduli.iter().enumerate().map(term).sum();
        (sum % self.targets[limb % self.targets.len()]).try_into().unwrap()
    }

    /// The results of all four steps, each checked against its definition.
    fn results(&self, plan: &Plan) -> [Vec<u64>; 3] {
        let (a, b, name) = (self.operand(1), self.operand(2), plan.to_string());
        let (mut values, mut product) = (a.clone(), a.clone());
        let mut converted = vec![0; self.batch * self.targets.len() * self.degree];
        plan.forward(&mut values).unwrap();
        plan.multiply(&mut product, &b).unwrap();
        plan.convert(&a, &mut converted).unwrap();
        self.assert_words(&values, |limb, position| self.value(&a, limb, position), &name);
        self.assert_words(&product, |limb, position| self.product([&a, &b], limb, position), &name);
        self.assert_words(&converted, |limb, position| self.converted(&a, limb, position), &name);
        let mut restored = values.clone();
        plan.inverse(&mut restored).unwrap();
        assert!(restored == a, "{name}: the inverse");
        [values, product, converted]
    }
}

fn downloaded(buffer: &Buffer) -> Vec<u64> {
    let mut words = vec![0; buffer.words()];
    buffer.download(&mut words).unwrap();
    words
}

#[test]
fn every_choice_of_kernels_gives_the_defined_words() {
    // Seven polynomials take three launches here. The kernels depend on the degree up to 2^12, and then on the batch.
    let widths = [Case::new(10, &[60, 20, 50, 46, 55], &[60, 30], 7), Case::new(13, &[49, 60], &[21, 50, 58], 4)];
    let shapes: [(_, &[_], _); _] =
        [(11, &[50, 60], 2), (12, &[60], 1), (12, &[50, 60].repeat(8), 3), (14, &[50, 60], 7)];
    let sizes = shapes.map(|(log_degree, bits, batch)| Case::new(log_degree, bits, &[40], batch));
    for case in widths.into_iter().chain(sizes) {
        let expected = case.results(&case.builder(Backend::Cpu).build().unwrap());
        for backend in backends().into_iter().skip(1) {
            for (twiddles, fusion) in [(Twiddles::Performance, Fusion::Fused), (Twiddles::Memory, Fusion::Unfused)] {
                let plan = case.builder(backend).twiddles(twiddles).fusion(fusion).build().unwrap();
                let (name, mode) = (plan.to_string(), format!("{twiddles:?} twiddles").to_lowercase());
                assert!(name.contains(&mode) && name.ends_with(&format!(", {fusion:?}").to_lowercase()), "{name}");
                assert!(case.results(&plan) == expected, "{name}");
            }
        }
    }
}

#[test]
fn the_widest_bases_convert_without_wrapping() {
    let case = Case::new(10, &[60; 64], &[60; 5], 1);
    let results = backends().into_iter().map(|backend| case.results(&case.builder(backend).build().unwrap()));
    results.reduce(|first, next| (first == next).then_some(first).expect("all backends agree"));
    let case = Case::new(6, &[60; 256], &[60, 49, 20], 2);
    case.results(&case.builder(Backend::Auto).build().unwrap());
}

#[test]
fn the_cpu_takes_every_degree() {
    for log_degree in 1..=17 {
        let case = Case::new(log_degree, &[60, 40], &[50], 2);
        case.results(&case.builder(Backend::Cpu).build().unwrap());
    }
}

#[test]
fn a_measured_plan_keeps_what_was_fixed_and_gives_the_same_words() {
    let case = Case::new(10, &[40], &[50], 1);
    for backend in backends() {
        let plan = case.builder(backend).twiddles(Twiddles::Memory).measure().build().unwrap();
        assert_eq!(plan.backend(), backend);
        assert!(backend == Backend::Cpu || plan.to_string().contains("memory twiddles"));
        case.results(&plan);
    }
}

#[test]
fn buffers_keep_their_address_and_pass_between_threads_and_plans() {
    let case = Case::new(10, &[50, 55], &[40], 2);
    for backend in backends() {
        let plan = case.builder(backend).build().unwrap();
        let [_, mut expected, _] = case.results(&plan);
        let (mut buffer, other) = (plan.upload(&case.operand(1)).unwrap(), plan.upload(&case.operand(2)).unwrap());
        let address = buffer.device_address();
        assert_eq!(address.is_some(), backend != Backend::Cpu);

        // Each step is on a new thread, and so on another stream than the one before.
        let on_a_thread = |step: &mut (dyn FnMut() + Send)| std::thread::scope(|scope| _ = scope.spawn(step));
        let mut converted = None;
        on_a_thread(&mut || plan.multiply_buffer(&mut buffer, &other).unwrap());
        on_a_thread(&mut || converted = Some(plan.convert_buffer(&buffer).unwrap()));
        on_a_thread(&mut || plan.forward_buffer(&mut buffer).unwrap());
        let next = Plan::builder(case.degree, &case.targets).batch(case.batch).backend(backend).build().unwrap();
        let (mut converted, mut expected_converted) = (converted.unwrap(), vec![0; next.words()]);
        let result = downloaded(&buffer);
        next.inverse_buffer(&mut converted).unwrap();

        plan.convert(&expected, &mut expected_converted).unwrap();
        next.inverse(&mut expected_converted).unwrap();
        plan.forward(&mut expected).unwrap();
        assert!(result == expected && downloaded(&converted) == expected_converted, "{backend:?}");
        assert_eq!(buffer.device_address(), address);
    }
}

#[test]
fn a_plan_that_cannot_be_made_says_why() {
    let error = |degree, moduli: &[u64]| Plan::builder(degree, moduli).build().unwrap_err();
    for degree in [0, 1, 12, 1 << 18] {
        assert_eq!(error(degree, &[17]), PlanError::Degree(degree));
    }
    // 25 is 1 modulo 8 but composite, and 19 is a prime that is not.
    for modulus in [0, 1, 2, 25, 19] {
        assert_eq!(error(4, &[17, modulus]), PlanError::NoRoot { modulus, degree: 4 });
    }
    assert_eq!(error(4, &[]), PlanError::ModulusCount(0));
    assert_eq!(error(4, &[17; 257]), PlanError::ModulusCount(257));
    assert_eq!(error(4, &[u64::MAX]), PlanError::ModulusTooWide(u64::MAX));
    assert_eq!(error(4, &[17, 41, 17]), PlanError::RepeatedModulus(17));
    let builder = || Plan::builder(4, &[17]);
    for batch in [0, usize::MAX / 16, usize::MAX] {
        assert_eq!(builder().batch(batch).build().unwrap_err(), PlanError::Batch(batch));
    }
    assert_eq!(builder().target_moduli(&[19]).build().unwrap_err(), PlanError::NoRoot { modulus: 19, degree: 4 });
    assert_eq!(builder().backend(Backend::Cuda).build().unwrap_err(), PlanError::UnsupportedSize);
}

#[test]
fn a_bad_operand_is_named_and_left_alone() {
    let case = Case::new(10, &[30, 60], &[40], 2);
    for backend in backends() {
        let (plan, good) = (case.builder(backend).build().unwrap(), case.operand(1));
        let (mut words, mut unreduced) = (good.clone(), good.clone());
        unreduced[2500] = case.moduli[0];
        let (before, refusal) = (unreduced.clone(), Err(PlanError::Unreduced { index: 2500, modulus: case.moduli[0] }));
        assert_eq!(plan.forward(&mut unreduced), refusal);
        assert_eq!(plan.multiply(&mut words, &unreduced), refusal);
        assert_eq!(plan.convert(&unreduced, &mut words[..2048]), refusal);

        let length = |expected, found| Err(PlanError::Length { expected, found });
        assert_eq!(plan.inverse(&mut words[1..]), length(4096, 4095));
        assert_eq!(plan.multiply(&mut words, &[]), length(4096, 0));
        assert_eq!(plan.convert(&good, &mut words), length(2048, 4096));
        let mut buffer = plan.upload(&good).unwrap();
        assert_eq!(buffer.download(&mut words[1..]), length(4096, 4095));

        let mut converted = plan.convert_buffer(&buffer).unwrap();
        assert_eq!(plan.forward_buffer(&mut converted), Err(PlanError::ForeignBuffer));
        assert_eq!(plan.multiply_buffer(&mut buffer, &converted), Err(PlanError::ForeignBuffer));
        let on_cpu = Plan::builder(case.degree, &case.moduli).batch(2).backend(Backend::Cpu).build().unwrap();
        assert_eq!(on_cpu.convert_buffer(&buffer).unwrap_err(), PlanError::NoTargetModuli);
        assert!(words == good && unreduced == before && downloaded(&buffer) == good);
        assert_eq!(
            on_cpu.forward_buffer(&mut buffer).err(),
            (backend != Backend::Cpu).then_some(PlanError::ForeignBuffer)
        );
    }
}

#[test]
fn a_measured_plan_that_cannot_fit_in_memory_is_an_error() {
    // A batch of 2^32 takes 32 TiB, which a system that always overcommits would grant.
    let builder = Plan::builder(1024, &[12289]).batch(1 << 46).backend(Backend::Cpu);
    if crate::backend::cpu::Simd::supported().count() > 1 {
        let refusal = PlanError::Backend(crate::Error::OutOfHostMemory { bytes: 1 << 59 });
        assert_eq!(builder.measure().build().unwrap_err(), refusal);
    }
}
