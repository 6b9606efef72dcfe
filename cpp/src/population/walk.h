// The ways in which one cell is settled, which members and days share.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "population/chooser.h"
#include "population/tables.h"

namespace mdcrbm::population {

/// A model with all that follows from it. Threads may share it.
struct Context {
  /// `source` must outlive this.
  explicit Context(const Model& source)
      : model(source), plan(source.plan), layout(source), places(source), clock(source) {}

  const Model& model;
  const Plan& plan;
  Layout layout;
  Places places;
  Clock clock;
};

/// Tables are by row.
struct Household {
  std::vector<double> cells;
  int members = -1;  ///< -1 if not known
  std::vector<double> persons;
  std::vector<int> trips_of;  ///< by member; empty if the days are not known
  std::vector<double> trips;
};

using NamedZones = std::array<double, kNamed>;

/// Each function leaves a known cell as it is, and fills another if the chooser draws.
class Walk {
 public:
  Walk(const Context& shared, Chooser& asked)
      : context(shared), chooser(asked), board(shared.model, shared.layout) {}

  /// Every step has random numbers of its own, so that a change in one leaves the others' alone.
  void seed(std::uint64_t seed, std::uint64_t key, int attempt) {
    stream_ = combine(combine(seed, key), attempt);
  }
  void move_to(int member, int trip) { position_ = (member + 1) * (kMaxTrips + 2) + trip + 1; }

  int ask(int step, int observed, const float* sizes = nullptr, int repeat = 0);
  /// `habit` is a label that is likely to be repeated. `sizes` may come from `sizes_for`.
  void label(int column, double& cell, double habit = kNotKnown, float* sizes = nullptr);
  /// `echo` is a number that may be repeated.
  void number(int column, double& cell, double echo);
  /// The same, where `arrivals` favours some minutes of the day.
  void duration(double& cell, double echo, double departure, const float* arrivals);
  void zone(int column, double& cell, double from, NamedZones named, int attractions);
  /// `now` is -1 before the day's first trip.
  void departure(double& cell, double activity, double purpose, int now);
  /// One for each state of the step. They hold until the next call.
  float* sizes_for(int step, float size);

  const Context& context;
  Chooser& chooser;
  Board board;

 private:
  float* sizes_of_numbers(int column, double echo);
  void choose_number(int column, double& cell, double echo);
  void zone_in_band(double& cell, int from, int band, int goal, const NamedZones& named,
                    int attractions);
  template <typename Edges>
  void depart_in_bands(int step, const Edges& edges, double& cell, double activity, double purpose,
                       int now);

  std::uint64_t stream_ = 0;
  std::uint64_t position_ = 0;
  Random random_;
  std::vector<float> sizes_;
};

/// The first name that a zone has, `kNamed` if it has none, and -1 for no zone.
int name_of(const NamedZones& named, double zone);

}  // namespace mdcrbm::population
