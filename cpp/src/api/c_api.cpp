// Turns the failures in a call of SEAL's C API into error codes. Its own code catches only what stock SEAL throws.
#include "adapter.h"

#include <seal/c/defines.h>
#include <sealjet/detail/c_api.h>

#include <array>
#include <cstdio>
#include <new>
#include <stdexcept>

namespace sealjet::detail {
namespace {

// It has no destructor, since static objects may use SEAL after the thread's destructors have run. The C API takes no
// callbacks, so no code of the program's runs during a call.
struct CApiCall {
    std::array<char, 512> message;
    bool is_running;
    bool has_lost_words;
};

__thread CApiCall c_api_call;

} // namespace

bool tell_c_api(const char *message, bool is_thrown) noexcept {
    if (c_api_call.is_running && !c_api_call.has_lost_words) {
        (void)std::snprintf(c_api_call.message.data(), c_api_call.message.size(), "%s", message);
        c_api_call.has_lost_words = !is_thrown;
    }
    return c_api_call.is_running;
}

long call_from_c(long (*call)(const void *), const void *body) {
    // One function of the C API may call another.
    if (c_api_call.is_running) {
        return call(body);
    }
    c_api_call.message.front() = '\0';
    c_api_call.is_running = true;
    c_api_call.has_lost_words = false;
    const auto fail = [](const std::exception &error, long code) {
        tell_c_api(error.what(), true);
        return code;
    };
    long code = S_OK;
    try {
        code = call(body);
    } catch (const std::bad_alloc &error) {
        code = fail(error, E_OUTOFMEMORY);
    } catch (const std::invalid_argument &error) {
        code = fail(error, E_INVALIDARG);
    } catch (const std::logic_error &error) {
        code = fail(error, COR_E_INVALIDOPERATION);
    } catch (const std::exception &error) {
        code = fail(error, E_UNEXPECTED);
    }
    c_api_call.is_running = false;
    return c_api_call.has_lost_words ? E_UNEXPECTED : code;
}

const char *c_api_error() noexcept {
    return c_api_call.message.data();
}

} // namespace sealjet::detail
