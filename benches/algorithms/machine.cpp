#include "machine.h"

#include <cstring>
#include <new>

namespace algorithms {

namespace {

class HostMachine : public Machine {
public:
    explicit HostMachine(std::size_t shared_bytes) : shared_bytes_(shared_bytes) {}

    std::string description() const override { return "the host"; }
    std::size_t shared_bytes() const override { return shared_bytes_; }

    std::shared_ptr<void> allocate(std::size_t bytes) override {
        static constexpr std::align_val_t cache_line{64};
        return {std::memset(operator new(bytes, cache_line), rubbish, bytes),
                [](void *memory) { operator delete(memory, cache_line); }};
    }

    void copy(void *to, const void *from, std::size_t bytes) override { std::memcpy(to, from, bytes); }
    void wait() override {}

private:
    std::size_t shared_bytes_;
};

} // namespace

std::unique_ptr<Machine> host_machine(std::size_t shared_bytes) {
    return std::make_unique<HostMachine>(shared_bytes);
}

} // namespace algorithms
