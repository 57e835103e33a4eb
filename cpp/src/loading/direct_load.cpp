// Offers the words of a load from memory to a device, which checks and takes them in one pass.
#include "call/level.h"

#include <seal/util/streambuf.h>
#include <sealjet/detail/memory.h>

namespace sealjet::detail {

DirectLoad::~DirectLoad() {
    if (buffer_ != nullptr) {
        buffer_->sealjet_load_ = nullptr;
    }
}

template <typename Object>
void DirectLoad::expect(Object &loaded, std::size_t polys) {
    // The host goes on to read keys, and the coefficients of what is not in NTT form.
    if (loaded.is_ntt_form() && loaded.parms_id() != context_.key_parms_id()) {
        buffer_ = dynamic_cast<seal::util::ArrayGetBuffer *>(stream_.rdbuf());
    }
    if (buffer_ != nullptr) {
        parms_id_ = &loaded.parms_id();
        array_ = &loaded.dyn_array();
        polys_ = polys;
        buffer_->sealjet_load_ = this;
    }
}

void DirectLoad::expect(seal::Ciphertext &loaded) {
    expect(loaded, loaded.size());
}

void DirectLoad::expect(seal::Plaintext &loaded) {
    expect(loaded, 1);
}

bool DirectLoad::takes(const char *from, const char *to, std::size_t count) const {
    // A transfer of its own takes as long as copying less would.
    constexpr std::size_t least_bytes = 64 << 10;
    if (count < least_bytes || !may_assist()) {
        return false;
    }
    const Level level(context_, *parms_id_);
    const bridge::Site site = level.site({}, polys_);
    const bridge::Array target = ArrayAccess::view(const_cast<Words &>(*array_));
    const rust::Slice<const std::uint8_t> bytes(reinterpret_cast<const std::uint8_t *>(from), count);
    // Other reads are of half a seeded ciphertext, or of an array that is compressed by itself.
    const bool is_whole = to == reinterpret_cast<const char *>(target.words) &&
                          count == polys_ * level.limbs() * level.degree() * sizeof(std::uint64_t);
    return is_whole && site.context != nullptr &&
           across_bridge([&] { return bridge::load_to_device(site, target, bytes); });
}

} // namespace sealjet::detail
