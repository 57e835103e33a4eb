//! The floating-point rounding mode, which the program may change between recording a call and reading its result.

use crate::math::rounds_to_nearest;

unsafe extern "C" {
    safe fn fegetround() -> libc::c_int;
    safe fn fesetround(mode: libc::c_int) -> libc::c_int;
}

/// `FE_TONEAREST` on x86-64 and on Arm.
const TO_NEAREST: libc::c_int = 0;

/// Rounds to nearest until it is dropped.
pub struct ToNearest(Option<libc::c_int>);

impl ToNearest {
    pub fn new() -> Self {
        let programs = (!rounds_to_nearest()).then(|| fegetround());
        programs.inspect(|_| _ = fesetround(TO_NEAREST));
        Self(programs)
    }
}

impl Drop for ToNearest {
    fn drop(&mut self) {
        self.0.inspect(|&mode| _ = fesetround(mode));
    }
}
