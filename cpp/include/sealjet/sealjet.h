// Optional control of sealjet. A SEAL program needs none of this.
#pragma once

#include <cstdint>
#include <string>

namespace seal {
class Ciphertext;
class KSwitchKeys;
class Plaintext;
class PublicKey;
class SEALContext;
} // namespace seal

namespace sealjet {

/// Counts for the whole process, since its start or the last reset_statistics().
struct Statistics {
    /// The backend that took the latest call, or else the setting: "cuda", "cpu", "emulated", "off" or "auto".
    std::string backend;
    /// Evaluator, encoder and encryptor calls that a backend computed.
    std::uint64_t accelerated_calls = 0;
    /// Those of the accelerated calls that ran on the GPU or its emulator.
    std::uint64_t device_calls = 0;
    /// Calls that were left to SEAL's code. With the backend off, none is counted.
    std::uint64_t declined_calls = 0;
    /// Calls of SEAL's own NTT functions that ran in sealjet's CPU code.
    std::uint64_t host_transforms = 0;
    /// Ciphertexts, plaintexts, keys and encoder values sent to the device. Tables are counted apart.
    std::uint64_t bytes_uploaded = 0;
    std::uint64_t bytes_downloaded = 0;
    /// The part of both that was moved only because the program took a pointer to the words.
    std::uint64_t coherence_bytes = 0;
    /// Bytes that left the device to make room.
    std::uint64_t evicted_bytes = 0;
    /// Precomputed tables on the device now.
    std::uint64_t table_bytes = 0;
    /// All device memory that sealjet holds now, and the most that it has held.
    std::uint64_t device_bytes = 0;
    std::uint64_t peak_device_bytes = 0;
    /// As host_transforms, for SEAL's other functions on one polynomial, such as dyadic_product_coeffmod.
    std::uint64_t host_polynomials = 0;
    /// How often recorded calls were run, and how often the host waited for a device to check a result.
    std::uint64_t flushes = 0;
    std::uint64_t waits = 0;
};

/// Overrides a setting for all threads, by the name and value of its environment variable, as in
/// configure("SEALJET_BACKEND", "cpu"). Existing SEAL objects stay valid.
/// Throws std::invalid_argument for an unknown name or value, and std::runtime_error for a backend or an instruction
/// set that this machine lacks. The old value then stays.
void configure(const std::string &name, const std::string &value);

/// The current value of a setting, in a form that configure() takes.
std::string setting(const std::string &name);

Statistics statistics();

/// The report that SEALJET_STATS writes, with the detail per operation and reason.
std::string statistics_json();

void reset_statistics();

/// Starts the upload now, so that the first call with the object does not wait for it. Under `auto` this also starts
/// the GPU. It does nothing without one, when the device is full, or for an object whose pointer the program holds.
/// Throws std::invalid_argument for an object that is not valid for the context.
void prefetch(const seal::SEALContext &context, const seal::Ciphertext &ciphertext);
void prefetch(const seal::SEALContext &context, const seal::Plaintext &plain);
void prefetch(const seal::SEALContext &context, const seal::PublicKey &key);
/// Every key of a seal::RelinKeys or a seal::GaloisKeys.
void prefetch(const seal::SEALContext &context, const seal::KSwitchKeys &keys);

/// Computes every value that is still pending, and waits until the device has finished. It throws SEAL's
/// exception if a live value depends on a transparent result that its own call did not foresee.
void synchronize();

} // namespace sealjet
