// Counter-based random numbers: a stream is a pure function of its seed, key and step.
#pragma once

#include <cstdint>
#include <string_view>

namespace mdcrbm {

inline constexpr std::uint64_t kGoldenGamma = 0x9E3779B97F4A7C15ULL;

/// The SplitMix64 finaliser.
constexpr std::uint64_t scramble(std::uint64_t x) {
  x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9ULL;
  x = (x ^ (x >> 27U)) * 0x94D049BB133111EBULL;
  return x ^ (x >> 31U);
}

constexpr std::uint64_t combine(std::uint64_t hash, std::uint64_t value) {
  return scramble(scramble(hash + kGoldenGamma) ^ value);
}

/// The key of a row whose identifier is spelled `text`.
constexpr std::uint64_t key_of(std::string_view text) {
  std::uint64_t key = text.size();
  for (const char byte : text) {
    key = scramble(key + kGoldenGamma) ^ static_cast<unsigned char>(byte);
  }
  return scramble(key);
}

class Random {
 public:
  constexpr Random() = default;
  constexpr Random(std::uint64_t seed, std::uint64_t key, std::uint64_t step)
      : counter_(combine(combine(seed, step), key)) {}

  constexpr std::uint64_t bits() { return scramble(counter_ += kGoldenGamma); }
  /// In [0, 1).
  constexpr float uniform() { return unit_float(static_cast<std::uint32_t>(bits() >> 32U)); }
  constexpr double precise_uniform() {
    return static_cast<double>(static_cast<std::int64_t>(bits() >> 11U)) * 0x1p-53;
  }
  constexpr int below(int bound) {
    return static_cast<int>(((bits() >> 32U) * static_cast<std::uint64_t>(bound)) >> 32U);
  }

  /// Many uniforms from one draw, with 32-bit arithmetic that every instruction set can vectorise.
  static constexpr float burst(std::uint32_t start, std::uint32_t salt, std::uint32_t index) {
    std::uint32_t x = start + index * 0x9E3779B9U;
    x = (x ^ (x >> 16U)) * 0x85EBCA6BU;  // the MurmurHash3 finaliser, salted half way
    x = (x ^ (x >> 13U) ^ salt) * 0xC2B2AE35U;
    return unit_float(x ^ (x >> 16U));
  }
  constexpr void fill(float* out, int count) {
    const std::uint64_t key = bits();
    for (int i = 0; i < count; ++i) out[i] = burst(key, key >> 32U, i);
  }

 private:
  static constexpr float unit_float(std::uint32_t x) {
    return static_cast<float>(static_cast<std::int32_t>(x >> 8U)) * 0x1p-24F;
  }

  std::uint64_t counter_ = 0;
};

}  // namespace mdcrbm
