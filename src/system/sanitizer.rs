//! What ThreadSanitizer has to be told.
//!
//! Where only the program is instrumented, the sanitizer sees our calls of `memcpy` and `malloc`, but not the atomics
//! that order them. Where sealjet is instrumented too, it sees everything, and is meant to.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::LazyLock;

fn is_instrumented() -> bool {
    option_env!("RUSTFLAGS").is_some_and(|flags| flags.contains("sanitizer=thread"))
}

/// Takes a function that was left without a return off the sanitizer's copy of this thread's call stack.
///
/// That copy has a fixed size and no check, so such functions would pile up until they overwrite other memory.
#[cfg(feature = "emulator")]
pub fn forget_frame() {
    static EXIT: LazyLock<Option<extern "C" fn()>> = LazyLock::new(|| {
        // SAFETY: the name is a C string, and the function takes and returns nothing.
        is_instrumented().then(|| unsafe {
            let address = libc::dlsym(libc::RTLD_DEFAULT, c"__tsan_func_exit".as_ptr());
            std::mem::transmute::<*mut c_void, Option<extern "C" fn()>>(address)
        })?
    });
    if let Some(exit) = *EXIT {
        exit();
    }
}

type Annotation = extern "C" fn(file: *const c_char, line: c_int);

/// The functions that begin and end a stretch in which the sanitizer ignores a thread's reads and writes.
static ANNOTATIONS: LazyLock<Option<[Annotation; 2]>> = LazyLock::new(|| {
    if is_instrumented() {
        return None;
    }
    // SAFETY: the names are C strings, and the sanitizer's interface gives both functions this type.
    let find = |name: &CStr| unsafe {
        std::mem::transmute::<*mut c_void, Option<Annotation>>(libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()))
    };
    Some([find(c"AnnotateIgnoreWritesBegin")?, find(c"AnnotateIgnoreWritesEnd")?])
});

/// Hides this thread's accesses from the sanitizer until it is dropped.
pub struct Unwatched(Option<Annotation>);

impl Unwatched {
    pub fn begin() -> Self {
        Self(ANNOTATIONS.map(|[begin, end]| {
            begin(c"sealjet".as_ptr(), 0);
            end
        }))
    }
}

impl Drop for Unwatched {
    fn drop(&mut self) {
        if let Some(end) = self.0 {
            end(c"sealjet".as_ptr(), 0);
        }
    }
}
