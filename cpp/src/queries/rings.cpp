#include "queries/rings.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

namespace mdcrbm {
namespace {

constexpr float kNoDistance = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinite = std::numeric_limits<float>::infinity();
/// A label with a lower bias is one that the column shares, but never takes.
constexpr float kLeastBias = -200;

bool has_a_distance(const Geography& geography, std::int32_t from) {
  if (geography.skim.empty()) return !std::isnan(geography.gap(from, from));
  for (std::int32_t to = 0; to < static_cast<std::int32_t>(geography.ids.size()); ++to) {
    if (!std::isnan(geography.gap(from, to))) return true;
  }
  return false;
}

}  // namespace

Rings::Rings(const Geography& geography, const Layout& layout,
             const std::vector<float>& visible_bias)
    : geography_(geography), on_map_(geography_.ids.size()) {
  const auto places = static_cast<std::int32_t>(geography_.ids.size());
  for (std::int32_t from = 0; from < places; ++from)
    on_map_[from] = has_a_distance(geography_, from) ? 1 : 0;
  for (const ZoneColumn& zones : geography_.columns) {
    const float* bias = &visible_bias[layout.shape().first_state[zones.column]];
    End& end = ends_.emplace_back();
    end.states.assign(places, kUnknown);
    for (const std::int32_t place : zones.places) {
      if (place != kNowhere) end.states[place] = static_cast<State>(end.open.size());
      const bool has_point = place != kNowhere && !geography_.points.empty();
      const std::size_t at = has_point ? 2 * place : 0;
      end.east.push_back(has_point ? geography_.points[at] : kNoDistance);
      end.north.push_back(has_point ? geography_.points[at + 1] : kNoDistance);
      end.open.push_back(*bias++ > kLeastBias ? 1 : 0);
    }
    most_states_ = std::max(most_states_, static_cast<int>(zones.places.size()));
    const std::size_t padded = (end.open.size() + kBlock - 1) / kBlock * kBlock;
    end.east.resize(padded, kNoDistance);
    end.north.resize(padded, kNoDistance);
  }
}

float Rings::weight(View view, int end, State state, float chance) const {
  // The floor leaves something in a ring that the energy has all but ruled out.
  chance += 1e-20F;
  for (int root = 0; root < geography_.roots; ++root) chance = std::sqrt(chance);
  // The energy is too coarse to prefer the inner part of a ring, which also has fewer zones.
  const bool outward = view.end == view.separation->to;
  const std::int32_t own = place(end, state);
  const float gap = outward ? geography_.gap(view.anchor, own) : geography_.gap(own, view.anchor);
  const float distance = geography_.skim.empty() ? std::sqrt(gap) : gap;
  const float least = view.separation->edges.front() / 2 + 1e-6F;
  return chance * geography_.columns[end].pull[state] / (distance > least ? distance : least);
}

void Rings::bands(View view, State* out) const {
  const Separation plain;
  const Separation& separation = measures(view) ? *view.separation : plain;
  const bool outward = view.end == view.separation->to;
  for (const std::int32_t own : geography_.columns[view.end].places) {
    *out++ = outward ? geography_.state_of(separation, view.anchor, own)
                     : geography_.state_of(separation, own, view.anchor);
  }
}

Rings::Marks Rings::mark(View view, int first, int last, int from) const {
  const std::vector<float>& edges = view.separation->edges;
  const float low = first < 2 ? -kInfinite : geography_.gap_at(edges[first - 2]);
  const bool is_last = last > static_cast<int>(edges.size());
  const float high = is_last ? kInfinite : geography_.gap_at(edges[last - 1]);
  const End& end = ends_[view.end];
  std::array<float, kBlock> gaps;
  if (geography_.skim.empty()) {
    const float* point = &geography_.points[std::size_t{2} * view.anchor];
    for (int i = 0; i < kBlock; ++i) {
      const float east = point[0] - end.east[from + i];
      const float north = point[1] - end.north[from + i];
      gaps[i] = east * east + north * north;
    }
  } else {
    const bool outward = view.end == view.separation->to;
    gaps.fill(kNoDistance);
    for (int i = 0; i < std::min(kBlock, states(view.end) - from); ++i) {
      const std::int32_t own = place(view.end, static_cast<State>(from + i));
      if (own == kNowhere) continue;
      gaps[i] = outward ? geography_.gap(view.anchor, own) : geography_.gap(own, view.anchor);
    }
  }
  Marks marks;
  for (int i = 0; i < kBlock; ++i) {
    marks[i] = static_cast<std::uint8_t>(gaps[i] >= low) & (gaps[i] < high ? 1U : 0U);
  }
  return marks;
}

bool Rings::may_take(View view, State state, const float* mask) const {
  return state != ends_[view.end].states[view.anchor] && is_open(view.end, state) &&
         leaves(mask, state);
}

int Rings::list(View view, int first, int last, const float* mask, State* out) const {
  State* next = out;
  for (int from = 0, size = states(view.end); from < size; from += kBlock) {
    const Marks marks = mark(view, first, last, from);
    // A branch on each mark would often be mispredicted.
    for (int i = 0; i < std::min(kBlock, size - from); next += marks[i++]) {
      *next = static_cast<State>(from + i);
    }
  }
  next = std::remove_if(out, next, [&](State state) { return !may_take(view, state, mask); });
  return static_cast<int>(next - out);
}

bool Rings::reaches(View view, int band, const float* mask) const {
  for (int from = 0; from < states(view.end); from += kBlock) {
    const Marks marks = mark(view, band, band, from);
    for (int word = 0; word < kBlock; word += 8) {
      std::uint64_t eight = 0;
      std::memcpy(&eight, &marks[word], sizeof eight);
      for (; eight != 0; eight &= eight - 1) {
        const auto state = static_cast<State>(from + word + platform::lowest_bit(eight) / 8);
        if (may_take(view, state, mask)) return true;
      }
    }
  }
  return false;
}

std::uint64_t Rings::reach(View view, const float* mask) const {
  std::uint64_t bands = leaves(mask, state(view.end, view.anchor)) ? 1 : 0;
  for (int band = 1; band < view.separation->states(); ++band) {
    if (!measures(view) || reaches(view, band, mask)) bands |= std::uint64_t{1} << band;
  }
  return bands;
}

}  // namespace mdcrbm
