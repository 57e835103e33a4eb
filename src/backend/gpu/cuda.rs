//! The CUDA driver, loaded at run time.
#![allow(unsafe_code)]

// First, since the others use its macros.
#[macro_use]
mod library;

mod fit;
pub mod inventory;

use std::ffi::{c_int, c_void};
use std::ptr::{from_mut, null_mut};
use std::sync::atomic::AtomicU64;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use self::fit::INSTALL_DRIVER;
use super::driver::{Address, Driver, Event, Launch, PageLocked, Peer, Properties, StreamHandle};
use super::kernels::{IMAGES, Kernel};
use crate::error::{Error, Result};
use crate::system::memory;
use crate::system::threads::BlockedSignals;

/// Held back from our own buffers and from other processes, and given up when the driver runs out of memory for
/// something that evicting cannot wait for, such as a kernel's code.
const HEADROOM_BYTES: usize = 32 << 20;

/// Handles are kept as integers, since the driver lets any thread use them.
pub struct Cuda {
    device: sys::CUdevice,
    /// A context of sealjet's own, which the program's `cudaDeviceReset` leaves alone. A GPU in exclusive mode has only
    /// one context, so there it is the primary one, which the program's CUDA code shares.
    context: usize,
    /// Only the primary context has one. A reset keeps its handle, but changes this, and frees everything in it.
    primary_id: Option<u64>,
    headroom: Mutex<Option<Address>>,
    /// Windows, and so WSL, grants more memory than the card has, and then pages it over the bus.
    overcommits: bool,
    /// The contexts to which direct access has been asked for.
    peers: Mutex<Vec<usize>>,
    properties: Properties,
    modules: Vec<OnceCell<usize>>,
    functions: Vec<OnceCell<Function>>,
}

#[derive(Clone, Copy)]
struct Function {
    handle: usize,
    /// It was compiled with the wait in `await_operands`, so it may start before its predecessor has ended.
    may_start_early: bool,
}

