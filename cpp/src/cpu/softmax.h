// One distribution over a column's states for each selected chain.
//
// Chains lie across the lanes, so that a column of two states is as well vectorised as one of a
// thousand, and no lane ever meets another.
#pragma once

#include <algorithm>
#include <array>

#include "cpu/simd.h"

namespace mdcrbm::cpu {

inline constexpr int kChains = 16;
static_assert(kChains % kLanes == 0);

/// Which of the chains take part in a step. A chain's place in this list is its slot.
class Selection {
 public:
  static Selection first(int count) {
    Selection selection;
    for (int chain = 0; chain < count; ++chain) selection.add(chain);
    return selection;
  }

  void add(int chain) { chains_[size_++] = chain; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  /// Spare slots repeat the first chain, so that every lane computes something harmless.
  int operator[](int slot) const { return chains_[slot < size_ ? slot : 0]; }
  bool operator==(const Selection& other) const {
    return size_ == other.size_ && chains_ == other.chains_;
  }
  [[nodiscard]] const int* begin() const { return chains_.data(); }
  [[nodiscard]] const int* end() const { return chains_.data() + size_; }

 private:
  std::array<int, kChains> chains_{};
  int size_ = 0;
};

/// Lane i of result j is `rows(selection[slot + i], column + j)`.
inline Square across_slots(const Matrix& rows, const Selection& selection, int slot, int column) {
  Square square;
  for (int i = 0; i < kLanes; ++i) square[i] = load(row_of(rows, selection[slot + i]) + column);
  return transposed(square);
}

template <typename T>
using BySlot = std::array<T, kChains>;

class Softmax {
 public:
  /// There is room for a kernel to overrun `most_states` by a tile.
  explicit Softmax(int most_states)
      : values_(most_states + kChains, kChains), cumulative_(most_states, kChains) {}

  /// A state's logits before `normalise`, and its masses after.
  float* values(int state) { return row_of(values_, state); }
  [[nodiscard]] const float* values(int state) const { return row_of(values_, state); }

  /// Takes each selected chain's values from its row, in the columns from `first` on.
  void read(const Matrix& rows, const Selection& selection, int first, int size) {
    for (int slot = 0; slot < selection.size(); slot += kLanes) {
      for (int state = 0; state < size; state += kLanes) {
        const Square square = across_slots(rows, selection, slot, first + state);
        float* out = values(state) + slot;
        for (std::ptrdiff_t k = 0; k < kLanes; ++k) store(out + k * kChains, square[k]);
      }
    }
  }

  /// Replaces each logit by its mass, exp(logit - peak).
  void normalise(int size, int slots) { accumulate<true>(size, slots); }
  /// The same for draws alone. It keeps no masses, and so needs half the cache.
  void prepare_draws(int size, int slots) { accumulate<false>(size, slots); }
  /// The same for values that are masses already.
  void sum_masses(int size, int slots) {
    size_ = size;
    slots_ = slots;
    keeps_masses_ = false;
    for (int slot = 0; slot < slots; slot += kLanes) {
      Floats running = splat(0);
      for (int state = 0; state < size; ++state) {
        store(values(state) + slot, running = running + load(values(state) + slot));
      }
    }
  }

  [[nodiscard]] const float* peak() const { return peak_.data(); }
  /// The mass of the states up to and including this one.
  [[nodiscard]] const float* cumulative(int state) const {
    return row_of(keeps_masses_ ? cumulative_ : values_, state);
  }
  [[nodiscard]] const float* total() const { return cumulative(size_ - 1); }

  /// The state at each position in [0, total). It is never one without mass.
  [[nodiscard]] BySlot<int> locate(const BySlot<float>& positions) const {
    BySlot<float> counts{};
    const float* running = cumulative(0);
    for (int slot = 0; slot < slots_; slot += kLanes) {
      const Floats position = min(load(&positions[slot]), load(total() + slot) * splat(kBelowOne));
      Counter passed;
      for (int at = slot, end = (size_ - 1) * kChains; at < end; at += kChains) {
        passed.add_if_at_most(load(running + at), position);
      }
      store(&counts[slot], passed.value());
    }
    BySlot<int> states{};
    for (int slot = 0; slot < kChains; ++slot) states[slot] = static_cast<int>(counts[slot]);
    return states;
  }

  /// `out += weight * probabilities`, for one slot.
  void add_to(float* out, int slot, float weight) const {
    const float scale = weight / total()[slot];
    for (int state = 0; state < size_; ++state) out[state] += scale * values(state)[slot];
  }

 private:
  template <bool KeepsMasses>
  void accumulate(int size, int slots) {
    size_ = size;
    slots_ = slots;
    keeps_masses_ = KeepsMasses;
    float* values = values_.data();
    float* cumulative = KeepsMasses ? cumulative_.data() : values;
    for (int slot = 0; slot < slots; slot += kLanes) {
      const int end = size * kChains;
      Floats peak = load(values + slot);
      for (int at = slot; at < end; at += kChains) peak = max(peak, load(values + at));
      store(&peak_[slot], peak);
      Floats running = splat(0);
      for (int at = slot; at < end; at += kChains) {
        const Floats mass = exp(load(values + at) - peak);
        if constexpr (KeepsMasses) store(values + at, mass);
        store(cumulative + at, running = running + mass);
      }
    }
  }

  bool keeps_masses_ = true;
  int size_ = 0;
  int slots_ = 0;
  BySlot<float> peak_{};
  Matrix values_;
  Matrix cumulative_;
};

}  // namespace mdcrbm::cpu
