//! The operations that sealjet takes over from SEAL. `seal_patch/` lists them.

macro_rules! operations {
    ($($variant:ident = $name:literal,)*) => {
        /// Numbered as `sealjet::detail::Operation` is.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Operation { $($variant,)* }

        impl Operation {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// As the statistics and the profiler show it.
            pub fn name(self) -> &'static str {
                [$($name,)*][self as usize]
            }
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/operations.rs"));
