// Finds the zones of one column that lie in a band of distance from a place.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "model/model.h"
#include "queries/arena.h"

namespace mdcrbm {

/// One end of a separation, as seen from a place at its other end.
struct View {
  const Separation* separation;
  int end;  ///< into `Geography::columns`
  std::int32_t anchor;
};

class Rings {
 public:
  /// `geography` must outlive this.
  Rings(const Geography& geography, const Layout& layout, const std::vector<float>& visible_bias);

  [[nodiscard]] const Geography& geography() const { return geography_; }
  [[nodiscard]] int column(int end) const { return geography_.columns[end].column; }
  [[nodiscard]] int states(int end) const { return static_cast<int>(ends_[end].open.size()); }
  [[nodiscard]] int most_states() const { return most_states_; }
  /// An unknown cell is nowhere too.
  [[nodiscard]] std::int32_t place(int end, State state) const {
    return state == kUnknown ? kNowhere : geography_.columns[end].places[state];
  }
  /// Unknown if the column has no label for it.
  [[nodiscard]] State state(int end, std::int32_t place) const { return ends_[end].states[place]; }
  /// Whether the model ever draws it.
  [[nodiscard]] bool is_open(int end, State state) const { return ends_[end].open[state] != 0; }
  [[nodiscard]] bool is_on_map(std::int32_t place) const {
    return place != kNowhere && on_map_[place] != 0;
  }
  /// Whether distances from the anchor count, and not only whether a zone is the anchor.
  [[nodiscard]] bool measures(View view) const {
    return view.separation->banded() && is_on_map(view.anchor);
  }

  /// A zone's weight within a ring around the anchor, from its chance by the energy. `end` is
  /// the view's own, or another that is in the same zone.
  [[nodiscard]] float weight(View view, int end, State state, float chance) const;
  /// For each state of the end, the separation's. Where the view measures nothing, all other zones
  /// are in the first band.
  void bands(View view, State* out) const;
  /// The states in the bands from `first` to `last` that the model can draw, and that `mask` leaves
  /// if it is not null. They go to the front of `out`, which has room for all. Returns how many.
  int list(View view, int first, int last, const float* mask, State* out) const;
  /// Whether `list` would find any in one band.
  [[nodiscard]] bool reaches(View view, int band, const float* mask) const;
  /// A bit for each band that has any, and for the same zone.
  [[nodiscard]] std::uint64_t reach(View view, const float* mask) const;

 private:
  /// Side by side, so that a scan is vectorised.
  struct End {
    std::vector<float> east;
    std::vector<float> north;
    std::vector<std::uint8_t> open;
    std::vector<State> states;  ///< by place
  };

  static constexpr int kBlock = 64;
  using Marks = std::array<std::uint8_t, kBlock>;

  /// 1 for each of a block of states, starting at `from`, that lies in the bands.
  [[nodiscard]] Marks mark(View view, int first, int last, int from) const;
  [[nodiscard]] bool may_take(View view, State state, const float* mask) const;

  const Geography& geography_;
  std::vector<End> ends_;
  std::vector<std::uint8_t> on_map_;
  int most_states_ = 1;
};

[[nodiscard]] inline bool leaves(const float* mask, State state) {
  return state != kUnknown && (mask == nullptr || mask[state] > kExcluded / 2);
}

}  // namespace mdcrbm
