// The days of a household's members, one after another. Each may join the trips of those before.
#pragma once

#include <vector>

#include "population/walk.h"

namespace mdcrbm::population {

class Days {
 public:
  explicit Days(Walk& walk);

  /// Starts on a household, none of whose days has been walked.
  void begin(const Household& household);
  /// Walks the next member's day. `given` has its trips, and `count` is -1 if they are not known.
  void walk(const double* given, int count);
  /// Forgets the last day that was walked.
  void undo();

  /// Of the members so far.
  [[nodiscard]] const std::vector<double>& trips() const { return cells_; }
  [[nodiscard]] int first_trip(int member) const { return first_trips_[member]; }

 private:
  struct Trip {
    int member;
    int party;  ///< the trip that it joined, or itself
    double activity;
    double origin;
    double arrival;
  };
  /// An earlier member's trip that could be joined.
  struct Offer {
    int trip;
    int riders;
    bool by_companion;  ///< someone of the last trip leaves with it
  };

  [[nodiscard]] double* row(int trip) { return &cells_[static_cast<std::size_t>(trip) * width_]; }
  [[nodiscard]] double& cell(int trip, int column) { return row(trip)[column - plan_.first_trip]; }
  /// Also for a column that the survey lacks.
  [[nodiscard]] double value(int trip, int column) {
    return trip < 0 || column < 0 ? kNotKnown : cell(trip, column);
  }
  [[nodiscard]] const double* person(int member) const;
  [[nodiscard]] double zone_in(int column, int member) const;
  [[nodiscard]] double usual_zone(double purpose) const;
  [[nodiscard]] NamedZones named_zones(double purpose);
  [[nodiscard]] int attractions_of(double purpose) const;

  void show_member();
  void show_later_members();
  [[nodiscard]] int shared_anchor(int anchor, int other) const;
  void start_from(int trip);
  void show_whereabouts();
  void find_offers();
  int choose_offer(int trip, bool given);
  int fit_of(int offer);
  void show_offer(const Offer* offer);
  void show_like(int trip, int likeness);
  void find_twin(int trip);
  void walk_ends(int trip, int lead);
  void walk_rest(int trip, int lead);
  void settle(int trip, int column);
  void arrive(int trip);

  Walk& walk_;
  Board& board_;
  const Plan& plan_;
  const Layout& layout_;
  const Places& places_;
  const int width_;
  std::vector<int> others_;  ///< the trips' columns that have no role

  const Household* household_ = nullptr;
  std::vector<double> cells_;
  std::vector<Trip> trips_;
  std::vector<int> first_trips_;
  std::vector<Offer> offers_;

  // Of the day in hand. A trip that there is none of is -1.
  int member_ = 0;
  int last_ = -1;
  int outbound_ = -1;
  int like_ = -1;
  int tours_ = 0;
  int now_ = -1;
  double activity_ = kNotKnown;
  double here_ = kNotKnown;
};

}  // namespace mdcrbm::population
