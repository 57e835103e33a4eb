//! A program's own ThreadSanitizer, which sees our calls of `memcpy` and `malloc` but not the atomics that order them.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::LazyLock;

type Annotation = extern "C" fn(file: *const c_char, line: c_int);

/// The functions that begin and end a stretch in which the sanitizer ignores a thread's reads and writes.
static ANNOTATIONS: LazyLock<Option<[Annotation; 2]>> = LazyLock::new(|| {
    // Where sealjet itself is instrumented, the sanitizer sees everything, and is meant to.
    if option_env!("RUSTFLAGS").is_some_and(|flags| flags.contains("sanitizer=thread")) {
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
