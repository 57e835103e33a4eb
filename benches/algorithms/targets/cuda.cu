// The kernels on a GPU. The CUDA runtime is linked statically, and looks for the driver at its first call.
#include "../kernels/catalogue.cuh"

#include <cuda_runtime.h>

#include <cstdio>
#include <stdexcept>

namespace algorithms {

namespace {

void check(cudaError_t status, const char *action) {
    if (status != cudaSuccess) {
        // Takes the error off the thread, or the next launch would be blamed for it.
        cudaGetLastError();
        throw std::runtime_error(std::string(action) + ": " + cudaGetErrorString(status));
    }
}

class CudaMachine : public Machine {
public:
    explicit CudaMachine(int ordinal) {
        check(cudaDriverGetVersion(&driver_), "asking for the CUDA driver's version");
        if (driver_ == 0) {
            throw std::runtime_error("there is no CUDA driver");
        }
        check(cudaSetDevice(ordinal), "opening the GPU");
        check(cudaGetDeviceProperties(&properties_, ordinal), "asking for the GPU's properties");
    }

    std::string description() const override {
        return std::string(properties_.name) + ", " + std::to_string(properties_.multiProcessorCount) +
               " SMs, driver for CUDA " + std::to_string(driver_ / 1000) + '.' + std::to_string(driver_ % 1000 / 10);
    }

    std::size_t shared_bytes() const override { return properties_.sharedMemPerBlockOptin; }

    std::shared_ptr<void> allocate(std::size_t bytes) override {
        void *address = nullptr;
        check(cudaMalloc(&address, bytes), "allocating device memory");
        std::shared_ptr<void> memory(address, release);
        check(cudaMemsetAsync(address, rubbish, bytes, cudaStreamPerThread), "filling device memory");
        return memory;
    }

    void copy(void *to, const void *from, std::size_t bytes) override {
        check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, cudaStreamPerThread), "copying");
        wait();
    }

    void wait() override { check(cudaStreamSynchronize(cudaStreamPerThread), "waiting for the GPU"); }

private:
    static void release(void *address) {
        if (const cudaError_t status = cudaFree(address); status != cudaSuccess) {
            std::fprintf(stderr, "freeing device memory: %s\n", cudaGetErrorString(status));
        }
    }

    int driver_ = 0;
    cudaDeviceProp properties_{};
};

template <class Kernel>
__global__ void __launch_bounds__(Kernel::max_threads) run_kernel(const __grid_constant__ Kernel kernel) {
    kernel(GpuBlock{});
}

struct Cuda {
    static constexpr bool is_gpu = true;

    template <class Kernel>
    static Step step(const Kernel &kernel, const Shape &shape) {
        // The limit belongs to the function, and programs run one at a time.
        constexpr std::size_t default_limit = 48 << 10;
        const auto limit = static_cast<int>(std::max(shape.shared_bytes, default_limit));
        check(cudaFuncSetAttribute(run_kernel<Kernel>, cudaFuncAttributeMaxDynamicSharedMemorySize, limit),
              "loading a kernel");
        return [kernel, shape] {
            run_kernel<<<shape.blocks, shape.threads, shape.shared_bytes, cudaStreamPerThread>>>(kernel);
            check(cudaGetLastError(), "launching a kernel");
        };
    }
};

} // namespace

Backend cuda_backend() {
    return {"cuda", Catalogue<Cuda>::all(),
            [](int ordinal) -> std::unique_ptr<Machine> { return std::make_unique<CudaMachine>(ordinal); }};
}

} // namespace algorithms
