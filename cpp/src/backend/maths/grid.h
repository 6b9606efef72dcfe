// The probability that real-valued units give to each state of their column's grid.
#pragma once

#include <vector>

#include "backend/maths/real_units.h"

namespace mdcrbm::maths {

template <typename Number>
MDCRBM_SHARED Number normal_density(Number x) {
  return all<Number>(0.39894228F) * exp(all<Number>(-0.5F) * x * x);
}

/// Abramowitz and Stegun's 26.2.17, which is within 1e-7.
template <typename Number>
MDCRBM_SHARED Number normal_cdf(Number x) {
  const Number one = all<Number>(1);
  const Number t = one / multiply_add(abs(x), all<Number>(0.2316419F), one);
  Number series = all<Number>(1.330274429F);
  for (const float coefficient : {-1.821255978F, 1.781477937F, -0.356563782F, 0.319381530F}) {
    series = multiply_add(series, t, all<Number>(coefficient));
  }
  const Number tail = normal_density(x) * series * t;
  return if_less(x, all<Number>(0), tail, one - tail);
}

/// One over the standard deviation of a unit's noise.
template <typename Number>
MDCRBM_SHARED Number precision_of(Family family, Number input) {
  const Number one = all<Number>(1);
  return family == Family::kSoftplus ? one / max(sigmoid(input), all<Number>(1e-6F)) : one;
}

/// An angle, and the direction in which it lies from the units' values at the circle's centre.
struct Ray {
  int state;
  float weight;
  std::array<float, 2> direction;
};

/// A circle's unit's input, measured from that centre.
template <typename Number>
MDCRBM_SHARED Number from_centre(const Coding& coding, int unit, Number input) {
  return input + all<Number>(coding.mean[unit] / coding.spread[unit]);
}

/// Adds the density of an angle, which is the Gaussian's integrated along its ray.
template <typename Number>
MDCRBM_SHARED Number add_ray_mass(const Ray& ray, Number x, Number y, Number sum) {
  const Number along = x * all<Number>(ray.direction[0]) + y * all<Number>(ray.direction[1]);
  const Number across = x * all<Number>(ray.direction[1]) - y * all<Number>(ray.direction[0]);
  const Number reach =
      max(multiply_add(along, normal_cdf(along), normal_density(along)), all<Number>(0));
  return multiply_add(all<Number>(ray.weight) * normal_density(across), reach, sum);
}

/// Keeps a state that no chain came near from having no probability at all.
inline constexpr float kLeastGridMass = 1e-30F;

/// Where the states of a line meet, on the scale of the unit's input. A circle has none.
inline std::vector<float> edges_of(const Coding& coding) {
  std::vector<float> edges;
  for (int state = 1; coding.family != Family::kCircle && state < coding.states; ++state) {
    const float edge = values_at(coding, static_cast<float>(state) - 0.5F)[0];
    const float inverse_softplus = edge > 0 ? edge + std::log(-std::expm1(-edge)) : -1e9F;
    edges.push_back(coding.family == Family::kSoftplus ? inverse_softplus : edge);
  }
  return edges;
}

/// Rays that cover a circle, in the order of their states. A line has none.
inline std::vector<Ray> rays_of(const Coding& coding) {
  constexpr float kWidestRay = kFullTurn / 256;
  std::vector<Ray> rays;
  if (coding.family != Family::kCircle) return rays;
  const auto cover = [&](int state, float from, float width) {
    const int count = static_cast<int>(std::ceil(width * coding.spacing / kWidestRay));
    const float each = width / static_cast<float>(count);
    for (int i = 0; i < count; ++i) {
      const float position = from + (static_cast<float>(i) + 0.5F) * each;
      const float angle = coding.first + position * coding.spacing;
      const float sine = std::sin(angle) / coding.spread[0];
      const float cosine = std::cos(angle) / coding.spread[1];
      const float length = std::hypot(sine, cosine);
      rays.push_back({state, each / (length * length), {sine / length, cosine / length}});
    }
  };
  // Each end also takes half of the arc that the grid leaves out.
  const auto states = static_cast<float>(coding.states);
  const float end = (kFullTurn / coding.spacing - states) / 2 + 1;
  cover(0, 0.5F - end, end);
  for (int state = 1; state < coding.states - 1; ++state) {
    cover(state, static_cast<float>(state) - 0.5F, 1);
  }
  cover(coding.states - 1, states - 1.5F, end);
  return rays;
}

}  // namespace mdcrbm::maths
