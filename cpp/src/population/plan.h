// What a population model knows of a survey besides its weights: the columns and their parts.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "model/model.h"

namespace mdcrbm::population {

inline constexpr int kMaxMembers = 64;
inline constexpr int kMaxTrips = 100;  ///< in one person's day
inline constexpr int kMaxZones = 10000;
inline constexpr int kMaxTableColumns = 150;

/// Minutes. Every departure but a day's first lies in the 24 hours from dawn.
inline constexpr int kDay = 1440;
inline constexpr int kDawn = 240;
inline constexpr int kDusk = kDawn + kDay;
inline constexpr int kHalfHours = kDusk / 30;

/// A cell is a label's position or a number, or one of these two.
inline constexpr double kNotKnown = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kSkipped = -std::numeric_limits<double>::infinity();
inline bool is_known(double cell) { return !std::isnan(cell); }
inline bool has_value(double cell) { return std::isfinite(cell); }

/// A household's column that its members add up to, such as the number of workers.
struct Tally {
  int column = 0;
  int source = -1;             ///< a column of the persons; without one, each member counts 1
  std::vector<double> values;  ///< what each of its labels counts
  std::vector<double> range;   ///< or the lowest and highest number that count 1; or else itself
  bool first_only = false;
  int plus = -1;    ///< an earlier column of the household, such as the infants that are not listed
  double most = 0;  ///< where the survey stops counting; 0 if it does not
  bool always = false;  ///< otherwise the model learns when the column departs from it
};

/// Columns are counted through the households, the persons and the trips, and are drawn in that
/// order. -1 is a column that the survey does not have.
struct Plan {
  int first_person = 0;
  int first_trip = 0;
  std::vector<Tally> tallies;

  int home = -1;             ///< the household's zone
  std::vector<int> anchors;  ///< the zones of a person, such as of work and school
  int purpose = -1;
  int origin_purpose = -1;
  int origin = -1;
  int destination = -1;
  int distance = -1;
  int mode = -1;
  int departure = -1;  ///< in minutes from the midnight before dawn
  int duration = -1;
  std::vector<int> follows;  ///< for each trip column, the one of the last trip that it repeats
  int home_purpose = 0;
  std::vector<int> usual;     ///< for each purpose, the column of the zone where it mostly is
  std::vector<float> strays;  ///< and the share of its trips that end elsewhere

  int dimensions = 0;
  std::vector<double> band_edges;  ///< of distance between zones
};

/// One conditional RBM: the weights of its inputs' states, and then of its own.
struct Machine {
  std::vector<int> inputs;  ///< slots of the board
  std::vector<float> weights;
  std::vector<float> bias;  ///< of its own states; empty if the survey never took the step
  std::vector<float> hidden_bias;
  /// For each state of the `guards`, a bit for each own state that the survey never has with it.
  std::vector<int> guards;
  std::vector<std::uint8_t> ruled_out;
  /// Each two of the `crossed` slots name a row of `lifts`, by which the own states are multiplied.
  /// It is the sum of their states' `codes`.
  std::vector<int> crossed;
  std::vector<std::int32_t> codes;
  std::vector<float> lifts;
};

struct Model {
  std::vector<Column> columns;
  Plan plan;
  std::vector<float> points;       ///< zones x dimensions
  std::vector<float> attractions;  ///< the anchors, and then the purposes, x zones
  std::vector<float> departures;   ///< the purposes, and then the day's start, x `kDusk` minutes
  std::vector<float> arrivals;     ///< purposes x `kDay` minutes: how far each stands out
  // How much likelier than for all purposes together: to set out for one in each half hour, and to
  // stay at it for each band of time.
  std::vector<float> starts;
  std::vector<float> stays;
  std::vector<Machine> machines;  ///< by step; none until they are trained
  std::string notes = "{}";

  [[nodiscard]] int size() const { return static_cast<int>(columns.size()); }
  [[nodiscard]] bool has_days() const { return plan.first_trip < size(); }
  [[nodiscard]] int zones() const { return plan.home < 0 ? 0 : columns[plan.home].states(); }
  [[nodiscard]] int purposes() const { return has_days() ? columns[plan.purpose].states() : 0; }
  [[nodiscard]] bool holds_zones(int column) const;

  /// Throws `std::invalid_argument` unless the parts fit together.
  void check() const;
};

}  // namespace mdcrbm::population
