// The random part of utilities. It depends on a seed, a key and a name alone, so that two runs
// differ only by their inputs.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "backend/random.h"
#include "choice/structure.h"

namespace mdcrbm::choice {

/// Whose draw it is. Tastes follow the group, and all else the row.
struct Keys {
  std::uint64_t seed, row, group;
};

inline std::vector<std::uint64_t> streams_of(const std::vector<Alternative>& alternatives) {
  std::vector<std::uint64_t> streams;
  streams.reserve(alternatives.size());
  for (const Alternative& alternative : alternatives) streams.push_back(key_of(alternative.label));
  return streams;
}

class Noise {
 public:
  Noise(std::uint64_t seed, std::uint64_t key, std::uint64_t stream) : random_(seed, key, stream) {}

  double exponential() { return -std::log(uniform()); }
  double gumbel() { return -std::log(exponential()); }
  double normal() {
    const double radius = std::sqrt(2 * exponential());
    return radius * std::cos(kHalfTurn * uniform());
  }

  /// What the alternatives of a nest share: this plus `spread` times a standard Gumbel is again a
  /// standard Gumbel. It is `spread` times the logarithm of a positive stable variable, by Kanter's
  /// formula, and needs a spread below 1.
  double nest_part(double spread) {
    const double angle = kHalfTurn * uniform();
    const double rest = 1 - spread;
    return spread * std::log(std::sin(spread * angle)) - std::log(std::sin(angle)) +
           rest * std::log(std::sin(rest * angle) / exponential());
  }

 private:
  static constexpr double kHalfTurn = 3.141592653589793;

  double uniform() { return std::max(random_.precise_uniform(), 0x1p-54); }

  Random random_;
};

}  // namespace mdcrbm::choice
