// Where the labels of zone columns lie, and the hidden columns that say how far apart they are.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "backend/backend.h"

namespace mdcrbm {

inline constexpr int kMaxZoneColumns = 8;
inline constexpr int kMaxBands = 62;
/// The place of a label that is no zone, such as the code for "has no workplace".
inline constexpr std::int32_t kNowhere = -1;
inline constexpr State kSameZone = 0;

/// A free column whose labels are zones.
struct ZoneColumn {
  int column = 0;
  std::vector<std::int32_t> places;  ///< by state, into `Geography::ids`
  std::vector<float> pull;           ///< by state: a factor on its chance within a ring
};

/// A hidden free column that follows from two zone columns: `kSameZone`, or else one more than the
/// number of `edges` that their distance reaches. With no edges it only tells whether they differ.
struct Separation {
  int column = 0;
  int from = 0;  ///< into `Geography::columns`
  int to = 0;
  std::vector<float> edges;

  [[nodiscard]] bool banded() const { return !edges.empty(); }
  [[nodiscard]] int states() const { return static_cast<int>(edges.size()) + 2; }
  [[nodiscard]] int other_than(int end) const { return end == from ? to : from; }
};

struct Geography {
  std::vector<std::string> ids;
  std::vector<float>
      points;               ///< places x 2, in km; NaN for one that is not on the map. May be empty
  std::vector<float> size;  ///< by place. May be empty
  std::vector<float> skim;  ///< places x places. If there is one, it replaces the straight line
  /// "km", or the skim's name. It is empty unless the user gave the map.
  std::string measure;
  std::vector<ZoneColumn> columns;  ///< in the order in which they are drawn
  /// Where they conflict, the first band prevails, and the last claim that two zones are one.
  std::vector<Separation> separations;
  /// Within a ring, the energy's own chances count only after this many square roots.
  int roots = 0;

  /// A number that grows with distance, and is cheaper. NaN if there is no distance.
  [[nodiscard]] float gap(std::int32_t from, std::int32_t to) const;
  [[nodiscard]] float gap_at(float distance) const {
    return skim.empty() ? distance * distance : distance;
  }
  /// Unknown if either is nowhere, or if they differ and have no distance.
  [[nodiscard]] State state_of(const Separation&, std::int32_t from, std::int32_t to) const;

  /// Throws `std::invalid_argument` unless it fits free columns with these numbers of states.
  void check(const std::vector<int>& states) const;
};

}  // namespace mdcrbm
