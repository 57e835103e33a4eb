// What the build puts around each function of SEAL's C API. Not for use by programs.
#pragma once

namespace sealjet::detail {

// Returns the HRESULT of `call(body)`, or else one for what it threw.
long call_from_c(long (*call)(const void *), const void *body);

template <typename Body>
long call_from_c(const Body &body) {
    return call_from_c([](const void *erased) { return (*static_cast<const Body *>(erased))(); }, &body);
}

const char *c_api_error() noexcept;

} // namespace sealjet::detail
