// The kernels as plain loops on one thread.
#include "../kernels/catalogue.cuh"

#include <limits>

namespace algorithms {

namespace {

/// The kernel is copied so that the compiler can see that no store changes it.
template <class Kernel>
[[gnu::flatten]] void run_blocks(Kernel kernel, u32 blocks, void *memory) {
    for (u32 block = 0; block < blocks; ++block) {
        kernel(CpuBlock(block, memory));
    }
}

#ifdef __x86_64__
/// Chosen at run time, so that the program can be copied to another host.
template <class Kernel>
[[gnu::flatten, gnu::target("avx2,bmi2,fma")]] void run_blocks_with_avx2(const Kernel &kernel, u32 blocks,
                                                                         void *memory) {
    run_blocks(kernel, blocks, memory);
}
#endif

struct Cpu {
    static constexpr bool is_gpu = false;

    template <class Kernel>
    static Step step(const Kernel &kernel, const Shape &shape) {
        return [kernel, blocks = shape.blocks, memory = open(0)->allocate(shape.shared_bytes)] {
#ifdef __x86_64__
            if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("fma")) {
                run_blocks_with_avx2(kernel, blocks, memory.get());
                return;
            }
#endif
            run_blocks(kernel, blocks, memory.get());
        };
    }

    static std::unique_ptr<Machine> open(int /*gpu_ordinal*/) {
        return host_machine(std::numeric_limits<std::size_t>::max());
    }
};

} // namespace

Backend cpu_backend() {
    return {"cpu", Catalogue<Cpu>::all(), Cpu::open};
}

} // namespace algorithms
