//! The functions that the C++ adapter calls. No panic leaves them.
#![allow(unsafe_code)]

mod arrays;
mod client;
mod control;
mod encoder_parts;
mod loads;
mod operations;
mod plans;
mod polynomials;
mod process;
mod profiler;
mod sampling;
mod secrets;
mod transforms;

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use self::arrays::*;
use self::client::*;
use self::control::*;
use self::encoder_parts::*;
use self::loads::*;
use self::operations::*;
use self::plans::*;
use self::polynomials::*;
use self::sampling::*;
use self::secrets::*;
use self::transforms::*;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::runtime::gate;
use crate::store::take_owed_exception;
use crate::system::memory;

#[cxx::bridge(namespace = "sealjet::bridge")]
mod ffi {
    /// A `DynArray<uint64_t>`. The adapter keeps it alive for the call, and unshared if it is a target.
    #[derive(Clone, Copy)]
    struct Array {
        /// Null unless it is a target.
        owner: *mut u8,
        mirror: *mut u8,
        words: *mut u64,
        len: usize,
        capacity: usize,
        /// Its pool wipes its memory. Only operands and targets tell.
        is_wiped: bool,
    }

    /// Where a call computes: its context, its operation's number, and the shape of its main operand.
    #[derive(Clone, Copy)]
    struct Site {
        context: *const Context,
        operation: u8,
        polys: usize,
        limbs: usize,
    }

    /// As `ir::Details`.
    struct Details {
        is_ntt_form: bool,
        corrections: [u64; 2],
        galois_element: u32,
    }

    /// The reasons for which the adapter itself leaves a call to SEAL.
    enum Decline {
        InvalidInput,
        UnreducedCoefficients,
        UnsupportedSize,
        UnusualFloats,
        ChangedCode,
    }

    /// The settings that the hooks act on themselves.
    struct Mode {
        is_off: bool,
        verifies: bool,
        encodes_portably: bool,
        reuses: bool,
    }

