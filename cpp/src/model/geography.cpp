#include "model/geography.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "backend/require.h"

namespace mdcrbm {

float Geography::gap(std::int32_t from, std::int32_t to) const {
  const auto first = static_cast<std::size_t>(from);
  const auto second = static_cast<std::size_t>(to);
  if (!skim.empty()) return skim[first * ids.size() + second];
  if (points.empty()) return std::numeric_limits<float>::quiet_NaN();
  const float east = points[2 * first] - points[2 * second];
  const float north = points[2 * first + 1] - points[2 * second + 1];
  return east * east + north * north;
}

State Geography::state_of(const Separation& separation, std::int32_t from, std::int32_t to) const {
  if (from == kNowhere || to == kNowhere) return kUnknown;
  if (from == to) return kSameZone;
  if (!separation.banded()) return 1;
  const float apart = gap(from, to);
  if (std::isnan(apart)) return kUnknown;
  int state = 1;
  for (const float edge : separation.edges) state += apart >= gap_at(edge) ? 1 : 0;
  return static_cast<State>(state);
}

void Geography::check(const std::vector<int>& states) const {
  const std::size_t count = ids.size();
  require((points.empty() || points.size() == 2 * count) &&
              (size.empty() || size.size() == count) &&
              (skim.empty() || skim.size() == count * count) && columns.size() <= kMaxZoneColumns &&
              roots >= 0 && roots <= 4,
          "the map does not match its zones");
  std::set<int> used;
  const auto claim = [&](int column, std::size_t labels) {
    return column >= 0 && column < static_cast<int>(states.size()) && used.insert(column).second &&
           states[column] == static_cast<int>(labels);
  };
  for (const ZoneColumn& zones : columns) {
    require(claim(zones.column, zones.places.size()) && zones.pull.size() == zones.places.size(),
            "the map does not match the columns");
    for (std::size_t state = 0; state < zones.places.size(); ++state) {
      require(zones.places[state] >= kNowhere && zones.places[state] < static_cast<int>(count) &&
                  zones.pull[state] > 0 && zones.pull[state] < 1e20F,
              "a zone's place or pull is out of range");
    }
  }
  const auto is_end = [&](int end) { return end >= 0 && end < static_cast<int>(columns.size()); };
  for (const Separation& separation : separations) {
    const std::vector<float>& edges = separation.edges;
    require(claim(separation.column, separation.states()) && is_end(separation.from) &&
                is_end(separation.to) && separation.from != separation.to &&
                edges.size() < kMaxBands && std::is_sorted(edges.begin(), edges.end()) &&
                std::all_of(edges.begin(), edges.end(), [](float edge) { return edge >= 0; }) &&
                (edges.empty() || !points.empty() || !skim.empty()),
            "a band of distance does not match the columns");
  }
}

}  // namespace mdcrbm
