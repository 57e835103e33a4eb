// The GPU's kernels on the host, in the shapes in which the GPU launches them.
#include "../kernels/catalogue.cuh"
#include "fibers.h"

namespace algorithms {

namespace {

struct Emulated {
    static constexpr bool is_gpu = true;

    template <class Kernel>
    static Step step(const Kernel &kernel, const Shape &shape) {
        return [kernel, shape] { run_on_fibers(shape, Kernel::max_threads, [&] { kernel(GpuBlock{}); }); };
    }
};

} // namespace

Backend emulated_backend() {
    return {"emulated", Catalogue<Emulated>::all(), [](int) { return host_machine(emulated_shared_bytes); }};
}

} // namespace algorithms
