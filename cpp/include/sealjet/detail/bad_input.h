// The hooks that refuse input on which SEAL would crash, leak or allocate without bound. Not for use by programs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <istream>
#include <string>
#include <utility>

namespace seal {
class Ciphertext;
class GaloisKeys;
class KSwitchKeys;
class RelinKeys;
class SEALContext;
} // namespace seal

namespace sealjet::detail {

// Lets `read` have what follows a header in `stream`, and inflates only what it asks for. `mode` and `size` are the
// header's. Returns false, having done nothing, unless the mode is zlib or zstd.
bool read_inflated(std::istream &stream, unsigned mode, std::uint64_t size, bool wipes,
                   const std::function<void(std::istream &)> &read);

// The mark says that the stream's next array belongs to an object that has no words.
void mark_as_empty(std::istream &stream);
bool take_empty_mark(std::istream &stream);

// Fails as a read would, unless the stream has the items that an array is about to make room for.
void require_input(std::istream &stream, std::size_t items, std::size_t item_bytes);

// Reads the members of a set of keys, with no more memory than the input justifies.
void load_keys(seal::KSwitchKeys &target, const seal::SEALContext &context, std::istream &stream);

// Spans a load that replaces both members of a set of keys, and puts the old ones back if it throws.
template <typename Keys, typename Id>
class UndoOnThrow {
public:
    UndoOnThrow(Keys &keys, Id &id) noexcept : keys_(keys), id_(id), old_keys_(std::move(keys)), old_id_(id) {}
    UndoOnThrow(const UndoOnThrow &) = delete;
    UndoOnThrow &operator=(const UndoOnThrow &) = delete;

    ~UndoOnThrow() {
        if (std::uncaught_exceptions() > exceptions_) {
            keys_ = std::move(old_keys_);
            id_ = old_id_;
        }
    }

private:
    Keys &keys_;
    Id &id_;
    Keys old_keys_;
    Id old_id_;
    int exceptions_ = std::uncaught_exceptions();
};

// A load transforms a BGV ciphertext that is not in NTT form, which would hide its unreduced words from the check.
void check_before_transform(const seal::SEALContext &context, const seal::Ciphertext &loaded);

// These leave an operand or a key of another context to SEAL's own checks, which come next.
void check_relinearization(const seal::SEALContext &context, const seal::Ciphertext &operand,
                           const seal::RelinKeys &keys, std::size_t final_size);
void check_rotation(const seal::SEALContext &context, const seal::Ciphertext &operand, const seal::GaloisKeys &keys,
                    std::uint32_t element);
void refuse_empty(const seal::SEALContext &context, const seal::Ciphertext &operand);

// Of a polynomial in the form "1x^4 + Fx^2".
void check_exponents(const std::string &polynomial);

} // namespace sealjet::detail
