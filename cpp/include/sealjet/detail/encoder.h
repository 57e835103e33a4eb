// The hooks in the templates of seal::CKKSEncoder. Not for use by programs.
//
// Those templates are compiled with the program's flags, which may fuse or reorder floating-point operations and so
// change their results. The backends give the bits of a default x86-64 build. So before they take a call, the program's
// own compiled code is run on test values, and has to give those bits too.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// The test is only worth something if calls run the very machine code that was tested, and no inlined or specialised
// copy of it. The library's own copy, for SEALJET_ENCODING=portable, is the opposite: all inlined, and with no hooks.
#if defined(SEALJET_PORTABLE_COPY)
#define SEALJET_ONE_COPY
#define SEALJET_HOOKS_ENCODER false
#elif defined(__clang__)
#define SEALJET_ONE_COPY __attribute__((noinline))
#define SEALJET_HOOKS_ENCODER true
#else
#define SEALJET_ONE_COPY __attribute__((noipa))
#define SEALJET_HOOKS_ENCODER true
#endif

namespace seal {
class CKKSEncoder;
class MemoryPoolHandle;
class Plaintext;
} // namespace seal

namespace sealjet::detail {

using ParmsId = std::array<std::uint64_t, 4>;

// T is double or std::complex<double>.
template <typename T>
using Encode = void(const seal::CKKSEncoder &encoder, const T *values, std::size_t count, const ParmsId &parms_id,
                    double scale, seal::Plaintext &target, const seal::MemoryPoolHandle &pool);
template <typename T>
using Decode = void(const seal::CKKSEncoder &encoder, const seal::Plaintext &plain, T *values,
                    const seal::MemoryPoolHandle &pool);

// The adapter's way to an encoder's private members. SEAL 4.0 declares none of its functions const.
struct EncoderAccess {
    template <typename T, typename Encoder = seal::CKKSEncoder>
    static void encode(const Encoder &encoder, const T *values, std::size_t count, const ParmsId &parms_id,
                       double scale, seal::Plaintext &target, const seal::MemoryPoolHandle &pool) {
        const_cast<Encoder &>(encoder).encode_internal(values, count, parms_id, scale, target, pool);
    }

    template <typename T, typename Encoder = seal::CKKSEncoder>
    static void decode(const Encoder &encoder, const seal::Plaintext &plain, T *values,
                       const seal::MemoryPoolHandle &pool) {
        const_cast<Encoder &>(encoder).decode_internal(plain, values, pool);
    }

    struct Tables;
};

// Whether a call that no backend took has to run the library's copy of SEAL's code, and not the program's.
bool wants_portable_code();

template <typename T>
void encode_portably(const seal::CKKSEncoder &encoder, const T *values, std::size_t count, const ParmsId &parms_id,
                     double scale, seal::Plaintext &target, const seal::MemoryPoolHandle &pool);
template <typename T>
void decode_portably(const seal::CKKSEncoder &encoder, const seal::Plaintext &plain, T *values,
                     const seal::MemoryPoolHandle &pool);

} // namespace sealjet::detail
