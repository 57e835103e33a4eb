//! Runs a kernel's blocks one after another, with a fiber for each thread.
//!
//! A fiber runs until its next barrier, and a warp until its next block barrier. Blocks take their threads in
//! alternating order, so a missing barrier shows as a wrong result whichever way the data flows.

use std::ffi::{c_char, c_void};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use parking_lot::Mutex;

use crate::backend::gpu::driver::Launch;
use crate::error::{Error, Result};
use crate::system::rounding::ToNearest;
use crate::system::sanitizer;

/// What fresh memory holds: no canonical word, and a NaN as a double.
pub const RUBBISH: u128 = 0xfff7_dead_fff7_beef_fff7_dead_fff7_beef;
const WARP: usize = 32;
const STACK_BYTES: usize = 128 << 10;
/// CUDA's limit, unless a kernel asks for more.
const MOST_SHARED_BYTES: u32 = 48 << 10;

/// These two mirror `kernels/emulator/host_platform.h`.
#[repr(C)]
struct EmulatedThread {
    thread: [u32; 3],
    block: [u32; 3],
    block_size: [u32; 3],
    grid_size: [u32; 3],
    shared: *mut c_void,
    barrier: extern "C" fn(*const c_void, u32),
    fiber: *const c_void,
}

#[repr(C)]
struct EmulatedKernel {
    name: *const c_char,
    run: unsafe extern "C" fn(*const c_void),
    params_size: usize,
    most_threads: u32,
    next: *const c_void,
}

unsafe extern "C" {
    fn sealjet_emulator_find(name: *const c_char) -> *const EmulatedKernel;
    safe fn sealjet_emulator_thread() -> *mut EmulatedThread;
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stop {
    WarpBarrier,
    BlockBarrier,
    End,
}

/// Runs its thread of one block after another, stopping at `End` after each, until it is resumed with `false`.
type Fiber = Coroutine<bool, Stop, (), DefaultStack>;

/// Also the lock on the kernels' globals: their shared memory and the running thread.
static STACKS: Mutex<Vec<DefaultStack>> = Mutex::new(Vec::new());

extern "C" fn barrier(fiber: *const c_void, is_whole_block: u32) {
    // SAFETY: `fiber` is the yielder of the fiber that is calling, and the running thread is ours under `STACKS`.
    unsafe {
        let stop = if is_whole_block == 0 { Stop::WarpBarrier } else { Stop::BlockBarrier };
        (*fiber.cast::<Yielder<bool, Stop>>()).suspend(stop);
        (*sealjet_emulator_thread()).fiber = fiber;
    }
}

pub fn run_grid(launch: Launch, params: &[u128], params_size: usize) -> Result<()> {
    let name = launch.kernel.name();
    let failure = |what: &str| Error::Internal(format!("kernel {} {what}", name.to_string_lossy()));
    let threads = launch.block[0] * launch.block[1];
    // SAFETY: the name is a C string, and a kernel's entry is static.
    let kernel = unsafe { sealjet_emulator_find(name.as_ptr()).as_ref() }.ok_or_else(|| failure("is unknown"))?;
    if kernel.params_size != params_size {
        return Err(failure("got parameters of another size"));
    }
    let grid_fits = launch.grid.iter().all(|&count| count > 0) && launch.grid[1..].iter().all(|&count| count < 1 << 16);
    if threads > kernel.most_threads || launch.shared_bytes > MOST_SHARED_BYTES || !grid_fits {
        return Err(failure("was launched in a shape that CUDA refuses"));
    }

    // A GPU knows nothing of the host's rounding mode.
    let _rounding = ToNearest::new();
    let mut stacks = STACKS.lock();
    while stacks.len() < threads as usize {
        stacks.push(DefaultStack::new(STACK_BYTES).map_err(|_| Error::OutOfHostMemory { bytes: STACK_BYTES })?);
    }
    let unused = stacks.len() - threads as usize;
    let mut fibers: Vec<Fiber> =
        stacks.drain(unused..).map(|stack| fiber(stack, kernel.run, params.as_ptr().cast())).collect();
    let outcome = run_blocks(launch, &mut fibers).map_err(failure);
    for mut fiber in fibers {
        if outcome.is_ok() {
            fiber.resume(false);
            // A fiber's outermost function ends by switching stacks.
            sanitizer::forget_frame();
        } else {
            // SAFETY: the frames on its stack are a kernel's, which own nothing.
            unsafe { fiber.force_reset() };
        }
        stacks.push(fiber.into_stack());
    }
    outcome
}

fn fiber(stack: DefaultStack, run: unsafe extern "C" fn(*const c_void), params: *const c_void) -> Fiber {
    Coroutine::with_stack(stack, move |yielder: &Yielder<bool, Stop>, mut has_block| {
        while has_block {
            // SAFETY: the running thread is ours under `STACKS`, and the parameters outlive the fiber and have the size
            // that the kernel declares.
            unsafe {
                (*sealjet_emulator_thread()).fiber = std::ptr::from_ref(yielder).cast();
                run(params);
            }
            has_block = yielder.suspend(Stop::End);
        }
    })
}

fn run_blocks(launch: Launch, fibers: &mut [Fiber]) -> std::result::Result<(), &'static str> {
    let [columns, rows, layers] = launch.grid;
    let block_size = [launch.block[0], launch.block[1], 1];
    let mut shared = vec![0; launch.shared_bytes.div_ceil(16) as usize + 1];
    for number in 0..columns * rows * layers {
        shared.fill(RUBBISH);
        let state = EmulatedThread {
            thread: [0; 3],
            block: [number % columns, number / columns % rows, number / columns / rows],
            block_size,
            grid_size: launch.grid,
            shared: shared.as_mut_ptr().cast(),
            barrier,
            fiber: std::ptr::null(),
        };
        // SAFETY: the running thread is ours under `STACKS`.
        unsafe { sealjet_emulator_thread().write(state) };
        run_block(fibers, launch.block[0], number % 2 == 1)?;
        if shared.last() != Some(&RUBBISH) {
            return Err("wrote past its shared memory");
        }
    }
    Ok(())
}

fn run_block(fibers: &mut [Fiber], width: u32, is_reversed: bool) -> std::result::Result<(), &'static str> {
    let last = fibers.len() - 1;
    let mut resume = |position: usize| {
        let number = if is_reversed { last - position } else { position };
        // SAFETY: the running thread is ours under `STACKS`.
        unsafe { (*sealjet_emulator_thread()).thread = [number as u32 % width, number as u32 / width, 0] };
        match fibers[number].resume(true) {
            CoroutineResult::Yield(stop) => stop,
            CoroutineResult::Return(()) => unreachable!("a fiber returns only when told to"),
        }
    };
    let mut run_warp = |first: usize| loop {
        let stop = resume(first);
        if (first + 1..first + WARP).any(|position| resume(position) != stop) {
            return Err("has threads of one warp at different barriers");
        }
        if stop != Stop::WarpBarrier {
            return Ok(stop);
        }
    };
    loop {
        let stop = run_warp(0)?;
        for first in (WARP..=last).step_by(WARP) {
            if run_warp(first)? != stop {
                return Err("has warps that end while others wait at a barrier");
            }
        }
        if stop == Stop::End {
            return Ok(());
        }
    }
}
