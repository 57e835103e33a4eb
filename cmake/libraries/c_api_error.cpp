// <sealjet/c_api.h>. It is compiled with the C API, whose shared library keeps the archive's symbols to itself.
#include <sealjet/c_api.h>
#include <sealjet/detail/c_api.h>

const char *sealjet_c_api_error() {
    return sealjet::detail::c_api_error();
}
