// Succeeds if the named backend can start here. A failing example could not tell a missing GPU from a bug.
#include <sealjet/sealjet.h>

#include <cstdlib>
#include <iostream>
#include <stdexcept>

int main(int argc, char **argv) {
    constexpr int missing = 77;
    if (argc != 2) {
        std::cerr << "usage: has_backend BACKEND\n";
        return EXIT_FAILURE;
    }
    try {
        sealjet::configure("SEALJET_BACKEND", argv[1]);
        return EXIT_SUCCESS;
    } catch (const std::runtime_error &error) {
        std::cerr << error.what() << '\n';
        return missing;
    }
}
