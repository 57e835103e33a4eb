#include "call/tape.h"

#include "client/randomness.h"

#include <algorithm>
#include <utility>

namespace sealjet::detail {
namespace {

std::shared_ptr<seal::UniformRandomGenerator> create_as_program(seal::UniformRandomGeneratorFactory &factory) {
    const ProgramScope scope;
    auto generator = factory.create();
    auto *const address = generator.get();
    return {address, ReleaseAsProgram{std::move(generator)}};
}

} // namespace

template <typename Work>
auto Tape::record(const Work &work) {
    if (failure_) {
        std::rethrow_exception(failure_);
    }
    // With the tape set aside, SEAL's hooked function runs its own body.
    const ProgramScope scope;
    try {
        return work();
    } catch (...) {
        failure_ = std::current_exception();
        throw;
    }
}

void Tape::rewind() noexcept {
    position_ = 0;
    for (Track &track : tracks_) {
        track.position = 0;
    }
}

Tape::Track *Tape::find(const seal::UniformRandomGenerator &generator) {
    const auto found = std::find_if(tracks_.begin(), tracks_.end(),
                                    [&](const Track &track) { return track.generator.get() == &generator; });
    return found == tracks_.end() ? nullptr : &*found;
}

std::shared_ptr<seal::UniformRandomGenerator> Tape::create(seal::UniformRandomGeneratorFactory &factory) {
    if (position_ == created_.size()) {
        const auto generator = record([&] { return create_as_program(factory); });
        const bool is_private = private_stream(generator).kind != bridge::StreamKind::None;
        created_.push_back(generator);
        if (generator != nullptr && find(*generator) == nullptr) {
            tracks_.push_back({generator, seal::DynArray<seal::seal_byte>(pool_), 0, is_private});
        }
    }
    return created_[position_++];
}

bool Tape::was_private(const std::shared_ptr<seal::UniformRandomGenerator> &generator) {
    const Track *track = generator != nullptr ? find(*generator) : nullptr;
    return track != nullptr && track->was_private;
}

void Tape::generate(seal::UniformRandomGenerator &generator, std::size_t count, seal::seal_byte *bytes) {
    Track *track = find(generator);
    if (track == nullptr) {
        // The call made this generator from a seed, and so will the other run.
        const ProgramScope scope;
        return generator.generate(count, bytes);
    }
    const std::size_t recorded = track->bytes.size();
    const std::size_t end = track->position + count;
    if (end > recorded) {
        if (end > track->bytes.capacity()) {
            track->bytes.reserve(2 * end);
        }
        record([&] { generator.generate(end - recorded, track->bytes.begin() + recorded); });
        track->bytes.resize(end, false);
    }
    std::copy_n(track->bytes.cbegin() + std::exchange(track->position, end), count, bytes);
}

std::shared_ptr<seal::UniformRandomGenerator> create_in_scope(seal::UniformRandomGeneratorFactory &factory) {
    return current_tape != nullptr ? current_tape->create(factory) : create_as_program(factory);
}

void generate_on_tape(seal::UniformRandomGenerator &generator, std::size_t count, void *bytes) {
    current_tape->generate(generator, count, static_cast<seal::seal_byte *>(bytes));
}

} // namespace sealjet::detail
