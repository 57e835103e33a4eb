//! What a call leaves in staging memory and in the pool does not depend on its secrets, whatever form they took.

use super::client::entries;
use super::*;
use crate::backend::Backend;
use crate::backend::client::{Client, Decoding, Encryption, Noise, SymmetricForm};
use crate::backend::gpu::emulator::{Emulator, Fault};
use crate::error::Result;
use crate::math::slots::SlotTables;

const SHAPE: Shape = Shape { polys: 2, limbs: 2 };

/// A call whose secrets all come from a number. It keeps its public results in the list.
type Call = fn(&Session, u64, &mut Vec<DeviceArray>) -> Result<()>;

fn secret_key(gpu: &Session, number: u64) -> Result<DeviceArray> {
    gpu.import(&random_words(gpu.chain, one(3), number))
}

fn make_key<const ENTRIES: usize>(gpu: &Session, number: u64, kept: &mut Vec<DeviceArray>) -> Result<()> {
    let (seeds, noise_seed) =
        ([0, 1].map(|public| seed(Generator::Blake2xb, public)), seed(Generator::Shake256, number));
    kept.resize(ENTRIES, DeviceArray::default());
    gpu.wiping(|| {
        let secret = secret_key(gpu, number)?;
        let mut entries = entries(gpu.chain, &seeds, kept.iter_mut());
        entries.iter_mut().for_each(|entry| entry.noise = Noise::Binomial { seed: &noise_seed, offset: 0 });
        gpu.encrypt_symmetric(3, &secret, SymmetricForm::Ntt, &mut entries)
    })
}

fn encrypt_symmetric(gpu: &Session, number: u64, _: &mut Vec<DeviceArray>) -> Result<()> {
    let (public, drawn) = (seed(Generator::Blake2xb, 0), small_values(gpu.chain, -21..=21, number));
    let target = &mut gpu.temporary(0)?;
    let encryption = Encryption { seed: &public, noise: Noise::Drawn(&drawn), entry: None, target };
    gpu.wiping(|| gpu.encrypt_symmetric(2, &secret_key(gpu, number)?, SymmetricForm::Coefficient, &mut [encryption]))
}

/// This one wipes without being under `wiping`.
fn encrypt_public(gpu: &Session, number: u64, kept: &mut Vec<DeviceArray>) -> Result<()> {
    let key = gpu.import(&random_words(gpu.chain, Shape { polys: 2, limbs: 3 }, 0))?;
    let (seed, ternary) = (seed(Generator::Blake2xb, number), small_values(gpu.chain, -1..=1, number));
    kept.push(DeviceArray::default());
    gpu.encrypt_public(2, &key, &ternary, [0, 6144].map(|offset| Noise::Binomial { seed: &seed, offset }), &mut kept[0])
}

fn decrypt(gpu: &Session, number: u64, _: &mut Vec<DeviceArray>) -> Result<()> {
    let (ciphertext, mut result) = (gpu.import(&random_words(gpu.chain, SHAPE, 0))?, DeviceArray::default());
    gpu.wiping(|| {
        let (secret, decoding) = (secret_key(gpu, number)?, Decoding::Scale { gamma: GAMMA });
        gpu.noise_bits(SHAPE, &ciphertext, Form::Ntt, &secret)?;
        gpu.decrypt(SHAPE, &ciphertext, Form::Coefficient, &secret, decoding, &mut result)
    })?;
    gpu.download_secret(result, &mut [0; 1024])
}

fn decode(gpu: &Session, number: u64, _: &mut Vec<DeviceArray>) -> Result<()> {
    let ciphertext = gpu.import(&random_words(gpu.chain, SHAPE, 0))?;
    gpu.wiping(|| {
        let mut phase = DeviceArray::default();
        gpu.phase(SHAPE, &ciphertext, Form::Ntt, &secret_key(gpu, number)?, &mut phase)?;
        let (forward_roots, inverse_roots) = (vec![[0.6, 0.8]; 1024], vec![[0.6, -0.8]; 1024]);
        gpu.decode(2, &phase, 1e9, &SlotTables { forward_roots, inverse_roots, positions: (0..512).collect() })
            .map(drop)
    })
}

/// Runs a call on a new device. Returns whether it succeeded, whether the fault struck, and the words left behind.
fn leftovers(call: Call, number: u64, fault_after: Option<usize>, cap: Option<usize>) -> (bool, bool, Vec<u64>) {
    static CHAIN: LazyLock<Arc<Chain>> =
        LazyLock::new(|| chain(Scheme::Bfv, Form::Coefficient, 10, &[40, 55, 50], 257));
    let (device, fault) = Emulator::with_faults();
    let (tables, mut kept) =
        (Tables::new(CHAIN.clone(), device, TableOptions { full_twiddles: false, floating: true }), Vec::new());
    let session = Session::new(&tables).unwrap();
    // The table of primes holds addresses, which differ from run to run, so zeros displace it from staging memory.
    session.base(1).unwrap();
    (0..4).for_each(|_| drop(session.import(&[0; 256]).unwrap()));
    device.set_memory_cap(cap);
    *fault.lock() = fault_after.map(|after| Fault { after, loses_device: false });
    let outcome = call(&session, number, &mut kept);
    let has_struck = fault.lock().take().is_none();
    drop(session);
    (outcome.is_ok(), has_struck, device.unused_words())
}

const CALLS: [Call; 5] = [make_key::<1>, encrypt_symmetric, encrypt_public, decrypt, decode];

#[test]
fn the_comparison_sees_a_secret_that_is_not_wiped() {
    let careless: Call = |gpu, number, _| secret_key(gpu, number).map(drop);
    assert!(leftovers(careless, 1, None, None) != leftovers(careless, 2, None, None));
}

#[test]
fn no_secret_stays_behind_wherever_the_driver_fails() {
    // Under a cap, two entries would take two launches, and a failure would drop the first: public, but not constant.
    for (index, call) in [make_key::<2> as Call].into_iter().chain(CALLS.into_iter().skip(1)).enumerate() {
        for after in 0.. {
            let [first, second] = [1, 2].map(|number| leftovers(call, number, Some(after), None));
            assert!(first == second, "call {index} leaves a secret after a fault at {after}");
            if let (is_ok, false, _) = first {
                assert!(is_ok && after > 10);
                break;
            }
        }
    }
}

#[test]
fn no_secret_stays_behind_wherever_memory_runs_out() {
    for (index, call) in CALLS.into_iter().enumerate() {
        let succeeds = |kib: usize| {
            let [first, second] = [1, 2].map(|number| leftovers(call, number, None, Some(kib << 10)));
            assert!(first == second, "call {index} leaves a secret within {kib} KiB");
            first.0
        };
        assert!((16..512).step_by(16).position(succeeds) > Some(0));
    }
}
