// The coefficients from which the network's weights are made, and their gradient.
#pragma once

#include <cstdint>
#include <vector>

#include "backend/maths/basis.h"
#include "cpu/accumulator.h"
#include "cpu/parallel.h"

namespace mdcrbm::cpu {

/// The sums of a minibatch, in one part per thread.
struct Parts {
  std::vector<const Sums*> sums;
  float to_mean;  ///< turns a sum into a weighted mean over rows
};

/// Some floats that belong to what a trainer remembers.
using Memory = Eigen::Map<Vector>;

template <typename Array>
Memory memory_of(Array& array) {
  return {array.data(), array.size()};
}

class Optimiser {
 public:
  Optimiser(Network& network, Basis basis);
  virtual ~Optimiser() = default;

  virtual void step(const Parts& parts, Step settings, Team& team) = 0;
  virtual std::vector<Memory> memory() = 0;
  void gradient(const Parts& parts, Variables out) const;

  void read(Variables out) const;
  void write(Variables from);

 protected:
  [[nodiscard]] Vector gather_latents(const Parts& parts, Tallies Sums::* field) const;
  /// Writes the sums for a state's weights, and returns the one for its bias.
  float gather_state(const Parts& parts, int state, float* out) const;
  /// A coefficient row's gradient, from those of the states.
  void collect(int row, const Matrix& by_state, float* out) const;
  /// A state's weights as the coefficients now have them.
  void expand(int state, float* out) const;

  Network& network_;
  maths::TransposedBasis transposed_;
  std::vector<std::int32_t> first_term_;
  std::vector<std::int32_t> term_coefficient_;
  std::vector<float> term_factor_;
  Matrix coefficients_;
  Vector unpadded_;  ///< 1 for each latent unit, and 0 for padding
};

}  // namespace mdcrbm::cpu
