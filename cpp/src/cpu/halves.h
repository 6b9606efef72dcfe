// Positive numbers in the upper 16 bits of a float, for tables whose size decides the speed.
// They keep a float's range, and are within 0.4% of it.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "backend/platform.h"
#include "cpu/simd.h"

namespace mdcrbm::cpu {

/// Numbers come in groups that fill a cache line. Word i of a group holds numbers i and i + 16.
using Halves = std::int32_t;
using HalvesMatrix = Eigen::Array<Halves, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
inline constexpr int kGroupWords = 16;
inline constexpr int kGroup = 2 * kGroupWords;
using Group = std::array<Floats, kGroup / kLanes>;

/// `first` is a multiple of `kGroup`, here and below.
inline Group load_group(const Halves* row, int first) {
  Group group;
  MDCRBM_UNROLL
  for (int i = 0; i < kGroupWords; i += kLanes) {
    const std::array<Floats, 2> pair = load_halves(row + first / 2 + i);
    group[i / kLanes] = pair[0];
    group[(i + kGroupWords) / kLanes] = pair[1];
  }
  return group;
}

inline void store_group(Halves* row, int first, const Group& group) {
  MDCRBM_UNROLL
  for (int i = 0; i < kGroupWords; i += kLanes) {
    store_halves(row + first / 2 + i, group[i / kLanes], group[(i + kGroupWords) / kLanes]);
  }
}

inline float number_at(const Halves* row, unsigned index) {
  const auto word =
      static_cast<std::uint32_t>(row[index / kGroup * kGroupWords + index % kGroupWords]);
  const std::uint32_t bits = word >> (index & kGroupWords) << 16U;
  float number = 0;
  std::memcpy(&number, &bits, sizeof number);
  return number;
}

}  // namespace mdcrbm::cpu
