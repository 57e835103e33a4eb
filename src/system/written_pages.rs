//! Asks the kernel whether an array has been written, which is quicker than comparing it with a copy.
//!
//! From Linux 6.7, `userfaultfd` can write-protect pages with no handler. The first write to one, by the program or by a
//! system call, lifts the protection silently, and `PAGEMAP_SCAN` tells which pages have lost it. What gets past a
//! process's page tables goes unnoticed, so pages that are shared, or may be pinned for a device, are never trusted.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::ops::Range;
use std::os::fd::{IntoRawFd, RawFd};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize, Ordering::SeqCst};

use linux_raw_sys::general::{
    PAGE_IS_FILE, PAGE_IS_PRESENT, PAGE_IS_WPALLOWED, PAGE_IS_WRITTEN, PM_SCAN_CHECK_WPASYNC, UFFD_API,
    UFFD_FEATURE_WP_ASYNC, UFFD_FEATURE_WP_UNPOPULATED, UFFD_USER_MODE_ONLY, UFFDIO_REGISTER_MODE_WP, page_region,
    pm_scan_arg, uffdio_api, uffdio_range, uffdio_register, uffdio_writeprotect,
};
use linux_raw_sys::ioctl::{UFFDIO_API, UFFDIO_REGISTER, UFFDIO_WRITEPROTECT};
use once_cell::sync::OnceCell;
use procfs::FromRead;
use procfs::process::Status;

const PAGEMAP_SCAN: u32 = libc::_IOWR::<pm_scan_arg>(b'f' as u32, 16) as u32;
const UFFDIO_WRITEPROTECT_MODE_WP: u64 = 1;

/// A process opens no descriptor for this until it has compared so many words.
const LEAST_COMPARED_WORDS: usize = 1 << 17;
/// Fewer pages are compared as quickly as the kernel answers.
const LEAST_PAGES: usize = 3;
/// Each separate range splits a mapping, and a process may have only about 65,000 of those.
const MOST_RANGES: usize = 4096;

static COMPARED_WORDS: AtomicUsize = AtomicUsize::new(0);
/// Null until it is needed. One that a fork has left behind is leaked, so that no other comes to have its address.
static KERNEL: AtomicPtr<OnceCell<Option<Kernel>>> = AtomicPtr::new(std::ptr::null_mut());

/// The descriptors are never closed, since the program may have done that and reused their numbers.
pub struct Kernel {
    faults: RawFd,
    pagemap: RawFd,
    page: usize,
    ranges: AtomicUsize,
    /// How many protections have been made, and how many of those came before a look that found no page pinned.
    protections: AtomicU64,
    unpinned_protections: AtomicU64,
}