impl Cuda {
    /// Unless the card is only full or busy, the error names the cause and the remedy.
    pub fn open(ordinal: u32) -> Result<Self> {
        let unavailable = |cause| Error::Unavailable { what: "the cuda backend".into(), cause };
        let with_remedy = |remedy: &'static str| {
            move |error| match error {
                Error::Device(cause) => unavailable(format!("{cause}; {remedy}")),
                other => other,
            }
        };
        library::load().map_err(unavailable)?;
        let mut version = 0;
        call!(cuDriverGetVersion(&mut version)).map_err(with_remedy(INSTALL_DRIVER))?;
        fit::check_driver(version).map_err(unavailable)?;
        let check_visibility = with_remedy("check that nvidia-smi lists a GPU and CUDA_VISIBLE_DEVICES allows it");
        let mut count = 0;
        call!(cuInit(0)).and_then(|()| call!(cuDeviceGetCount(&mut count))).map_err(check_visibility)?;
        if i64::from(ordinal) >= i64::from(count) {
            return Err(unavailable(format!("there is no GPU number {ordinal} among {count}; correct SEALJET_DEVICE")));
        }
        let cuda = Self::attach(ordinal as c_int, count as usize).map_err(check_visibility)?;
        cuda.enter().map_err(check_visibility)?;
        let loaded = cuda.module(0);
        cuda.leave();
        if loaded.is_err() {
            // An unused context would keep hundreds of megabytes of the card.
            let _ = cuda.detach();
        }
        match loaded {
            Err(Error::Device(cause)) => {
                let gpu = inventory::facts(ordinal as c_int).map_err(check_visibility)?;
                Err(unavailable(format!("{cause}; {}", fit::remedy(&gpu))))
            }
            loaded => loaded.map(|_| cuda),
        }
    }

    fn attach(ordinal: c_int, gpus_in_machine: usize) -> Result<Self> {
        let (mut device, mut context, mut primary_id) = (0, null_mut(), None);
        call!(cuDeviceGet(&mut device, ordinal))?;
        let attribute = |attribute| {
            let mut value = 0;
            call!(cuDeviceGetAttribute(&mut value, attribute, device)).map(|()| value as usize)
        };
        let properties = Properties {
            ordinal: Some(ordinal as u32),
            gpus_in_machine,
            bytes: inventory::facts(ordinal)?.bytes,
            multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            has_fast_fp64: attribute(Attribute::CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)? <= 2,
        };
        // On a separate card, only Windows keeps the host from using managed memory while kernels run.
        let overcommits = attribute(Attribute::CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)? == 0
            && attribute(Attribute::CU_DEVICE_ATTRIBUTE_INTEGRATED)? == 0;
        let exclusive = sys::CUcomputemode::CU_COMPUTEMODE_EXCLUSIVE_PROCESS as usize;
        if attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_MODE)? == exclusive {
            call!(cuDevicePrimaryCtxRetain(&mut context, device))?;
            call!(cuCtxGetId(context, primary_id.insert(0)))?;
        } else {
            call!(cuCtxCreate_v3(&mut context, null_mut(), 0, 0, device))?;
            call!(cuCtxPopCurrent_v2(&mut null_mut()))?;
        }
        let (modules, functions) = (vec![OnceCell::new(); IMAGES.len()], vec![OnceCell::new(); Kernel::COUNT]);
        let (headroom, peers) = Default::default();
        Ok(Self {
            device,
            context: context as usize,
            primary_id,
            headroom,
            overcommits,
            peers,
            properties,
            modules,
            functions,
        })
    }

    fn detach(&self) -> Result<()> {
        match self.primary_id {
            None => call!(cuCtxDestroy_v2(self.context as _)),
            Some(_) => call!(cuDevicePrimaryCtxRelease_v2(self.device)),
        }
    }

    fn check_for_reset(&self, primary_id: u64) -> Result<()> {
        let mut id = 0;
        // The handle of a primary context stays valid for as long as it is retained.
        let status = status!(cuCtxGetId(self.context as _, &mut id));
        if status.is(CUresult::CUDA_ERROR_CONTEXT_IS_DESTROYED)
            || (status.is(CUresult::CUDA_SUCCESS) && id != primary_id)
        {
            return Err(Error::Device(
                "the program has reset the GPU's context, and with it all that was there".into(),
            ));
        }
        status.check("cuCtxGetId")
    }

    /// Repeats a call that has run out of memory, after giving the driver the headroom.
    fn with_headroom(&self, mut call: impl FnMut() -> Result<()>) -> Result<()> {
        match call() {
            Err(Error::OutOfDriverMemory { .. }) => {
                self.headroom.lock().take().map_or(Ok(()), |address| self.free(address))?;
                call()
            }
            outcome => outcome,
        }
    }

    /// For a call that makes something, and so may start a thread of the driver's, which inherits the signal mask.
    fn creating(&self, call: impl FnMut() -> Result<()>) -> Result<()> {
        let _blocked = BlockedSignals::new();
        self.with_headroom(call)
    }

    fn module(&self, number: usize) -> Result<sys::CUmodule> {
        let load = || {
            // The driver wants the image aligned, which embedded bytes are not.
            let image = IMAGES[number];
            let mut aligned = memory::try_zeroed::<u64>(image.len().div_ceil(8))?;
            bytemuck::cast_slice_mut(&mut aligned)[..image.len()].copy_from_slice(image);
            let mut module = null_mut();
            self.creating(|| call!(cuModuleLoadData(&mut module, aligned.as_ptr().cast())))?;
            // It loads kernels lazily, so the image has to stay.
            aligned.leak();
            Ok(module as usize)
        };
        self.modules[number].get_or_try_init(load).map(|&module| module as sys::CUmodule)
    }

    fn function(&self, kernel: Kernel) -> Result<Function> {
        let load = || {
            let module = self.module(kernel.image())?;
            let (mut function, mut source_architecture) = (null_mut(), 0);
            self.creating(|| call!(cuModuleGetFunction(&mut function, module, kernel.name().as_ptr())))?;
            let ptx_version = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_PTX_VERSION;
            self.creating(|| call!(cuFuncGetAttribute(&mut source_architecture, ptx_version, function)))?;
            Ok(Function { handle: function as usize, may_start_early: source_architecture >= 90 })
        };
        self.functions[kernel.number()].get_or_try_init(load).copied()
    }
}

impl Driver for Cuda {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn as_peer(&self) -> Peer {
        Peer { machine: 0, context: self.context, handle: self.device }
    }

    fn enter(&self) -> Result<()> {
        self.primary_id.map_or(Ok(()), |id| self.check_for_reset(id))?;
        call!(cuCtxPushCurrent_v2(self.context as _))
    }

    fn leave(&self) {
        // A failure here is one that the next call reports.
        let _ = call!(cuCtxPopCurrent_v2(&mut null_mut()));
    }

    fn allocate(&self, bytes: usize) -> Result<Address> {
        let allocate = |size| {
            let (mut address, mut free) = (0, usize::MAX);
            if self.overcommits {
                call!(cuMemGetInfo_v2(&mut free, &mut 0))?;
            }
            if size > free {
                return Err(Error::OutOfDeviceMemory { bytes });
            }
            match call!(cuMemAlloc_v2(&mut address, size)) {
                Err(Error::OutOfDriverMemory { .. }) => Err(Error::OutOfDeviceMemory { bytes }),
                outcome => outcome.map(|()| address),
            }
        };
        let mut headroom = self.headroom.lock();
        if headroom.is_none() {
            *headroom = Some(allocate(HEADROOM_BYTES)?);
        }
        drop(headroom);
        allocate(bytes)
    }

