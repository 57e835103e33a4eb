// Failures of sealjet's in SEAL's C API. Its handles are pointers to SEAL's objects, so C++ can prepare them.
#include "../safety/driver/mock_cuda.h"
#include "module.h"

#include <seal/c/ciphertext.h>
#include <seal/c/sealcontext.h>
#include <seal/ciphertext.h>
#include <seal/evaluator.h>
#include <sealjet/c_api.h>
#include <sealjet/sealjet.h>

#include <dlfcn.h>

#include <string>
#include <vector>

namespace {

MockCuda &driver() {
    void *const controls = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "mock_cuda");
    CHECK(controls != nullptr);
    return *reinterpret_cast<decltype(&mock_cuda)>(controls)();
}

bool error_mentions(const char *text) {
    (void)std::puts(sealjet_c_api_error());
    return std::string(sealjet_c_api_error()).find(text) != std::string::npos;
}

HRESULT create_context(void **context) {
    seal::EncryptionParameters parameters(seal::scheme_type::ckks);
    parameters.set_poly_modulus_degree(1024);
    parameters.set_coeff_modulus(seal::CoeffModulus::Create(1024, {27}));
    return SEALContext_Create(&parameters, true, 128, context);
}

void lose_device(const seal::SEALContext &context) {
    seal::Ciphertext original(context);
    original.resize(2);
    *original.data(1) = 1;
    seal::Ciphertext stale;
    seal::Evaluator(context).negate(original, stale);
    sealjet::synchronize();
    driver().device_status = Status::launch_failed;

    // These two go through accessors that cannot throw.
    std::uint64_t word = 0;
    CHECK(Ciphertext_GetDataAt1(&stale, 0, &word) == E_UNEXPECTED && error_mentions("LAUNCH_FAILED"));
    CHECK(Ciphertext_SetDataAt(&stale, 0, 1) == E_UNEXPECTED && error_mentions("LAUNCH_FAILED"));
    CHECK(Ciphertext_Reserve3(&stale, 3) == E_UNEXPECTED && error_mentions("LAUNCH_FAILED"));
    std::vector<std::uint8_t> bytes(std::size_t{1} << 16);
    std::int64_t written = 0;
    CHECK(Ciphertext_Save(&stale, bytes.data(), bytes.size(), 0, &written) != S_OK && error_mentions("LAUNCH_FAILED"));
    CHECK(Ciphertext_GetDataAt1(&original, 0, &word) == S_OK && *sealjet_c_api_error() == '\0');
}

} // namespace

int main(int count, char **arguments) { // NOLINT(bugprone-exception-escape): an exception fails the test.
    CHECK(count == 2);
    const std::string name = arguments[1];
    void *context = nullptr;
    if (name == "setting") {
        CHECK(create_context(&context) == E_INVALIDARG && error_mentions("SEALJET_BACKEND"));
        CHECK(SEALContext_Destroy(nullptr) == E_POINTER && *sealjet_c_api_error() == '\0');
    } else if (name == "no_device") {
        driver().init_status = Status::no_device;
        CHECK(create_context(&context) == E_UNEXPECTED && error_mentions("the cuda backend is not available"));
    } else {
        driver();
        CHECK(create_context(&context) == S_OK);
        lose_device(*static_cast<seal::SEALContext *>(context));
    }
}
