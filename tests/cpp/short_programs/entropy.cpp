// Each program makes a context on SEAL's own code, whose primality test draws its witnesses from std::random_device.
// With the processor's RDSEED behind that, the draws would take most of a search's time.
#include <random>

// A program's own definition of this function of libstdc++ takes the place of the library's.
unsigned std::random_device::_M_getval() {
    // NOLINTNEXTLINE(bugprone-random-generator-seed): the witnesses need not be secret, or differ between runs.
    thread_local std::mt19937 generator;
    return static_cast<unsigned>(generator());
}
