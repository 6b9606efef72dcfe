// The rules of the two optimisers, and the fixed point in which sums over rows are kept.
#pragma once

#include "backend/backend.h"
#include "backend/maths/scalar.h"

namespace mdcrbm::maths {

inline constexpr int kEmptyCellSweeps = 2;
inline constexpr double kScoreScale = 0x1p20;
/// A row's real values may add at least this many standard deviations to a sum.
inline constexpr float kLeastReach = 16;

/// The finest scale at which no 32-bit sum can overflow. Each column's conditional moves a sum, up
/// or down, by at most its own weight times the row's weight and reach.
inline float gradient_scale(double weighted_reach, float column_weights) {
  return static_cast<float>(0x1p29 / (weighted_reach * max(column_weights, 1)));
}

/// What all parameters share in one step of Adam.
struct AdamStep {
  static constexpr float kMeanDecay = 0.8F;
  static constexpr float kSquareDecay = 0.99F;
  static constexpr float kEpsilon = 1e-7F;
  static constexpr float kActivationDecay = 0.9F;

  /// `number` counts from one.
  static AdamStep of(float number, float rate, float to_mean) {
    return {to_mean, rate / (1 - std::pow(kMeanDecay, number)),
            1 / (1 - std::pow(kSquareDecay, number)), number == 1 ? 0 : kActivationDecay};
  }

  /// The running mean on which a latent unit is centred, after a batch with this sum.
  [[nodiscard]] MDCRBM_SHARED float mean_activation(float old, float sum) const {
    return old * activations_kept + (1 - activations_kept) * to_mean * sum;
  }

  /// Turns a summed `gradient` into the step to take, and returns the entry's own learning rate.
  template <typename Number>
  MDCRBM_SHARED Number adapt(Number& gradient, Number& mean, Number& square) const {
    gradient = gradient * all<Number>(to_mean);
    mean = multiply_add(all<Number>(kMeanDecay), mean - gradient, gradient);
    const Number squared = gradient * gradient;
    square = multiply_add(all<Number>(kSquareDecay), square - squared, squared);
    const Number own_rate =
        all<Number>(rate) / (sqrt(square * all<Number>(square_correction)) + all<Number>(kEpsilon));
    gradient = own_rate * mean;
    return own_rate;
  }

  float to_mean;
  float rate;
  float square_correction;
  float activations_kept;
};

/// A coefficient after its change and the proximal step of the sparsity penalty. `fade` is minus
/// one over the magnitude at which the penalty's slope reaches zero.
template <typename Number>
MDCRBM_SHARED Number penalised(Number old, Number change, Number rate, Number slope, Number fade) {
  const Number moved = old + change;
  const Number threshold =
      rate * slope * max(multiply_add(fade, abs(old), all<Number>(1)), all<Number>(0));
  return within(moved - within(moved, threshold), all<Number>(kMaxWeight));
}

/// The next velocity of a plain step with momentum.
template <typename Number>
MDCRBM_SHARED Number accelerated(Number velocity, float momentum, float rate, Number gradient) {
  return multiply_add(all<Number>(momentum), velocity, all<Number>(rate) * gradient);
}

}  // namespace mdcrbm::maths
