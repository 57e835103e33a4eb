// An algorithm made ready for one problem: its tables, operands and launches.
#pragma once

#include "machine.h"
#include "numbers.h"

#include <utility>
#include <vector>

namespace algorithms {

class Program {
public:
    explicit Program(Machine &machine) : machine_(machine) {}

    Machine &machine() const { return machine_; }

    /// Queues one run, which leaves the operands as they are.
    void run() const {
        for (const Step &step : steps_) {
            step();
        }
    }

    Words result() const { return read_result_(); }
    std::size_t launches() const { return steps_.size(); }
    std::size_t table_bytes() const { return table_bytes_; }
    std::size_t total_bytes() const { return total_bytes_; }

    // The rest is for the algorithm that fills the program in.

    void add(Step step) { steps_.push_back(std::move(step)); }

    template <class T>
    T *scratch(std::size_t count) {
        total_bytes_ += count * sizeof(T);
        return static_cast<T *>(memory_.emplace_back(machine_.allocate(count * sizeof(T))).get());
    }

    template <class Word>
    const Word *operand(const Words &words) {
        return upload(std::vector<Word>(words.begin(), words.end()));
    }

    /// The factors in the form in which `arithmetic` multiplies by them.
    template <class Arithmetic>
    const typename Arithmetic::Factor *table(const Arithmetic &arithmetic, const Words &factors) {
        std::vector<typename Arithmetic::Factor> entries(factors.size());
        for (std::size_t i = 0; i < factors.size(); ++i) {
            entries[i] = arithmetic.factor(factors[i]);
        }
        table_bytes_ += entries.size() * sizeof(entries[0]);
        return upload(entries);
    }

    template <class Word>
    Word *output(std::size_t count) {
        Word *place = scratch<Word>(count);
        read_result_ = [&machine = machine_, place, count] {
            std::vector<Word> words(count);
            machine.copy(words.data(), place, count * sizeof(Word));
            return Words(words.begin(), words.end());
        };
        return place;
    }

private:
    template <class T>
    const T *upload(const std::vector<T> &values) {
        T *place = scratch<T>(values.size());
        machine_.copy(place, values.data(), values.size() * sizeof(T));
        return place;
    }

    Machine &machine_;
    std::vector<std::shared_ptr<void>> memory_;
    std::vector<Step> steps_;
    std::function<Words()> read_result_;
    std::size_t table_bytes_ = 0;
    std::size_t total_bytes_ = 0;
};

} // namespace algorithms
