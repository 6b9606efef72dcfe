// The answers to costly rows, since queries on labels repeat rows, as do a simulator's agents.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "cpu/row.h"

namespace mdcrbm::cpu {

/// One thread's. It allocates only when it is made, and forgets all when it is full.
class Answers {
 public:
  explicit Answers(const Network& network) : network_(network) {
    slots_.reserve(kSlots);
    values_.reserve(kMostValues + std::max(network.most_states, network.hidden));
  }

  /// Writes the `size` values of an equal row to `out`, or else calls `work` to write them. The
  /// row's hidden column must tell the question.
  template <typename Work>
  void answer(const Row& row, int size, float* out, const Work& work) {
    if (slots_.empty() || 2 * count_ == kSlots || values_.size() > kMostValues) {
      slots_.assign(kSlots, {0, -1});
      values_.clear();
      count_ = 0;
    }
    const std::uint64_t key = key_of(row);
    std::size_t at = key % kSlots;
    while (slots_[at].first >= 0 && slots_[at].key != key) at = (at + 1) % kSlots;
    if (slots_[at].first >= 0) {
      std::copy_n(&values_[slots_[at].first], size, out);
      return;
    }
    work();
    slots_[at] = {key, static_cast<int>(values_.size())};
    values_.insert(values_.end(), out, out + size);
    ++count_;
  }

 private:
  static constexpr std::size_t kSlots = 1 << 15;
  static constexpr std::size_t kMostValues = 1 << 21;

  struct Slot {
    std::uint64_t key;
    int first;  ///< into `values_`, or -1
  };

  [[nodiscard]] std::uint64_t key_of(const Row& row) const {
    std::uint64_t key = scramble(row.hidden_column);
    for (int column = 0; column < network_.columns(); ++column) {
      const float lean = row.lean(column);
      std::uint32_t bits = 0;
      std::memcpy(&bits, &lean, sizeof bits);
      if (const float* mask = row.mask(column)) key += hash_of(mask, network_.spans[column].size);
      key = scramble(key + kGoldenGamma + (std::uint64_t{row.state(column)} << 32U | bits));
    }
    return key;
  }

  const Network& network_;
  std::vector<Slot> slots_;
  std::vector<float> values_;
  std::size_t count_ = 0;
};

}  // namespace mdcrbm::cpu
