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
  /// spare one after them. Unless `open` is empty, the states that it does not list may be left at
  /// 0.
  void logits(int column, const Matrix& odds_against, const Selection& selection,
              const std::vector<int>& open, Softmax& out);

  /// One chain's logits for the listed states alone, with latent units across the lanes.
  void some_logits(int column, const float* odds_against, const std::vector<int>& states,
                   float* out);

 private:
  /// `state_at` gives the column's state at each of `count` places.
  template <int Packets, typename StateAt>
  void tiles(const Span& span, int count, const StateAt& state_at, int slot, Softmax& out) const;
  template <int States, int Packets, typename StateAt>
  void tile(const Span& span, const StateAt& state_at, int slot, Softmax& out) const;
  /// The same numbers, to the last bit, with states and not chains across the lanes.
  void logits_alone(const Span& span, const float* odds_against, int slot, Softmax& out);
  template <int Packets>
  void tile_alone(int first_state, int run, float* out) const;

  const Network& network_;
  Matrix activations_;  ///< three numbers per pair of latent units and chain
};

}  // namespace mdcrbm::cpu
