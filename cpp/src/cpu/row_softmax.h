// One distribution with its states across the lanes, which suits a wide column.
#pragma once

#include <cstddef>
#include <limits>

#include "cpu/tile.h"

namespace mdcrbm::cpu {

/// States are read this many at a time, on every instruction set. So logits must be readable, and
/// masses writable, up to its next multiple.
inline constexpr int kFold = 16;
inline constexpr int kFoldPackets = kFold / kLanes;
using Fold = Strip<kFoldPackets>;

/// Writes each exp(logit - peak), and zeros after them. With `Running`, it writes their sums so far
/// at each place in the fold instead. Returns the last of those sums. `out` may be `logits`.
template <bool Running>
Fold exponentiate(const float* logits, int size, float* out) {
  const int last = (size - 1) / kFold * kFold;
  Fold tail = load_strip<kFoldPackets>(logits + last);
  MDCRBM_UNROLL
  for (int i = 0; i < kFoldPackets; ++i) {
    tail[i] = head(tail[i], size - last - i * kLanes, std::numeric_limits<float>::lowest());
  }
  Fold peaks = tail;
  for (int first = 0; first < last; first += kFold) {
    const Fold own = load_strip<kFoldPackets>(logits + first);
    MDCRBM_UNROLL
    for (int i = 0; i < kFoldPackets; ++i) peaks[i] = max(peaks[i], own[i]);
  }
  const Floats peak = splat(max_of(peaks));
  Fold sums = zero_strip<kFoldPackets>();
  const auto add = [&](int first, const Fold& own) {
    MDCRBM_UNROLL
    for (std::ptrdiff_t i = 0; i < kFoldPackets; ++i) {
      const Floats mass = rough_exp(own[i] - peak);
      sums[i] = sums[i] + mass;
      store(out + first + i * kLanes, Running ? sums[i] : mass);
    }
  };
  for (int first = 0; first < last; first += kFold)
    add(first, load_strip<kFoldPackets>(logits + first));
  add(last, tail);
  return sums;
}

}  // namespace mdcrbm::cpu
