// The mathematics of the real-valued units, whose input `a` is their bias plus W h.
//
// A Gaussian unit is a + noise of variance one. A softplus unit is log(1 + exp(a + noise)), with
// noise of standard deviation sigmoid(a). A circle is two Gaussian units, read as an angle.
#pragma once

#include <array>
#include <initializer_list>

#include "backend/backend.h"
#include "backend/maths/scalar.h"

namespace mdcrbm::maths {

inline constexpr float kFullTurn = kTurn;

/// Box and Muller's pair, from two uniform numbers.
template <typename Number>
MDCRBM_SHARED std::array<Number, 2> standard_normals(Number uniform, Number other_uniform) {
  const Number one = all<Number>(1);
  const Number radius = sqrt(all<Number>(-2) * log(one - uniform));
  // Half the angle lies within a quarter turn of zero, where short series are exact enough.
  const Number half = (other_uniform - all<Number>(0.5F)) * all<Number>(kFullTurn / 2);
  Number sine = one;
  Number cosine = one;
  for (const float n : {12.0F, 10.0F, 8.0F, 6.0F, 4.0F, 2.0F}) {
    sine = multiply_add(half * half * all<Number>(-1 / (n * (n + 1))), sine, one);
    cosine = multiply_add(half * half * all<Number>(-1 / (n * (n - 1))), cosine, one);
  }
  sine = sine * half;
  return {radius * (sine + sine) * cosine, radius * (cosine - sine) * (cosine + sine)};
}

template <typename Number>
MDCRBM_SHARED Number draw_real(Family family, Number input, Number normal) {
  if (family != Family::kSoftplus) return input + normal;
  return softplus(multiply_add(sigmoid(input), normal, input));
}

/// How far a value lies from the unit's value without its noise. The limit keeps the sums of a
/// diverging fit from overflowing.
template <typename Number>
MDCRBM_SHARED Number reconstruction_error(Family family, Number input, Number value) {
  return within(value - (family == Family::kSoftplus ? softplus(input) : input), all<Number>(1e3F));
}

/// The part of a Gaussian unit's log mass that does not involve h.
MDCRBM_SHARED double gaussian_term(double value, double bias) { return value * (bias - value / 2); }

/// The logarithm of a Gaussian unit's mass, integrated over its values.
template <typename Doubles>
MDCRBM_SHARED auto gaussian_log_mass(const Doubles& input) {
  return (input * input + 1.8378770664093453) / 2;  // the constant is the logarithm of a turn
}

/// The values of a column's units at a position on its grid.
MDCRBM_SHARED std::array<float, 2> values_at(const Coding& coding, float position) {
  const float value = coding.first + position * coding.spacing;
  if (coding.family != Family::kCircle) return {value, 0};
  return {(::sinf(value) - coding.mean[0]) / coding.spread[0],
          (::cosf(value) - coding.mean[1]) / coding.spread[1]};
}

MDCRBM_SHARED State nearest_state(const Coding& coding, float position) {
  const auto last = static_cast<float>(coding.states - 1);
  return static_cast<State>(position > 0 ? ::rintf(position < last ? position : last) : 0);
}

/// The nearest state. Values beyond the grid take its ends.
MDCRBM_SHARED State state_of(const Coding& coding, float value, float second_value) {
  if (coding.family == Family::kCircle) {
    const float angle = ::atan2f(coding.mean[0] + coding.spread[0] * value,
                                 coding.mean[1] + coding.spread[1] * second_value);
    const float middle = coding.first + coding.spacing * static_cast<float>(coding.states - 1) / 2;
    value = middle + ::remainderf(angle - middle, kFullTurn);
  }
  return nearest_state(coding, (value - coding.first) / coding.spacing);
}

}  // namespace mdcrbm::maths
