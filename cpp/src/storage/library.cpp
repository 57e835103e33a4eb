// This copy of the library, as other copies and the loader see it.
#include "adapter.h"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <atomic>

namespace sealjet::detail {
namespace {

void access_array(const Words &array, std::uint8_t *mirror, bool writes, bool exposes) {
    across_bridge([&] { bridge::array_access(ArrayAccess::through(array, mirror), writes, exposes); });
}

void lend_array(const Words &array, std::uint8_t *mirror) {
    across_bridge([&] { bridge::array_lend(ArrayAccess::through(array, mirror)); });
}

Transparency transparency_of(const std::uint8_t *mirror, std::size_t poly_len) {
    switch (across_bridge([&] { return bridge::mirror_is_transparent(mirror, poly_len); })) {
    case bridge::Transparency::Transparent:
        return Transparency::transparent;
    case bridge::Transparency::Opaque:
        return Transparency::opaque;
    default:
        return Transparency::ask_the_host;
    }
}

bool is_known_nonzero(const std::uint8_t *mirror) {
    return across_bridge([&] { return bridge::mirror_is_surely_nonzero(mirror); });
}

Census census_of(const std::uint8_t *mirror) {
    std::array<std::size_t, 2> counts{};
    const bool is_known = across_bridge([&] { return bridge::mirror_count_words(mirror, counts); });
    return {is_known, counts[0], counts[1]};
}

#ifdef __GLIBC__
// Threads, devices, and objects that other modules keep all need this code after a dlclose, and a second load would
// start another runtime beside the first. This runs at load time, since later it would have to wait for the loader's
// lock, which a thread that waits for one of ours may hold. musl never unloads a module.
__attribute__((constructor)) void stay_loaded() {
    Dl_info symbol;
    link_map *module = nullptr;
    if (dladdr1(&this_library, &symbol, reinterpret_cast<void **>(&module), RTLD_DL_LINKMAP) != 0 &&
        *module->l_name != '\0') {
        dlopen(module->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    }
}
#endif

} // namespace

const Library this_library = {bridge::mirror_destroy, access_array,     lend_array, bridge::mirror_forget_pointers,
                              transparency_of,        is_known_nonzero, census_of,  bridge::mirror_mark_secret};

const Library *const nearest_library = &this_library;

void start_library() noexcept {
    static std::atomic<bool> is_started{false};
    if (!is_started.load()) {
        // A refusal has been thrown already, by the copy that made the context.
        bridge::check_environment();
        is_started.store(true);
    }
}

} // namespace sealjet::detail
