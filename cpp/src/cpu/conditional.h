// The exact conditional of one column given the rest: the kernel that most time is spent in.
// It takes two vector instructions per state and latent unit.
#pragma once

#include "backend/maths/finite_units.h"
#include "cpu/network.h"
#include "cpu/packets.h"
#include "cpu/softmax.h"

namespace mdcrbm::cpu {

using maths::kMostOdds;

class Conditional {
 public:
  explicit Conditional(const Network& network);

  /// Writes the column's logits. `odds_against` has a row of (1 - p) / p for each chain, and a
  /// spare one after them.
  void logits(int column, const Matrix& odds_against, const Selection& selection, Softmax& out);

 private:
  template <int States>
  void tile(int first_state, int run, float* out) const;
  /// The same numbers, to the last bit, with states and not chains across the lanes.
  void logits_alone(const Span& span, const float* odds_against, int slot, Softmax& out);
  template <int Packets>
  void tile_alone(int first_state, int run, float* out) const;

  const Network& network_;
  Matrix activations_;  ///< a row of three packets per pair of latent units
};

}  // namespace mdcrbm::cpu