    struct Parameters<'a> {
        /// As in `seal::scheme_type`.
        scheme: u8,
        is_ntt_form: bool,
        checks_transparency: bool,
        log_degree: u32,
        primes: &'a [u64],
        roots: &'a [u64],
        plain_modulus: u64,
    }

    enum StreamKind {
        None,
        Blake2xb,
        Shake256,
    }

    /// The seed of one of SEAL's two generators, or nothing.
    #[derive(Clone, Copy)]
    struct Stream {
        kind: StreamKind,
        seed: [u64; 8],
    }

    /// The randomness of a symmetric encryption.
    #[derive(Clone, Copy)]
    struct Draw {
        uniform: Stream,
        noise: Stream,
        /// If the noise has no stream, its N values start here among those that were drawn.
        drawn_at: usize,
    }

    /// Entry `limb` of the switching key for a power of the secret key or for a Galois element. With both zero, it is
    /// of the key for the call's `old_key`, or a public key if that is empty.
    struct KeyEntry {
        target: Array,
        limb: usize,
        power: u32,
        galois_element: u32,
    }

    /// A `BatchEncoder`'s tables, and the type of the program's values.
    struct Batching<'a> {
        root: u64,
        positions: &'a [usize],
        slots: &'a [u32],
        is_signed: bool,
    }

    enum Pointwise {
        Reduce,
        Negate,
        Add,
        Subtract,
        Multiply,
        Shift,
    }

    /// A call of one of SEAL's functions on a polynomial. If `second` is null, `scalar` takes its place.
    struct PolynomialCall {
        target: *mut u64,
        first: *const u64,
        second: *const u64,
        scalar: u64,
        len: usize,
        modulus: u64,
    }

    enum Transparency {
        Transparent,
        Opaque,
        AskTheHost,
    }

    /// Which exception a failure becomes.
    enum Failure {
        BadAlloc,
        Transparent,
        Other,
    }

    enum Refusal {
        None,
        BadSetting,
        Failure,
    }

    /// The outcome of a call whose failures become more than one type of exception.
    struct Reply {
        refusal: Refusal,
        text: String,
    }

    struct Row {
        label: String,
        text: String,
    }

    struct Totals {
        backend: String,
        accelerated_calls: u64,
        device_calls: u64,
        declined_calls: u64,
        host_transforms: u64,
        host_polynomials: u64,
        bytes_uploaded: u64,
        bytes_downloaded: u64,
        coherence_bytes: u64,
        evicted_bytes: u64,
        table_bytes: u64,
        device_bytes: u64,
        peak_device_bytes: u64,
        flushes: u64,
        waits: u64,
    }

    /// As `sealjet_status`.
    enum PlanStatus {
        Ok,
        BadDegree,
        BadModuli,
        BadBatch,
        BadLength,
        UnreducedWord,
        ForeignBuffer,
        BadArgument,
        Unavailable,
        OutOfDeviceMemory,
        Failed,
    }

    struct PlanReply {
        status: PlanStatus,
        text: String,
    }

    struct PlanRequest<'a> {
        degree: usize,
        moduli: &'a [u64],
        target_moduli: &'a [u64],
        batch: usize,
        backend: i32,
        twiddles: i32,
        fusion: i32,
        measures: bool,
    }

    extern "Rust" {
        fn check_environment() -> Reply;
        fn has_read_environment() -> bool;
        fn configure(name: &[u8], value: &[u8]) -> Reply;
        fn setting(name: &[u8]) -> Reply;
        /// That of the error which this thread has been given last.
        fn last_failure() -> Failure;
        fn mode() -> Mode;
        fn totals() -> Totals;
        fn calls_left_to_changed_code() -> u64;
        fn statistics_json() -> String;
        fn reset_statistics();
        fn flush() -> Result<()>;
        fn synchronize() -> Result<()>;
        fn version() -> &'static str;
        fn describe_machine() -> Result<Vec<Row>>;
    }

    extern "Rust" {
        unsafe fn mirror_destroy(mirror: *mut u8);
        unsafe fn mirror_forget_pointers(mirror: *const u8);
        unsafe fn mirror_is_transparent(mirror: *const u8, poly_len: usize) -> Result<Transparency>;
        unsafe fn mirror_is_surely_nonzero(mirror: *const u8) -> Result<bool>;
        unsafe fn mirror_count_words(mirror: *const u8, counts: &mut [usize; 2]) -> Result<bool>;
        fn array_access(array: Array, writes: bool, exposes: bool) -> Result<()>;
        fn array_lend(array: Array) -> Result<()>;
        unsafe fn mirror_mark_secret(mirror: *const u8);
        fn note_decryption(plain: Array);
        fn note_decoding(plain: Array, parts: &[f64], is_complex: bool);
        fn note_saved(ciphertext: Array);
        fn note_loaded(ciphertext: Array);
        fn take_owed_exception() -> bool;
        fn array_copy(source: Array, target: Array) -> Result<bool>;
    }

    extern "Rust" {
        type LoadHistory;

        fn new_load_history() -> Box<LoadHistory>;
        fn note(self: &mut LoadHistory, fingerprint: u64, size: usize, kept: &mut SharedPtr<KeptLoad>) -> Result<bool>;
        fn keep(self: &mut LoadHistory, fingerprint: u64, kept: SharedPtr<KeptLoad>, bytes: usize) -> Result<()>;
        fn count_reused_load();
        fn count_kept_codec();
        fn copy_input(from: &[u8], to: &mut [u8]) -> Result<bool>;
    }

    extern "Rust" {
        type HostTransform;

        fn new_host_transform(prime: u64, root: u64, log_degree: u32) -> Box<HostTransform>;
        fn run(self: &HostTransform, words: &mut [u64], is_inverse: bool) -> Result<bool>;

        unsafe fn run_pointwise(function: Pointwise, call: &PolynomialCall) -> Result<bool>;
        fn compose(words: &mut [u64], primes: &[u64]) -> Result<bool>;
        fn run_fft(points: &mut [f64], roots: &[f64], inverse_scale: &[f64]) -> Result<bool>;
    }

    extern "Rust" {
        type TablesShare;

        fn is_prime(value: u64) -> bool;
        fn minimal_root(prime: u64, log_degree: u32) -> u64;
        fn share_tables(prime: u64, root: u64, log_degree: u32) -> Result<Box<TablesShare>>;
        fn powers(self: &TablesShare, is_inverse: bool) -> &[u64];
    }

    extern "Rust" {
        fn fill_stream(stream: &Stream, offset: u64, bytes: &mut [u8]) -> Result<()>;
        fn sample_small(is_ternary: bool, bytes: &[u8], values: &mut [i8]) -> Result<()>;
        fn write_residues(values: &[i8], prime: u64, words: &mut [u64]);
    }

    extern "Rust" {
        type PlanHandle;
        type BufferHandle;

        unsafe fn plan_create(request: PlanRequest, place: &mut *mut PlanHandle) -> PlanReply;
        unsafe fn plan_destroy(plan: *mut PlanHandle);
        unsafe fn buffer_destroy(buffer: *mut BufferHandle);
        fn transform(self: &PlanHandle, words: &mut [u64], is_inverse: bool) -> PlanReply;
        fn multiply(self: &PlanHandle, target: &mut [u64], other: &[u64]) -> PlanReply;
        fn convert(self: &PlanHandle, source: &[u64], target: &mut [u64]) -> PlanReply;
        unsafe fn upload(self: &PlanHandle, words: &[u64], place: &mut *mut BufferHandle) -> PlanReply;
        fn transform_buffer(self: &PlanHandle, buffer: &mut BufferHandle, is_inverse: bool) -> PlanReply;
        fn multiply_buffer(self: &PlanHandle, target: &mut BufferHandle, other: &BufferHandle) -> PlanReply;
        unsafe fn convert_buffer(self: &PlanHandle, source: &BufferHandle, place: &mut *mut BufferHandle) -> PlanReply;
        fn download(self: &BufferHandle, words: &mut [u64]) -> PlanReply;
        fn device_address(self: &BufferHandle) -> u64;
    }

    // Each operation returns whether it was done. If not, nothing has changed, and SEAL's code has to run.
    extern "Rust" {
        type Context;

        fn new_context(parameters: Parameters) -> Result<*mut Context>;
        unsafe fn destroy_context(context: *mut Context);
        fn operation_name(operation: u8) -> &'static str;
        fn count_declined(operation: u8, reason: Decline);
        fn end_declined_call();
        fn prefetch(site: Site, is_modulo_t: bool, arrays: &[Array]) -> Result<()>;

        fn rounds_to_nearest() -> bool;
        fn load_to_device(site: Site, target: Array, from: &[u8]) -> Result<bool>;
        fn is_reduced(site: Site, array: Array, is_modulo_t: bool) -> Result<bool>;

        fn evaluate(site: Site, target: Array, inputs: &[Array], details: &mut Details) -> Result<bool>;

        fn adopt_slot_tables(site: Site, forward: &[f64], inverse: &[f64], index_map: &[usize]) -> Result<bool>;
        fn encode(site: Site, target: Array, parts: &[f64], is_complex: bool, scale: f64, bits: u32) -> Result<bool>;
        fn encode_real(site: Site, target: Array, value: f64, scale: f64, bits: u32) -> Result<bool>;
        fn encode_integer(site: Site, target: Array, value: i64, bits: u32) -> Result<bool>;
        fn decode(site: Site, plain: Array, scale: f64, parts: &mut [f64]) -> Result<bool>;
        fn encode_batch(site: Site, target: Array, batching: Batching, words: &[u64]) -> Result<bool>;
        fn decode_batch(site: Site, plain: Array, batching: Batching, words: &mut [u64]) -> Result<bool>;

        fn encrypt(site: Site, target: Array, key_and_plain: &[Array], stream: &Stream, drawn: &[i8]) -> Result<bool>;
        fn encrypt_symmetric(
            site: Site,
            target: Array,
            plain: &[Array],
            secret: &[u64],
            draw: &Draw,
            drawn: &[i8],
            is_seeded: bool,
        ) -> Result<bool>;
        fn make_keys(
            site: Site,
            secret: &[u64],
            old_key: &[u64],
            entries: &[KeyEntry],
            draws: &[Draw],
            drawn: &[i8],
            saves_seed: bool,
        ) -> Result<bool>;
        fn expand_seed(site: Site, target: Array, stream: &Stream, is_ntt_form: bool) -> Result<bool>;
        fn decrypt(
            site: Site,
            target: Array,
            encrypted: Array,
            secret: &[u64],
            gamma: u64,
            correction: u64,
        ) -> Result<bool>;
        fn measure_noise(site: Site, encrypted: Array, secret: &[u64], bits: &mut u32) -> Result<bool>;
    }

    unsafe extern "C++" {
        include!("callbacks.h");

        type KeptLoad;

        /// The build's list of what the tree has changed, as JSON.
        fn changed_code() -> &'static str;

        /// Makes the thread the program's again, whatever SEAL's code was doing on it.
        fn leave_scopes();

        /// # Safety
        /// `owner` is a target's.
        unsafe fn resize_array(owner: *mut u8, len: usize, keeps_words: bool) -> Result<*mut u64>;

        /// # Safety
        /// As above.
        unsafe fn exchange_memory(owner: *mut u8) -> Result<*mut u64>;
    }
}

thread_local!(static LAST_FAILURE: Cell<ffi::Failure> = const { Cell::new(ffi::Failure::Other) });

fn last_failure() -> ffi::Failure {
    LAST_FAILURE.get()
}

/// cxx hands only an error's text to C++, so its kind waits here.
#[cold]
fn note_failure(error: &Error) {
    LAST_FAILURE.set(match error {
        Error::OutOfHostMemory { .. } => ffi::Failure::BadAlloc,
        Error::Transparent => ffi::Failure::Transparent,
        _ => ffi::Failure::Other,
    });
}

/// Runs the body of an entry point, and turns a panic or a refused allocation into an error.
#[inline]
fn catching_panics<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    if gate::is_abandoned() {
        return Err(Error::Interrupted).inspect_err(note_failure);
    }
    let _gate = gate::enter();
    let outcome = catch_unwind(AssertUnwindSafe(|| memory::catching(body))).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
        Err(Error::Internal(text.unwrap_or("a panic").into()))
    });
    outcome.inspect_err(note_failure)
}

impl From<cxx::Exception> for Error {
    fn from(exception: cxx::Exception) -> Self {
        Self::Host(exception.what().into())
    }
}
