// Puts the basis, the coefficients and the optimiser's memory on the device.
#pragma once

#include <array>
#include <utility>

#include "backend/maths/basis.h"
#include "optimiser.h"

namespace mdcrbm::cuda {

/// Owns the arrays of an `Optimiser`.
class DeviceOptimiser {
 public:
  DeviceOptimiser(const Network& network, Basis basis, Descent descent)
      : transposed(basis, network.states) {
    const int rows = basis.coefficients;
    const int terms = basis.first_term[network.states];
    view.descent = descent;
    if (!descent.plain) {
      view.descent.state_shares = floats_[0].assign(descent.state_shares, network.states);
      view.descent.penalty = floats_[1].assign(descent.penalty, rows);
    }
    view.by_state = {indices_[0].assign(basis.first_term, network.states + 1),
                     indices_[1].assign(basis.coefficient, terms),
                     floats_[2].assign(basis.factor, terms)};
    view.by_coefficient = {indices_[2].assign(transposed.first_term),
                           indices_[3].assign(transposed.state),
                           floats_[3].assign(transposed.factor)};
    view.coefficient_rows = rows;
    view.coefficients = coefficients.resize(network.at(rows));
    view.hidden_shifts = hidden_shifts_.zeros(network.hidden);

    const std::ptrdiff_t visible = std::max(rows, network.states);
    float* unused = memory.zeros(2 * (network.at(rows + 1) + visible) + network.width);
    const auto take = [&](std::ptrdiff_t size) { return std::exchange(unused, unused + size); };
    view.coefficient_moments = {take(network.at(rows)), take(network.at(rows))};
    view.hidden_moments = {take(network.width), take(network.width)};
    view.mean_activations = take(network.width);
    view.visible_moments = {take(visible), take(visible)};
  }

  Optimiser view{};
  Buffer<float> coefficients;
  Buffer<float> memory;               ///< every average and velocity
  maths::TransposedBasis transposed;  ///< the host's copy of `by_coefficient`

 private:
  std::array<Buffer<std::int32_t>, 4> indices_;
  std::array<Buffer<float>, 4> floats_;
  Buffer<std::int64_t> hidden_shifts_;
};

}  // namespace mdcrbm::cuda
