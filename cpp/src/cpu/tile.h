// Small matrices that stay in registers while products are added to them.
#pragma once

#include <array>
#include <cstddef>
#include <type_traits>

#include "backend/platform.h"
#include "cpu/simd.h"

namespace mdcrbm::cpu {

inline constexpr int kTileRows = 4;
/// Only AVX-512 is sure to have more than 16 registers.
inline constexpr int kTilePackets = kLanes == 16 ? 4 : 3;
/// For work on one row at a time.
inline constexpr int kLongStrip = 8;

/// Calls `work(packets, from)` until `size` floats are covered. `packets` is a constant.
template <int Packets = kTilePackets, typename Work>
void for_tiles(int size, const Work& work, int from = 0) {
  for (; from + Packets * kLanes <= size; from += Packets * kLanes) {
    work(std::integral_constant<int, Packets>(), from);
  }
  if constexpr (Packets > 1) for_tiles<Packets - 1>(size, work, from);
}

template <int Packets>
using Strip = std::array<Floats, Packets>;

template <int Packets>
Strip<Packets> load_strip(const float* from) {
  Strip<Packets> strip;
  MDCRBM_UNROLL
  for (std::ptrdiff_t i = 0; i < Packets; ++i) strip[i] = load(from + i * kLanes);
  return strip;
}

/// Unlike `fill`, this leaves the strip in registers.
template <int Packets>
Strip<Packets> zero_strip() {
  Strip<Packets> strip;
  MDCRBM_UNROLL
  for (std::ptrdiff_t i = 0; i < Packets; ++i) strip[i] = splat(0);
  return strip;
}

template <std::size_t Packets>
void add_scaled(std::array<Floats, Packets>& to, const std::array<Floats, Packets>& from,
                float factor) {
  for (std::size_t i = 0; i < Packets; ++i) to[i] = multiply_add(splat(factor), from[i], to[i]);
}

template <std::size_t Packets>
float sum_of(const std::array<Floats, Packets>& strip) {
  Floats sum = strip[0];
  for (std::size_t i = 1; i < Packets; ++i) sum = sum + strip[i];
  return sum_of(sum);
}

template <std::size_t Packets>
float max_of(const std::array<Floats, Packets>& strip) {
  Floats peak = strip[0];
  for (std::size_t i = 1; i < Packets; ++i) peak = max(peak, strip[i]);
  return max_of(peak);
}

template <std::size_t Packets>
void store(float* to, const std::array<Floats, Packets>& strip) {
  for (std::size_t i = 0; i < Packets; ++i) store(to + i * kLanes, strip[i]);
}

template <std::size_t Packets>
void tally(std::int32_t* to, const std::array<Floats, Packets>& strip) {
  for (std::size_t i = 0; i < Packets; ++i) tally(to + i * kLanes, strip[i]);
}

}  // namespace mdcrbm::cpu
