// <sealjet/sealjet.h> as C functions, which the Python package beside this file calls through ctypes.
#include <sealjet/sealjet.h>

#include <new>
#include <stdexcept>
#include <string>

namespace {

enum Status : unsigned char { success, bad_value, no_memory, failure };

// Points `reply` at the text that `call` writes, or at its error's message. That lasts until the thread's next call.
template <typename Call>
int answer(const char **reply, const Call &call) {
    thread_local std::string text;
    text.clear();
    Status status = success;
    try {
        call(text);
    } catch (const std::invalid_argument &error) {
        status = bad_value;
        text = error.what();
    } catch (const std::bad_alloc &) {
        status = no_memory;
    } catch (const std::exception &error) {
        status = failure;
        text = error.what();
    }
    *reply = text.c_str();
    return status;
}

} // namespace

extern "C" {

int sealjet_python_configure(const char **reply, const char *name, const char *value) {
    return answer(reply, [&](std::string &) { sealjet::configure(name, value); });
}

int sealjet_python_setting(const char **reply, const char *name) {
    return answer(reply, [&](std::string &text) { text = sealjet::setting(name); });
}

int sealjet_python_statistics(const char **reply) {
    return answer(reply, [](std::string &text) { text = sealjet::statistics_json(); });
}

int sealjet_python_reset_statistics(const char **reply) {
    return answer(reply, [](std::string &) { sealjet::reset_statistics(); });
}

int sealjet_python_synchronize(const char **reply) {
    return answer(reply, [](std::string &) { sealjet::synchronize(); });
}

} // extern "C"
