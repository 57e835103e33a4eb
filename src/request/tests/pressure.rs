//! A device that is too small.

use super::*;
use crate::backend::gpu::emulator::Emulator;
use crate::error::Error;
use crate::exec::{undoing_failure, with_room};
use crate::ir::Moduli;
use crate::system::memory;

const SHAPE: Shape = Shape { polys: 2, limbs: 3 };

fn capped(chain: &Chain, bytes: usize) -> (Rig, &'static Device) {
    let (device, _) = Emulator::with_faults();
    device.set_memory_cap(Some(bytes));
    let mut rig = Rig::on(device, chain);
    rig.setup.policy.device_memory = Some(bytes);
    (rig, device)
}

/// Rotates each of `count` ciphertexts twice, each with its own key, and returns the results.
fn rotate_all(rig: &Rig, count: u64, outcome: Outcome) -> Vec<Vec<u64>> {
    let chain = &rig.context.chain;
    let mut work: Vec<_> =
        (0..count).map(|seed| (Array::new(random_words(chain, SHAPE, seed)), random_key(chain, seed))).collect();
    for _ in 0..2 {
        for (target, key) in &mut work {
            assert_eq!(rig.run(Op::ApplyGalois { element: 5 }, SHAPE, target, key), Ok(outcome));
        }
    }
    work.iter().map(|(target, _)| target.read().unwrap()).collect()
}

#[test]
fn a_working_set_of_ten_times_the_cap_stays_on_the_device() {
    let chain = chain(Scheme::Ckks, Form::Ntt, 10, &[50, 40, 40, 60]);
    let (rig, device) = capped(&chain, 768 << 10);
    // A ciphertext and its key take 240 KiB.
    assert!(rotate_all(&rig, 32, Outcome::Emulated) == rotate_all(&Rig::on_cpu(&chain), 32, Outcome::Cpu));
    assert_eq!(device.bytes_over_cap(), 0);
}

#[test]
fn an_operation_that_cannot_fit_runs_on_the_cpu() {
    let chain = chain(Scheme::Ckks, Form::Ntt, 10, &[50, 40, 40, 60]);
    let expected = rotate_all(&Rig::on_cpu(&chain), 2, Outcome::Cpu);
    // The first cap is below the operands, and the second has no room for their scratch memory.
    for cap in [100 << 10, 300 << 10] {
        let (mut rig, _) = capped(&chain, cap);
        // A call that does not wait can only say where it is expected to run.
        assert!(rotate_all(&rig, 2, Outcome::Emulated) == expected);
        rig.setup.policy.checks_at_once = true;
        assert!(rotate_all(&rig, 2, Outcome::Cpu) == expected);
    }
}

#[test]
fn attempts_end_even_if_each_one_finds_something_new_to_evict() {
    let chain = chain(Scheme::Ckks, Form::Ntt, 10, &[50, 40, 40, 60]);
    let ((rig, device), mut refills) = (capped(&chain, 256 << 10), Vec::new());
    let outcome = with_room(&rig.context, device, || {
        assert!(refills.len() < 100, "the attempts go on");
        let (array, bounds) = (Array::new(random_words(&chain, SHAPE, 0)), rig.context.bounds(Moduli::Level(3)));
        store::on_device(&array, bounds, device, Pointers::Stable)?;
        refills.push(array);
        Err::<(), _>(Error::OutOfDeviceMemory { bytes: 1 << 20 })
    });
    assert!(outcome == Ok(None) && refills.len() > 2);
}

#[test]
fn a_step_that_runs_out_of_host_memory_is_undone() {
    let mut target = Array::new(vec![1, 2, 3]);
    let outcome = undoing_failure(&mut target, Pointers::Stable, |target| {
        store::write_on_host(target, (5, None), true, Pointers::Stable, |words| {
            words.fill(9);
            memory::zeroed::<u8>(1 << 60);
            Ok(())
        })
    });
    assert_eq!(outcome, Err(Error::OutOfHostMemory { bytes: 1 << 60 }));
    assert_eq!(target.read(), Ok(vec![1, 2, 3]));
}
