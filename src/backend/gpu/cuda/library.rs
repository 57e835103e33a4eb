//! The driver's library, and calls into it.
//!
//! cudarc supplies the signatures but does not make the calls. It would load `libcuda.so`, a name that the toolkit's
//! stub has too, and it returns a status as an enum, which is undefined behaviour for a code that is newer than it is.

use std::ffi::{CStr, c_char, c_uint, c_void};
use std::ptr::null;

use cudarc::driver::sys::CUresult;
use libloading::Library;
use once_cell::sync::OnceCell;

use super::fit::INSTALL_DRIVER;
use crate::error::{Error, Result};

const NAME: &str = "libcuda.so.1";

/// Every entry point that sealjet calls. They are looked up at the start, so that none is missed in the middle of a job.
const SYMBOLS: &str = "cuInit cuDriverGetVersion cuGetErrorName cuGetErrorString cuDeviceGetCount cuDeviceGet \
    cuDeviceGetAttribute cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease_v2 cuCtxPushCurrent_v2 cuCtxPopCurrent_v2 \
    cuModuleLoadData cuModuleGetFunction cuFuncGetAttribute cuLaunchKernelEx cuMemAlloc_v2 cuMemFree_v2 cuMemHostAlloc \
    cuMemcpyAsync cuMemsetD8Async cuStreamCreate cuStreamWaitEvent cuStreamSynchronize cuStreamQuery cuEventCreate \
    cuEventRecord cuEventSynchronize cuDeviceGetName cuDeviceTotalMem_v2 cuCtxGetId cuCtxCreate_v3 cuCtxDestroy_v2 \
    cuDeviceCanAccessPeer cuCtxEnablePeerAccess cuMemcpyPeerAsync cuMemGetInfo_v2";

/// Another process has the GPU to itself, or the MPS server has no room for this one yet.
const BUSY: [CUresult; 4] = [
    CUresult::CUDA_ERROR_DEVICE_UNAVAILABLE,
    CUresult::CUDA_ERROR_MPS_SERVER_NOT_READY,
    CUresult::CUDA_ERROR_MPS_MAX_CLIENTS_REACHED,
    CUresult::CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED,
];

static LIBRARY: OnceCell<Library> = OnceCell::new();

/// What a driver function returns: any number, whether or not [`CUresult`] has a name for it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Status(c_uint);

/// The type of one of cudarc's functions, which leads to the type of the driver's function of that name.
pub trait Signature {
    type Exported: Copy;
}

macro_rules! signatures {
    ($(($($argument:ident),*)),*) => {$(
        impl<$($argument),*> Signature for unsafe fn($($argument),*) -> CUresult {
            type Exported = unsafe extern "C" fn($($argument),*) -> Status;
        }
    )*};
}
signatures!((A), (A, B), (A, B, C), (A, B, C, D), (A, B, C, D, E), (A, B, C, D, E, F));

/// Calls a driver function, and gives its [`Status`].
macro_rules! status {
    (@any $argument:expr) => { _ };
    ($function:ident($($argument:expr),* $(,)?)) => {{
        static ADDRESS: once_cell::sync::OnceCell<usize> = once_cell::sync::OnceCell::new();
        let declared: unsafe fn($(status!(@any $argument)),*) -> _ = cudarc::driver::sys::$function;
        // SAFETY: `load` found the symbol, and cudarc declares it so. Pointers are to live locals of the types that the
        // driver documents, and handles came from this driver, in a context that `enter` has found alive. Device
        // addresses are the caller's, from the pool.
        unsafe { $crate::backend::gpu::cuda::library::exported(declared, stringify!($function), &ADDRESS)($($argument),*) }
    }};
}

/// Calls a driver function, and turns its status into an error that names it.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        status!($function($($argument),*)).check(stringify!($function))
    };
}

/// The error names what is missing, and the remedy.
pub fn load() -> std::result::Result<(), String> {
    // SAFETY: the initializers of the driver's library are safe to run.
    let loaded = LIBRARY.get_or_try_init(|| unsafe { Library::new(NAME) });
    loaded.map_err(|_| format!("there is no {NAME}; {INSTALL_DRIVER}"))?;
    let missing = SYMBOLS.split_whitespace().find(|name| address_of(name).is_none());
    missing.map_or(Ok(()), |name| Err(format!("the driver lacks {name}; {INSTALL_DRIVER}")))
}

fn address_of(name: &str) -> Option<usize> {
    // SAFETY: any symbol has an address, and the library is never unloaded.
    unsafe { LIBRARY.get()?.get::<*const c_void>(name) }.ok().map(|symbol| *symbol as usize)
}

/// # Safety
/// `declared` is cudarc's function `name`, and `address` serves no other name.
pub unsafe fn exported<Declared: Signature>(
    _declared: Declared,
    name: &str,
    address: &OnceCell<usize>,
) -> Declared::Exported {
    let address = address.get_or_init(|| address_of(name).expect("`load` has found every function"));
    // SAFETY: the type is a pointer to a function with the driver's own signature.
    unsafe { std::mem::transmute_copy(address) }
}

impl Status {
    pub fn is(self, code: CUresult) -> bool {
        self.0 == code as c_uint
    }

    pub fn check(self, function: &'static str) -> Result<()> {
        let message = || format!("{function}: {} ({})", self.text("cuGetErrorString"), self.text("cuGetErrorName"));
        Err(match () {
            () if self.is(CUresult::CUDA_SUCCESS) => return Ok(()),
            () if self.is(CUresult::CUDA_ERROR_OUT_OF_MEMORY) => Error::OutOfDriverMemory { call: function },
            // That library cannot describe its own error either.
            () if self.is(CUresult::CUDA_ERROR_STUB_LIBRARY) => {
                Error::Device(format!("{NAME} is the CUDA toolkit's stub (CUDA_ERROR_STUB_LIBRARY)"))
            }
            () if BUSY.into_iter().any(|code| self.is(code)) => Error::DeviceBusy(message()),
            () => Error::Device(message()),
        })
    }

    /// What `describer`, one of the driver's two functions for that, says of this status.
    fn text(self, describer: &str) -> String {
        type Describe = unsafe extern "C" fn(Status, *mut *const c_char) -> Status;
        let mut text = null();
        // SAFETY: both functions have this type, and leave the pointer null or point it at a static string.
        let text = address_of(describer).and_then(|address| unsafe {
            std::mem::transmute::<usize, Describe>(address)(self, &mut text);
            (!text.is_null()).then(|| CStr::from_ptr(text))
        });
        text.map_or_else(|| format!("status {}", self.0), |text| text.to_string_lossy().into_owned())
    }
}
