// The steps by which a household is drawn, and the board on which each finds what came before.
//
// A model file's weights are laid out by these, so a change here needs a new format version.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "population/plan.h"

namespace mdcrbm::population {

/// A zone is chosen as one that has a name for the person, or else by its band of distance.
enum Named : std::uint8_t {
  kUsual,
  kHere,
  kHome,
  kOwnAnchor,
  kOthersAnchor = kOwnAnchor + 2,
  kLastStop = kOthersAnchor + 2,
  kNamed
};
inline constexpr int kBands = 24;

/// Where the bands of a stay begin, and those of a day's first departure, in minutes.
inline constexpr std::array kStays{0,   1,   5,   10,  15,  20,  30,  40,  50,  60,  75,  90,
                                   120, 150, 180, 210, 240, 260, 280, 300, 330, 360, 390, 420,
                                   450, 480, 510, 540, 570, 600, 630, 660, 720, 780, 900};
inline constexpr std::array kStarts{0,   180,  240,  270,  300,  330,  360,  375,  390, 405,
                                    420, 435,  450,  465,  480,  510,  540,  570,  600, 630,
                                    660, 690,  720,  750,  765,  780,  810,  840,  870, 900,
                                    960, 1020, 1080, 1110, 1140, 1200, 1260, 1320, 1440};
/// A time's roundness is the first of these that divides it.
inline constexpr std::array kRoundings{60, 30, 15, 5, 1};
/// A distance near to an earlier one is drawn by their ratio, between two of these.
inline constexpr std::array kRatios{0.8,   0.9,  0.96, 0.99, 0.998, 1.0,
                                    1.002, 1.01, 1.04, 1.11, 1.25};

/// After a column's own states, a step has these: and the ratios after them, for a distance.
enum Further : std::uint8_t { kSkip, kEcho, kNear };

/// Each column is a step, and these follow.
enum Decision : std::uint8_t { kSize, kTravel, kJoin, kStart, kRounding, kOnward, kDecisions };

/// Small facts about the household or the day so far.
enum Fact : std::uint8_t {
  kMembers,
  kRank,
  kLaterMembers,
  kEarlierAnchors,  // the last fact that is about members too
  kTravellers,
  kStayers,
  kLastMembersTrips,
  kLastMembersPurpose,
  kLastMembersMode,
  kLaterAlike,
  kTrips,
  kTours,
  kTourTrips,
  kActivity,
  kPlace,
  kNow,
  kNowRoundness,
  kLastRoundness,
  kTimeAway,
  kLastStay,
  kFirstPurpose,
  kLastActivity,
  kOffers,
  kFirstOffer,
  kCompanionLeaves,
  kDeclined,
  kRiders,
  kWait,
  kOfferActivity,
  kOfferPlace,
  kOfferFit,
  kOfferAnchors,
  kLikeness,
  kWay,
  kWayToGoal,
  kTarget,
  kStay,
  kMinute,
  kFacts
};

/// Its states are: `ordered` magnitudes, other values, and last one for nothing at all. A slot of
/// a column has that column's states, and then one for a skipped cell.
struct Slot {
  std::string name;
  int states = 0;
  int ordered = 0;
  int column = -1;
};

struct Step {
  std::string name;
  int states = 0;
  int ordered = 0;
  int column = -1;  ///< if its first states are that column's
  bool of_days = false;
};

/// A copy of some consecutive columns on the board.
struct View {
  int first_slot = 0;
  int first_column = 0;
  int columns = 0;
};

struct Layout {
  explicit Layout(const Model& model);

  [[nodiscard]] int step(Decision decision) const {
    return static_cast<int>(steps.size()) - kDecisions + decision;
  }

  std::vector<Slot> slots;  ///< those that only days use come last
  int member_slots = 0;
  std::vector<Step> steps;

  std::array<int, kFacts> facts{};
  View household, tallied, own, head, other, lowest, highest;
  View next, trip, last, outbound, like;
  int kinds = 0;        ///< members so far with each label of the persons' first column
  int first_kind = 0;   ///< the first of those slots
  int first_reach = 0;  ///< bands of distance to the home and to each anchor
  /// For each anchor: how many later members have one, and the band of distance to another's.
  int first_later = 0;
  int visited = 0;  ///< visits so far for each purpose
  int first_visited = 0;
};

class Board {
 public:
  Board(const Model& model, const Layout& layout)
      : model_(model), layout_(layout), cells_(layout.slots.size()) {}

  [[nodiscard]] const State* cells() const { return cells_.data(); }

  void clear(int first, int count) {
    for (int slot = first; slot < first + count; ++slot) cells_[slot] = nothing(slot);
  }
  void clear() { clear(0, static_cast<int>(cells_.size())); }
  void clear(View view) { clear(view.first_slot, view.columns); }

  /// A negative value is nothing, and a high one counts as the highest.
  void set(int slot, int value) {
    cells_[slot] =
        value < 0 ? nothing(slot) : static_cast<State>(std::min(value, nothing(slot) - 1));
  }
  void note(Fact fact, int value) { set(layout_.facts[fact], value); }
  void show(View view, int column, double cell) {
    set(view.first_slot + column - view.first_column, state_of(column, cell));
  }
  /// All but the zones, which say little about the next choice and have many weights.
  void show(View view, const double* cells);

  /// -1 if it is not known.
  [[nodiscard]] int state_of(int column, double cell) const;

 private:
  [[nodiscard]] State nothing(int slot) const {
    return static_cast<State>(layout_.slots[slot].states - 1);
  }

  const Model& model_;
  const Layout& layout_;
  std::vector<State> cells_;
};

/// The last of `edges` that is not above `value`, or -1.
template <typename Edges, typename Value>
int band_of(const Edges& edges, Value value) {
  return static_cast<int>(std::upper_bound(edges.begin(), edges.end(), value) - edges.begin()) - 1;
}

inline int roundness_of(int minute) {
  int roundness = 0;
  while (minute % kRoundings[roundness] != 0) ++roundness;
  return roundness;
}

}  // namespace mdcrbm::population
