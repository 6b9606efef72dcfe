// The mathematics of a column of finite states.
//
// With `p` the latent units' activation without column i, and `odds` for exp(W),
//   P(x_i = k | rest) is proportional to exp(b_k) * prod_j (1 - p_j + p_j * odds_kj).
#pragma once

#include <array>

#include "backend/maths/scalar.h"

namespace mdcrbm::maths {

/// Longer odds against a latent unit than these are cut: no weight could make up for them.
inline constexpr float kMostOdds = 1e22F;

/// p and 1 - p, from their ratio (1 - p) / p.
template <typename Number>
MDCRBM_SHARED std::array<Number, 2> on_and_off(Number against) {
  const Number on = all<Number>(1) / (all<Number>(1) + against);
  return {on, against * on};
}

/// One latent unit's factor in the product above. It lies between 1 and `odds`.
template <typename Number>
MDCRBM_SHARED Number conditional_factor(Number on, Number off, Number odds) {
  return multiply_add(on, odds, off);
}

/// `scale` times the unit's activation once the column is in the state that has these odds.
template <typename Number>
MDCRBM_SHARED Number activation_with(Number odds, Number against, Number scale) {
  return scale * odds / (odds + against);
}

/// The state that a cell leans towards. The ends of a ladder meet, as on a clock.
MDCRBM_SHARED int neighbour(int state, float lean, int ladder) {
  const int next = state + (lean > 0 ? 1 : -1);
  return next < 0 ? ladder - 1 : (next >= ladder ? 0 : next);
}

}  // namespace mdcrbm::maths
