// What is looked up while walking: how far zones are apart, and how many leave at each minute.
#pragma once

#include <cstdint>
#include <vector>

#include "population/board.h"

namespace mdcrbm::population {

class Places {
 public:
  explicit Places(const Model& model);

  [[nodiscard]] int zones() const { return zones_; }
  /// The band of distance of every zone from this one.
  [[nodiscard]] const std::uint8_t* bands_from(int zone) const {
    return &bands_[static_cast<std::size_t>(zone) * zones_];
  }
  /// For the board: 0 within a zone, and -1 unless both cells hold one.
  [[nodiscard]] int way(double from, double to) const {
    if (!has_value(from) || !has_value(to)) return -1;
    return from == to ? 0 : 1 + bands_from(static_cast<int>(from))[static_cast<int>(to)];
  }
  [[nodiscard]] const float* attractions(int row) const {
    return &model_.attractions[static_cast<std::size_t>(row) * zones_];
  }
  /// The sum of those attractions in each band.
  [[nodiscard]] const float* sizes(int row, int zone) const {
    return &sizes_[(static_cast<std::size_t>(row) * zones_ + zone) * kBands];
  }

 private:
  const Model& model_;
  int zones_;
  std::vector<std::uint8_t> bands_;
  std::vector<float> sizes_;
};

/// A row is an activity, or the start of the day. Spans of minutes leave out their end.
class Clock {
 public:
  explicit Clock(const Model& model);

  [[nodiscard]] double mass(int row, int first, int end) const {
    return mass(row, kRoundings.size(), first, end);
  }
  [[nodiscard]] double mass(int row, int roundness, int first, int end) const {
    const double* before = sums(row, roundness);
    return first < end ? before[end] - before[first] : 0;
  }
  /// The minute of this roundness at a share of the span's mass, which must not be 0.
  [[nodiscard]] int minute(int row, int roundness, int first, int end, double share) const;

  /// Both are 1 for a purpose that is not known.
  [[nodiscard]] float start_lift(double purpose, int minute) const {
    if (!has_value(purpose)) return 1;
    const int half_hour = std::min(minute / 30, kHalfHours - 1);
    return model_.starts[static_cast<std::size_t>(purpose) * kHalfHours + half_hour];
  }
  [[nodiscard]] float stay_lift(double purpose, std::size_t band) const {
    if (!has_value(purpose)) return 1;
    return model_.stays[static_cast<std::size_t>(purpose) * kStays.size() + band];
  }
  /// The row for leaving an activity, where `now` is -1 before the day's first trip.
  [[nodiscard]] int row(double activity, int now) const {
    if (now < 0) return model_.purposes();
    return has_value(activity) ? static_cast<int>(activity) : model_.plan.home_purpose;
  }
  /// Roughly how well it suits to leave at a minute, which is not before `now`.
  [[nodiscard]] float readiness(double activity, int now, int minute) const;

 private:
  [[nodiscard]] const double* sums(int row, int roundness) const {
    return &sums_[(row * (kRoundings.size() + 1) + roundness) * (kDusk + 1)];
  }

  const Model& model_;
  std::vector<double> sums_;
};

}  // namespace mdcrbm::population
