//! One of several devices fails. These are no peers, so words pass between them through the host.

use super::*;
use crate::backend::gpu::emulator::{Emulator, Fault};

const SHAPE: Shape = Shape { polys: 2, limbs: 2 };

#[test]
fn the_others_go_on_and_only_what_the_lost_one_alone_had_is_lost() {
    let chain = chain(Scheme::Ckks, Form::Ntt, 10, &[40, 55, 50]);
    let [(first, first_fault), (second, second_fault)] = [(); 2].map(|()| Emulator::with_faults());
    let mut rig = Rig::on(first, &chain);
    (rig.setup.device, rig.setup.policy.threads) = (DeviceState::Ready(vec![first, second].leak()), 1.try_into().ok());
    let rotated = |rig: &Rig, key: &[Array]| {
        let mut array = Array::new(random_words(&chain, SHAPE, 1));
        rig.run(Op::ApplyGalois { element: 3 }, SHAPE, &mut array, key)
            .and_then(|_| array.mirror().finish())
            .map(|_| array)
    };
    let key = random_key(&chain, 2);
    let expected = rotated(&Rig::on_cpu(&chain), &key).unwrap().read().unwrap();

    let doomed = rotated(&rig, &key).unwrap();
    let (lost, fault, other) =
        if doomed.mirror().is_on(first) { (first, first_fault, second) } else { (second, second_fault, first) };
    let shared = rotated(&rig, &key).unwrap();
    let bounds = rig.context.bounds(crate::ir::Moduli::Level(SHAPE.limbs));
    store::on_device(&shared, bounds, other, Pointers::Stable).unwrap();
    *fault.lock() = Some(Fault { after: 0, loses_device: true });

    assert!(rotated(&rig, &key).unwrap().read().unwrap() == expected, "the call that finds the device lost");
    let later = rotated(&rig, &key).unwrap();
    assert!(later.mirror().is_on(other) && later.read().unwrap() == expected);
    assert!(shared.read().unwrap() == expected);

    let mut heir = doomed;
    assert!(rig.run(Op::Negate, SHAPE, &mut heir, &[]).and_then(|_| heir.read()).is_err());
    assert!(!lost.is_usable() && other.is_usable());
}
