// The random generators and bytes of a call that is run twice.
#pragma once

#include <seal/dynarray.h>
#include <seal/randomgen.h>
#include <sealjet/detail/tape.h>

#include <exception>
#include <list>
#include <memory>
#include <vector>

namespace sealjet::detail {

// The deleter of a generator that a factory has made inside a scope, for its destructor may be the program's.
struct ReleaseAsProgram {
    std::shared_ptr<seal::UniformRandomGenerator> generator;

    void operator()(const seal::UniformRandomGenerator * /*address*/) noexcept { release_as_program(generator); }
};

// It is the thread's current tape for as long as it lives. Whatever is asked of it beyond its end, it gets from the
// real factory or generator, and records.
class Tape {
public:
    Tape() noexcept { current_tape = this; }
    Tape(const Tape &) = delete;
    Tape &operator=(const Tape &) = delete;
    ~Tape() { current_tape = nullptr; }

    void rewind() noexcept;

    // Whether the generator had a private stream when the factory made it, before the first run used it.
    bool was_private(const std::shared_ptr<seal::UniformRandomGenerator> &generator);

    std::shared_ptr<seal::UniformRandomGenerator> create(seal::UniformRandomGeneratorFactory &factory);
    void generate(seal::UniformRandomGenerator &generator, std::size_t count, seal::seal_byte *bytes);

private:
    struct Track {
        std::shared_ptr<seal::UniformRandomGenerator> generator;
        seal::DynArray<seal::seal_byte> bytes;
        std::size_t position;
        bool was_private;
    };

    template <typename Work>
    auto record(const Work &work);

    Track *find(const seal::UniformRandomGenerator &generator);

    // The bytes are secret, and this pool wipes its memory.
    seal::MemoryPoolHandle pool_ = seal::MemoryManager::GetPool(seal::mm_prof_opt::mm_force_new, true);
    // A factory may hand out one generator several times, which then has one track.
    std::list<Track> tracks_;
    std::vector<std::shared_ptr<seal::UniformRandomGenerator>> created_;
    std::size_t position_ = 0;
    // What the program's own factory or generator threw, which ended the tape.
    std::exception_ptr failure_;
};

} // namespace sealjet::detail
