//! The functions through which a kernel gets the instructions of a level.
//!
//! A kernel's body is inlined into such a function, so that function's symbol is what a profiler shows. The macros
//! define a set of them inside each kernel, which puts the kernel's own path into the symbol.
#![allow(unsafe_code)]

/// One function for each level, which calls `work` and is compiled for that level's instructions.
pub trait Entry {
    fn scalar<R>(work: impl FnOnce() -> R) -> R;

    /// # Safety
    /// The processor has AVX2 and FMA.
    #[cfg(target_arch = "x86_64")]
    unsafe fn avx2<R>(work: impl FnOnce() -> R) -> R;

    /// # Safety
    /// The processor has AVX-512 F and DQ.
    #[cfg(target_arch = "x86_64")]
    unsafe fn avx512<R>(work: impl FnOnce() -> R) -> R;

    /// # Safety
    /// The processor has AVX-512 F, DQ and IFMA.
    #[cfg(target_arch = "x86_64")]
    unsafe fn ifma<R>(work: impl FnOnce() -> R) -> R;
}

/// Defines a type of this name that implements [`Entry`].
macro_rules! define_entry {
    ($name:ident) => {
        struct $name;

        // The functions are unsafe to call only because of their target features. Their bodies are safe code.
        #[allow(unsafe_code)]
        impl $crate::backend::cpu::simd::Entry for $name {
            // Each loop gets all the registers when it is a function of its own.
            #[inline(never)]
            fn scalar<R>(work: impl FnOnce() -> R) -> R {
                work()
            }

            #[cfg(target_arch = "x86_64")]
            #[target_feature(enable = "avx2,fma")]
            unsafe fn avx2<R>(work: impl FnOnce() -> R) -> R {
                work()
            }

            #[cfg(target_arch = "x86_64")]
            #[target_feature(enable = "avx512f,avx512dq")]
            unsafe fn avx512<R>(work: impl FnOnce() -> R) -> R {
                work()
            }

            #[cfg(target_arch = "x86_64")]
            #[target_feature(enable = "avx512f,avx512dq,avx512ifma")]
            unsafe fn ifma<R>(work: impl FnOnce() -> R) -> R {
                work()
            }
        }
    };
}

/// Runs a block with the instructions of some [`super::Lanes`].
macro_rules! enter {
    ($lanes:expr, $body:block) => {{
        $crate::backend::cpu::simd::define_entry!(Kernel);
        $lanes.enter::<Kernel, _>(
            #[inline(always)]
            move || $body,
        )
    }};
}

/// Runs a block through [`super::Simd::vectorize`].
macro_rules! vectorize {
    ($simd:expr, $body:block) => {{
        $crate::backend::cpu::simd::define_entry!(Kernel);
        $simd.vectorize::<Kernel, _>(
            #[inline(always)]
            move || $body,
        )
    }};
}

pub(in crate::backend::cpu) use {define_entry, enter, vectorize};