    fn free(&self, address: Address) -> Result<()> {
        call!(cuMemFree_v2(address))
    }

    fn allocate_page_locked(&self, words: usize) -> Result<PageLocked> {
        let mut memory = null_mut();
        self.creating(|| call!(cuMemHostAlloc(&mut memory, 8 * words, sys::CU_MEMHOSTALLOC_DEVICEMAP)))?;
        // SAFETY: the driver gave this many aligned bytes, which are never freed, and are initialized here.
        let words = unsafe {
            memory.cast::<u64>().write_bytes(0, words);
            std::slice::from_raw_parts(memory.cast::<AtomicU64>(), words)
        };
        // Addressing is unified on every 64-bit system that CUDA 12 supports.
        Ok(PageLocked { words, address: memory as Address })
    }

    fn create_stream(&self) -> Result<StreamHandle> {
        let mut stream = null_mut();
        self.creating(|| call!(cuStreamCreate(&mut stream, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32)))?;
        Ok(StreamHandle(stream as usize))
    }

    fn create_event(&self) -> Result<Event> {
        let mut event = null_mut();
        self.creating(|| call!(cuEventCreate(&mut event, sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32)))?;
        Ok(Event(event as usize))
    }

    fn launch(&self, stream: StreamHandle, launch: Launch, params: &[u8]) -> Result<()> {
        let function = self.function(launch.kernel)?;
        let mut early_start = sys::CUlaunchAttribute {
            id: sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            pad: [0; 4],
            value: sys::CUlaunchAttributeValue { programmaticStreamSerializationAllowed: 1 },
        };
        let config = sys::CUlaunchConfig {
            gridDimX: launch.grid[0],
            gridDimY: launch.grid[1],
            gridDimZ: launch.grid[2],
            blockDimX: launch.block[0],
            blockDimY: launch.block[1],
            blockDimZ: 1,
            sharedMemBytes: launch.shared_bytes,
            hStream: stream.0 as _,
            attrs: from_mut(&mut early_start),
            numAttrs: function.may_start_early.into(),
        };
        let mut arguments = [params.as_ptr().cast_mut().cast::<c_void>()];
        self.with_headroom(|| {
            call!(cuLaunchKernelEx(&config, function.handle as _, arguments.as_mut_ptr(), null_mut()))
        })
    }

    fn copy(&self, stream: StreamHandle, to: Address, from: Address, bytes: usize) -> Result<()> {
        self.with_headroom(|| call!(cuMemcpyAsync(to, from, bytes, stream.0 as _)))
    }

    fn copy_to_peer(
        &self,
        stream: StreamHandle,
        (peer, to): (Peer, Address),
        from: Address,
        bytes: usize,
    ) -> Result<()> {
        let mut peers = self.peers.lock();
        if !peers.contains(&peer.context) {
            peers.push(peer.context);
            // Without such access, the driver passes the bytes through the host's memory by itself.
            let mut is_possible = 0;
            if call!(cuDeviceCanAccessPeer(&mut is_possible, self.device, peer.handle)).is_ok() && is_possible != 0 {
                let _ = call!(cuCtxEnablePeerAccess(peer.context as _, 0));
            }
        }
        drop(peers);
        let (target, source) = (peer.context as sys::CUcontext, self.context as sys::CUcontext);
        self.with_headroom(|| call!(cuMemcpyPeerAsync(to, target, from, source, bytes, stream.0 as _)))
    }

    fn zero(&self, stream: StreamHandle, address: Address, bytes: usize) -> Result<()> {
        self.with_headroom(|| call!(cuMemsetD8Async(address, 0, bytes, stream.0 as _)))
    }

    fn record(&self, event: Event, stream: StreamHandle) -> Result<()> {
        self.with_headroom(|| call!(cuEventRecord(event.0 as _, stream.0 as _)))
    }

    fn wait_in_stream(&self, stream: StreamHandle, event: Event) -> Result<()> {
        self.with_headroom(|| call!(cuStreamWaitEvent(stream.0 as _, event.0 as _, 0)))
    }

    fn wait_for_event(&self, event: Event) -> Result<()> {
        call!(cuEventSynchronize(event.0 as _))
    }

    fn wait_for_stream(&self, stream: StreamHandle) -> Result<()> {
        call!(cuStreamSynchronize(stream.0 as _))
    }

    fn is_idle(&self, stream: StreamHandle) -> Result<bool> {
        match status!(cuStreamQuery(stream.0 as _)) {
            status if status.is(CUresult::CUDA_ERROR_NOT_READY) => Ok(false),
            status => status.check("cuStreamQuery").map(|()| true),
        }
    }
}