/// What is known of the pages of one array, since its words were copied.
#[derive(Clone, Copy, Default)]
pub enum Watch {
    #[default]
    Unprotected,
    /// With the protection's number. A device may still write through a pin that is older.
    Protected(&'static Kernel, usize, u64),
    /// The pages of the array at this address keep their protection for as long as they equal the copy.
    Trusted(&'static Kernel, usize),
    /// The kernel has refused, or has seen a write. An array that is written again and again would only pay for faults.
    Ended,
}

impl Watch {
    /// The places of the `words` that are sure to equal the copy still. A watch that can vouch for none any more ends.
    pub fn unwritten(&mut self, words: &[u64]) -> Option<Range<usize>> {
        let Self::Trusted(kernel, start) = *self else { return None };
        let pages = kernel.whole_pages(words);
        let doubts = PAGE_IS_WRITTEN | PAGE_IS_FILE | PAGE_IS_PRESENT;
        if kernel.serves(start, words) && kernel.has_page(&pages, doubts, PM_SCAN_CHECK_WPASYNC) == Some(false) {
            return Some((pages.start - start) / 8..(pages.end - start) / 8);
        }
        *self = Self::Ended;
        None
    }

    /// All the `words` have just been found equal to the copy, in a call during which the program leaves them alone.
    pub fn note_equal(&mut self, words: &[u64]) {
        let start = words.as_ptr().addr();
        *self = match *self {
            Self::Unprotected if COMPARED_WORDS.fetch_add(words.len(), SeqCst) < LEAST_COMPARED_WORDS => return,
            Self::Unprotected => Kernel::get()
                .and_then(|kernel| Some(Self::Protected(kernel, start, kernel.protect(words)?)))
                .unwrap_or(Self::Ended),
            Self::Protected(kernel, at, number) if kernel.serves(at, words) && kernel.is_unpinned(number, words) => {
                Self::Trusted(kernel, start)
            }
            _ => Self::Ended,
        };
    }
}

/// The descriptors that the child of a fork has inherited speak of its parent's memory.
pub fn leave_with_the_parent() {
    KERNEL.store(std::ptr::null_mut(), SeqCst);
}

fn status() -> Option<Status> {
    Status::from_file("/proc/thread-self/status").ok()
}

/// # Safety
/// `request` takes a pointer to a `T`, and whatever that points to is live.
unsafe fn control<T>(descriptor: RawFd, request: u32, argument: &mut T) -> Option<c_int> {
    // SAFETY: by the contract above.
    Some(unsafe { libc::ioctl(descriptor, request as _, std::ptr::from_mut(argument)) }).filter(|&result| result >= 0)
}

impl Kernel {
    fn get() -> Option<&'static Self> {
        if KERNEL.load(SeqCst).is_null() {
            _ = KERNEL.compare_exchange(std::ptr::null_mut(), Box::into_raw(Box::default()), SeqCst, SeqCst);
        }
        // SAFETY: the pointer comes from a box that is never freed.
        unsafe { KERNEL.load(SeqCst).as_ref() }?.get_or_init(Self::open).as_ref()
    }

    fn open() -> Option<Self> {
        // A filter of system calls may answer an unusual one by killing the process.
        status().filter(|status| status.seccomp == Some(0))?;
        let pagemap = File::open("/proc/self/pagemap").ok()?;
        let features = (UFFD_FEATURE_WP_ASYNC | UFFD_FEATURE_WP_UNPOPULATED).into();
        // SAFETY: the calls make and set up a descriptor of our own, and `UFFDIO_API` takes this type.
        unsafe {
            let faults = libc::syscall(libc::SYS_userfaultfd, libc::O_CLOEXEC | UFFD_USER_MODE_ONLY as c_int) as RawFd;
            if control(faults, UFFDIO_API, &mut uffdio_api { api: UFFD_API.into(), features, ioctls: 0 }).is_none() {
                libc::close(faults);
                return None;
            }
            let (pagemap, page) = (pagemap.into_raw_fd(), procfs::page_size() as usize);
            let (ranges, protections, unpinned_protections) = Default::default();
            Some(Self { faults, pagemap, page, ranges, protections, unpinned_protections })
        }
    }

    /// Whether the array is still at `start`, in the process that has opened this.
    fn serves(&self, start: usize, words: &[u64]) -> bool {
        words.as_ptr().addr() == start && Self::get().is_some_and(|own| std::ptr::eq(own, self))
    }

    /// The addresses of the pages that the array shares with nothing else.
    fn whole_pages(&self, words: &[u64]) -> Range<usize> {
        let Range { start, end } = words.as_ptr_range();
        start.addr().next_multiple_of(self.page)..end.addr() / self.page * self.page
    }

    /// Whether some page is of one of the `kinds`, among which `PAGE_IS_PRESENT` stands for its opposite.
    fn has_page(&self, pages: &Range<usize>, kinds: u32, flags: u32) -> Option<bool> {
        let mut found = page_region { start: 0, end: 0, categories: 0 };
        let mut scan = pm_scan_arg {
            size: size_of::<pm_scan_arg>() as u64,
            flags: flags.into(),
            start: pages.start as u64,
            end: pages.end as u64,
            walk_end: 0,
            vec: (&raw mut found).expose_provenance() as u64,
            vec_len: 1,
            max_pages: 1,
            category_inverted: (kinds & PAGE_IS_PRESENT).into(),
            category_mask: 0,
            category_anyof_mask: kinds.into(),
            return_mask: kinds.into(),
        };
        // SAFETY: the request takes this type, and writes at most the one region.
        unsafe { control(self.pagemap, PAGEMAP_SCAN, &mut scan) }.map(|regions| regions > 0)
    }

    /// Returns the protection's number.
    fn protect(&self, words: &[u64]) -> Option<u64> {
        let whole = Some(self.whole_pages(words)).filter(|whole| whole.len() >= LEAST_PAGES * self.page)?;
        let Range { start, end } = words.as_ptr_range();
        // With the pages at its ends, the range merges with those of the array's neighbours.
        let touched = start.addr() / self.page * self.page..end.addr().next_multiple_of(self.page);
        let is_apart = !self.has_page(&(touched.start - self.page..touched.end + self.page), PAGE_IS_WPALLOWED, 0)?;
        if is_apart && self.ranges.fetch_add(1, SeqCst) >= MOST_RANGES {
            return None;
        }
        let range = |pages: Range<usize>| uffdio_range { start: pages.start as u64, len: pages.len() as u64 };
        let mut register = uffdio_register { range: range(touched), mode: UFFDIO_REGISTER_MODE_WP.into(), ioctls: 0 };
        let mut protect = uffdio_writeprotect { range: range(whole), mode: UFFDIO_WRITEPROTECT_MODE_WP };
        // SAFETY: the requests take these types, and change no byte and no access right. The first fails where the
        // program has a `userfaultfd` of its own.
        unsafe {
            control(self.faults, UFFDIO_REGISTER, &mut register)?;
            control(self.faults, UFFDIO_WRITEPROTECT, &mut protect)?;
        }
        Some(self.protections.fetch_add(1, SeqCst))
    }

    /// Whether no pin is left from before the protection with this `number`. A later pin lifts the protection.
    fn is_unpinned(&self, number: u64, words: &[u64]) -> bool {
        if self.unpinned_protections.load(SeqCst) <= number {
            let protections = self.protections.load(SeqCst);
            // Some drivers count their pins as locked memory.
            if status().is_none_or(|status| (status.vmpin, status.vmlck) != (Some(0), Some(0))) {
                return false;
            }
            self.unpinned_protections.fetch_max(protections, SeqCst);
        }
        !is_registered_with_cuda(self.whole_pages(words).step_by(self.page))
    }
}

/// NVIDIA's driver counts its pins nowhere, so it has to be asked, if the program has loaded it.
fn is_registered_with_cuda(mut pages: impl Iterator<Item = usize>) -> bool {
    type GetAttributes = unsafe extern "C" fn(u32, *const c_int, *const *mut c_void, u64) -> c_int;
    const MEMORY_TYPE: c_int = 2;
    const NOT_INITIALIZED: c_int = 3;
    static DRIVER: OnceCell<Option<GetAttributes>> = OnceCell::new();
    // SAFETY: this loads nothing new, the handle is kept, and the symbol has this signature in every driver.
    let driver = DRIVER.get_or_try_init(|| unsafe {
        let library = libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        let symbol = (!library.is_null()).then(|| libc::dlsym(library, c"cuPointerGetAttributes".as_ptr())).ok_or(())?;
        Ok::<_, ()>(std::mem::transmute::<*mut c_void, Option<GetAttributes>>(symbol))
    });
    let Ok(&Some(get_attributes)) = driver else { return false };
    pages.any(|page| {
        let mut memory_type = 0_u32;
        // SAFETY: the one attribute is an integer, which stays zero for memory that the driver does not know.
        let status = unsafe { get_attributes(1, &MEMORY_TYPE, &(&raw mut memory_type).cast(), page as u64) };
        memory_type != 0 || ![0, NOT_INITIALIZED].contains(&status)
    })
}
