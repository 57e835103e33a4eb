// <sealjet/sealjet.h>, and errors on their way from Rust.
#include "adapter.h"

#include <sealjet/detail/call.h>
#include <sealjet/detail/machine.h>
#include <sealjet/sealjet.h>

#include <memory>
#include <stdexcept>
#include <utility>

namespace sealjet {
namespace {

// A plain pointer, since static objects may call sealjet after the thread's destructors have run.
thread_local std::exception_ptr *kept_exception = nullptr;

rust::Slice<const std::uint8_t> bytes(const std::string &text) {
    return {reinterpret_cast<const std::uint8_t *>(text.data()), text.size()};
}

std::string text_or_throw(const bridge::Reply &reply) {
    if (reply.refusal != bridge::Refusal::None) {
        detail::tell_c_api(std::string(reply.text).c_str(), true);
    }
    if (reply.refusal == bridge::Refusal::BadSetting) {
        throw std::invalid_argument(std::string(reply.text));
    }
    if (reply.refusal == bridge::Refusal::Failure) {
        throw std::runtime_error(std::string(reply.text));
    }
    return std::string(reply.text);
}

} // namespace

rust::Str bridge::changed_code() {
    return
#include <sealjet/changes.inc>
        ;
}

void bridge::keep_exception() noexcept {
    delete std::exchange(kept_exception, new (std::nothrow) std::exception_ptr(std::current_exception()));
}

void detail::refuse_transparent_result() {
    throw std::logic_error("result ciphertext is transparent");
}

void detail::raise(const rust::Error &error) {
    if (const std::unique_ptr<std::exception_ptr> kept{std::exchange(kept_exception, nullptr)}) {
        std::rethrow_exception(*kept);
    }
    if (bridge::last_failure() == bridge::Failure::BadAlloc) {
        throw std::bad_alloc();
    }
    if (bridge::last_failure() == bridge::Failure::Transparent) {
        refuse_transparent_result();
    }
    tell_c_api(error.what(), true);
    throw std::runtime_error(error.what());
}

void detail::check_environment() {
    text_or_throw(bridge::check_environment());
}

std::string detail::version() {
    return std::string(bridge::version());
}

std::vector<std::pair<std::string, std::string>> detail::describe_machine() {
    std::vector<std::pair<std::string, std::string>> rows;
    for (const bridge::Row &row : across_bridge(bridge::describe_machine)) {
        rows.emplace_back(row.label, row.text);
    }
    return rows;
}

void detail::flush() {
    across_bridge(bridge::flush);
}

std::uint64_t detail::calls_left_to_changed_code() {
    return bridge::calls_left_to_changed_code();
}

void configure(const std::string &name, const std::string &value) {
    text_or_throw(bridge::configure(bytes(name), bytes(value)));
}

std::string setting(const std::string &name) {
    return text_or_throw(bridge::setting(bytes(name)));
}

Statistics statistics() {
    const bridge::Totals totals = bridge::totals();
    Statistics result;
    result.backend = std::string(totals.backend);
    result.accelerated_calls = totals.accelerated_calls;
    result.device_calls = totals.device_calls;
    result.declined_calls = totals.declined_calls;
    result.host_transforms = totals.host_transforms;
    result.host_polynomials = totals.host_polynomials;
    result.bytes_uploaded = totals.bytes_uploaded;
    result.bytes_downloaded = totals.bytes_downloaded;
    result.coherence_bytes = totals.coherence_bytes;
    result.evicted_bytes = totals.evicted_bytes;
    result.table_bytes = totals.table_bytes;
    result.device_bytes = totals.device_bytes;
    result.peak_device_bytes = totals.peak_device_bytes;
    result.flushes = totals.flushes;
    result.waits = totals.waits;
    return result;
}

std::string statistics_json() {
    return std::string(bridge::statistics_json());
}

void reset_statistics() {
    bridge::reset_statistics();
}

void synchronize() {
    detail::across_bridge(bridge::synchronize);
}

} // namespace sealjet
