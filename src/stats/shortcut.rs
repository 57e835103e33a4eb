//! The ways in which work or traffic is saved. `docs/internals/shortcuts.md` describes the main ones.

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumCount, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Shortcut {
    /// A pointwise call became terms of a later call's sum, and its result was never stored.
    FusedCall,
    /// A sum or product was formed in the working memory of the step that takes it, as a relinearization does.
    FusedSource,
    /// A constant plaintext entered a sum as one word for each prime.
    Scalar,
    /// A value with primes dropped was read from the words of the value that has them all.
    LimbView,
    /// An inverse transform was shared with the other terms of a sum.
    SharedInverse,
    /// A forward transform that was still at hand served another product.
    SharedTransform,
    /// A factor in coefficient form kept its transform for later flushes.
    KeptTransform,
    /// A BFV product took the extension of a factor from another product.
    SharedFactor,
    /// A product in coefficient form ran as one step with its transforms.
    FusedTransforms,
    /// Primes were dropped from an encoding before it was computed.
    ShortEncoding,
    /// A product took the encoding of one period of a message that repeats.
    PeriodicEncoding,
    /// A step ran in one batch with others.
    BatchedStep,
    /// A copy shares the value of its source.
    SharedCopy,
    /// An array that the program holds a pointer into still had the words of its snapshot.
    UnchangedOperand,
    /// The kernel vouched for the pages of such an array, so only its ends were compared.
    UnwrittenPages,
    /// A plaintext was known not to be zero without being computed.
    KnownNonzero,
    /// A save or a load used the state of zlib or zstd that an earlier one had set up.
    KeptCodec,
    /// An operand that was about to be overwritten went to the device, and was not copied on the host.
    EarlyUpload,
    /// A seeded load left its second polynomial to whoever would need it first.
    UnexpandedLoad,
    /// Half of a ciphertext or of a key's entry was expanded on the device from its seed, and not uploaded.
    ExpandedSeed,
    /// A load from memory checked its words and sent them to a device in one pass.
    DirectLoad,
    /// Several cores copied a long read from memory.
    SharedRead,
    /// An entry of a key was kept as its seed and its packed first polynomial.
    CompactEntry,
    /// Such an entry was unpacked for a key switch, with only the limbs of its level.
    CutEntry,
    /// Room was made on a full device for the next key, which could then go up while the steps before it ran.
    KeyAhead,
    /// A load shares the values of an earlier load of the same bytes.
    ReusedLoad,
    /// A rotation took its transformed digits from an earlier rotation of the same ciphertext.
    HoistedRotation,
    /// A key switch ran in one batch with those of other threads.
    JoinedSwitch,
    /// A key switch used a prepared key.
    DecomposedKey,
    /// A key switch was a term of a sum that multiplied by its key only once.
    SummedSwitch,
    /// A key switch and its rescale were one division.
    MergedDivision,
    /// A rotation was a term of a sum that transformed the remainders of all its terms once.
    SummedRemainder,
    /// A rotation went straight into its product with a plaintext, and was never stored.
    FusedRotation,
    /// A result's shadow predicted that it is not transparent, so its call did not wait.
    PredictedCheck,
    /// A program ran that had been compiled for earlier calls.
    CachedProgram,
    /// An executor ran a program, while the thread that had recorded it was free to go on.
    BackgroundRun,
    /// A result that had outlived most of its batch got a block of device memory of its own.
    CompactedResult,
    /// A modulus was tested for primality with fixed bases, and so with no random draws.
    DecidedPrimality,
    /// Code that sealjet had not replaced, such as a fork's decoding, had its residues turned into integers.
    AssistedComposition,
    /// Such code had the FFT of the CKKS encoder done for it.
    AssistedFft,
}
