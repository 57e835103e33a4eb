// <sealjet/plan.h>: checks the pointers, which Rust cannot, and keeps the message of a failure.
#include "sealjet/src/bridge/mod.rs.h"

#include <sealjet/plan.h>

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

namespace bridge = sealjet::bridge;

struct sealjet_plan {
    bridge::PlanHandle *handle = nullptr;
    std::string description;
};

struct sealjet_buffer {
    bridge::BufferHandle *handle = nullptr;
};

namespace {

// An array, since static objects may fail after the thread's destructors have run.
thread_local std::array<char, 512> last_error{};

sealjet_status fail(sealjet_status status, const char *message, std::size_t length) {
    *std::copy_n(message, std::min(length, last_error.size() - 1), last_error.begin()) = '\0';
    return status;
}

template <typename Body>
sealjet_status status_of(Body body) noexcept {
    const auto length = std::char_traits<char>::length;
    try {
        const bridge::PlanReply reply = body();
        const auto status = static_cast<sealjet_status>(reply.status);
        return status == SEALJET_OK ? status : fail(status, reply.text.data(), reply.text.size());
    } catch (const std::invalid_argument &error) {
        return fail(SEALJET_BAD_ARGUMENT, error.what(), length(error.what()));
    } catch (const std::exception &error) {
        return fail(SEALJET_FAILED, error.what(), length(error.what()));
    }
}

static_assert(static_cast<int>(bridge::PlanStatus::Failed) == SEALJET_FAILED, "both list the same statuses");

template <typename T>
T &given(T *pointer, const char *name) {
    if (pointer == nullptr) {
        throw std::invalid_argument(std::string("sealjet: ") + name + " is null");
    }
    return *pointer;
}

template <typename Word>
rust::Slice<Word> slice(Word *words, std::size_t length, const char *name) {
    return length == 0 ? rust::Slice<Word>() : rust::Slice<Word>(&given(words, name), length);
}

void require_apart(bool are_apart) {
    if (!are_apart) {
        throw std::invalid_argument("sealjet: the operands overlap; copy one of them");
    }
}

void require_apart(rust::Slice<const std::uint64_t> read, rust::Slice<std::uint64_t> written) {
    const std::less_equal<const std::uint64_t *> precedes;
    require_apart(precedes(read.data() + read.size(), written.data()) ||
                  precedes(written.data() + written.size(), read.data()));
}

const bridge::PlanHandle &handle(const sealjet_plan *plan) {
    return *given(plan, "the plan").handle;
}

bridge::BufferHandle &handle(const sealjet_buffer *buffer) {
    return *given(buffer, "the buffer").handle;
}

// Stores the object that `fill` completes, or else null.
template <typename Object, typename Fill>
sealjet_status create(Object **place, Fill fill) {
    return status_of([&] {
        given(place, "the place for the result") = nullptr;
        auto object = std::make_unique<Object>();
        bridge::PlanReply reply = fill(*object);
        *place = reply.status == bridge::PlanStatus::Ok ? object.release() : nullptr;
        return reply;
    });
}

} // namespace

sealjet_status sealjet_plan_create(sealjet_plan **plan, size_t degree, const uint64_t *moduli, size_t modulus_count,
                                   size_t batch, const sealjet_plan_options *options) {
    return create(plan, [&](sealjet_plan &object) {
        const sealjet_plan_options chosen = options != nullptr ? *options : sealjet_plan_options{};
        const bridge::PlanRequest request = {degree,
                                             slice(moduli, modulus_count, "the list of moduli"),
                                             slice(chosen.target_moduli, chosen.target_modulus_count, "target_moduli"),
                                             batch,
                                             chosen.backend,
                                             chosen.twiddles,
                                             chosen.fusion,
                                             chosen.measure != 0};
        bridge::PlanReply reply = bridge::plan_create(request, object.handle);
        object.description = std::string(reply.text);
        return reply;
    });
}

void sealjet_plan_destroy(sealjet_plan *plan) {
    if (const std::unique_ptr<sealjet_plan> owned{plan}) {
        bridge::plan_destroy(owned->handle);
    }
}

void sealjet_buffer_destroy(sealjet_buffer *buffer) {
    if (const std::unique_ptr<sealjet_buffer> owned{buffer}) {
        bridge::buffer_destroy(owned->handle);
    }
}

const char *sealjet_plan_description(const sealjet_plan *plan) {
    return plan != nullptr ? plan->description.c_str() : "";
}

const char *sealjet_last_error() {
    return last_error.data();
}

sealjet_status sealjet_forward(const sealjet_plan *plan, uint64_t *words, size_t length) {
    return status_of([&] { return handle(plan).transform(slice(words, length, "the operand"), false); });
}

sealjet_status sealjet_inverse(const sealjet_plan *plan, uint64_t *words, size_t length) {
    return status_of([&] { return handle(plan).transform(slice(words, length, "the operand"), true); });
}

sealjet_status sealjet_multiply(const sealjet_plan *plan, uint64_t *target, const uint64_t *other, size_t length) {
    return status_of([&] {
        const auto read = slice(other, length, "the other operand");
        const auto written = slice(target, length, "the target");
        require_apart(read, written);
        return handle(plan).multiply(written, read);
    });
}

sealjet_status sealjet_convert(const sealjet_plan *plan, const uint64_t *source, size_t source_length, uint64_t *target,
                               size_t target_length) {
    return status_of([&] {
        const auto read = slice(source, source_length, "the source");
        const auto written = slice(target, target_length, "the target");
        require_apart(read, written);
        return handle(plan).convert(read, written);
    });
}

sealjet_status sealjet_upload(const sealjet_plan *plan, const uint64_t *words, size_t length, sealjet_buffer **buffer) {
    return create(buffer, [&](sealjet_buffer &object) {
        return handle(plan).upload(slice(words, length, "the operand"), object.handle);
    });
}

sealjet_status sealjet_download(const sealjet_buffer *buffer, uint64_t *words, size_t length) {
    return status_of([&] { return handle(buffer).download(slice(words, length, "the target")); });
}

sealjet_status sealjet_forward_buffer(const sealjet_plan *plan, sealjet_buffer *buffer) {
    return status_of([&] { return handle(plan).transform_buffer(handle(buffer), false); });
}

sealjet_status sealjet_inverse_buffer(const sealjet_plan *plan, sealjet_buffer *buffer) {
    return status_of([&] { return handle(plan).transform_buffer(handle(buffer), true); });
}

sealjet_status sealjet_multiply_buffer(const sealjet_plan *plan, sealjet_buffer *target, const sealjet_buffer *other) {
    return status_of([&] {
        require_apart(&handle(target) != &handle(other));
        return handle(plan).multiply_buffer(handle(target), handle(other));
    });
}

sealjet_status sealjet_convert_buffer(const sealjet_plan *plan, const sealjet_buffer *source, sealjet_buffer **target) {
    return create(target,
                  [&](sealjet_buffer &object) { return handle(plan).convert_buffer(handle(source), object.handle); });
}

uint64_t sealjet_device_address(const sealjet_buffer *buffer) {
    return buffer != nullptr ? buffer->handle->device_address() : 0;
}

sealjet_status sealjet_synchronize() {
    return status_of([] {
        bridge::synchronize();
        return bridge::PlanReply{};
    });
}
