#include "population/tables.h"

#include <algorithm>
#include <cmath>

namespace mdcrbm::population {

Places::Places(const Model& model) : model_(model), zones_(model.zones()) {
  const std::size_t zones = zones_;
  const std::size_t dimensions = model.plan.dimensions;
  bands_.reserve(zones * zones);
  for (std::size_t from = 0; from < zones; ++from) {
    for (std::size_t to = 0; to < zones; ++to) {
      double square = 0;
      for (std::size_t axis = 0; axis < dimensions; ++axis) {
        const double gap =
            model.points[from * dimensions + axis] - model.points[to * dimensions + axis];
        square += gap * gap;
      }
      bands_.push_back(
          static_cast<std::uint8_t>(1 + band_of(model.plan.band_edges, std::sqrt(square))));
    }
  }
  sizes_.resize(model.attractions.size() * kBands);
  for (std::size_t at = 0; zones > 0 && at < model.attractions.size(); ++at) {
    const float* attraction = attractions(static_cast<int>(at / zones));
    const std::uint8_t* bands = bands_from(static_cast<int>(at % zones));
    for (std::size_t to = 0; to < zones; ++to) sizes_[at * kBands + bands[to]] += attraction[to];
  }
}

Clock::Clock(const Model& model) : model_(model) {
  const int any = kRoundings.size();
  for (std::size_t first = 0; first < model.departures.size(); first += kDusk) {
    for (int roundness = 0; roundness <= any; ++roundness) {
      sums_.push_back(0);
      for (int minute = 0; minute < kDusk; ++minute) {
        const bool counts = roundness == any || roundness == roundness_of(minute);
        sums_.push_back(sums_.back() + (counts ? model.departures[first + minute] : 0));
      }
    }
  }
}

float Clock::readiness(double activity, int now, int minute) const {
  constexpr int kReach = 30;
  constexpr int kBusyHours = 12;
  const double share =
      mass(row(activity, now), std::max(minute - kReach, 0), std::min(minute + kReach, kDusk));
  const float lift = now < 0 ? 1 : stay_lift(activity, band_of(kStays, minute - now));
  return static_cast<float>(kBusyHours * share) * lift;
}

int Clock::minute(int row, int roundness, int first, int end, double share) const {
  const double* before = sums(row, roundness);
  const double position = before[first] + share * (before[end] - before[first]);
  return static_cast<int>(std::upper_bound(before + first + 1, before + end, position) - before) -
         1;
}

}  // namespace mdcrbm::population
