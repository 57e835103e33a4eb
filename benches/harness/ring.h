// Repeats one call so that every repeat is really computed.
#pragma once

#include "operations.h"

#include <sealjet/detail/machine.h>

#include <algorithm>
#include <vector>

namespace bench {

/// A result that is overwritten while it is pending is never computed, and calls on one source can share work. So each
/// call takes the next of several sets of operands and results, and all are run before a set comes up again.
class Ring {
public:
    /// As many sets as stay within a GPU's cache together, as the operands of one call would.
    static std::size_t sets_in_cache(const Inputs &inputs) {
        constexpr std::size_t most_words = std::size_t{1} << 19;
        return std::clamp<std::size_t>(most_words / inputs.a.dyn_array().size(), 1, 32);
    }

    /// With one set, each call is run by itself.
    Ring(const Inputs &host_inputs, std::size_t sets) : sets_(sets) {
        for (Set &set : sets_) {
            set.inputs = separate_copy(host_inputs);
        }
    }

    struct Set {
        Inputs inputs;
        Outputs outputs;
    };

    void run(const Operation &operation, const fixtures::Rig &rig) {
        Set &set = sets_[next_];
        operation.run(rig, set.inputs, set.outputs);
        feed_back(set);
        next_ = (next_ + 1) % sets_.size();
        if (next_ == 0) {
            sealjet::detail::flush();
        }
    }

    /// Runs each set once, which brings its operands to the backend.
    void warm_up(const Operation &operation, const fixtures::Rig &rig) {
        for (std::size_t call = 0; call < sets_.size(); call++) {
            run(operation, rig);
        }
    }

    /// Comes after the warm-up. From now on each rotation takes the result of its set's last one, since a second of one
    /// source would be hoisted.
    void rotate_on(const Operation &operation) {
        rotates_on_ = operation.name == "rotate";
        for (Set &set : sets_) {
            feed_back(set);
        }
    }

    Set &first() { return sets_.front(); }

private:
    void feed_back(Set &set) const {
        if (rotates_on_) {
            std::swap(set.inputs.a, set.outputs.cipher);
        }
    }

    std::vector<Set> sets_;
    std::size_t next_ = 0;
    bool rotates_on_ = false;
};

} // namespace bench
