// Moves the zones that an engine has drawn to where the separations that it drew say they are.
//
// An energy cannot hold the geometry of a map, so its zones agree with its own bands of distance
// only roughly. The bands are what it knows well. So zones that it says are one are made one, and
// each is drawn again from its conditional, within the ring around those that are settled.
#pragma once

#include <array>
#include <cstdint>

#include "backend/random.h"
#include "queries/zone_rows.h"

namespace mdcrbm {

class Placing {
 public:
  /// `given` is null for a free sample. `randomness` has a key for each row of `drawn`.
  Placing(const Rings& rings, const Engine& engine, const ZoneRows* given, ZoneRows& drawn,
          Randomness randomness, Execution execution);

  void run();

 private:
  /// Of one row. A group is some zone columns that are in the same zone, and its first stands for
  /// it.
  struct Groups {
    std::array<std::uint8_t, kMaxZoneColumns> first;
    std::array<bool, kMaxZoneColumns> settled;  ///< by group
  };

  /// A row's candidates, among those of all rows.
  struct Move {
    const Separation* ring;
    std::size_t first;
    int count;
  };

  void group(std::int64_t row);
  void place(int end);
  /// Returns whether the engine's own draw for the group may stand.
  [[nodiscard]] bool may_keep(int end, std::int64_t row) const;
  /// Lists the zones that the group may move to, and returns what `list_ring` does.
  const Separation* list_candidates(int end, std::int64_t row);
  void redraw(int end, std::int64_t row, const Move& move, const State* zones,
              const float* chances);
  /// Lists the zones of the first ring that binds the group, or of the nearest that has any.
  /// Returns the separation, or null if no ring binds it.
  const Separation* list_ring(int end, std::int64_t row);
  /// Drops the zones that fail the test, unless all do.
  template <typename Test>
  void narrow(const Test& test);
  /// Draws the other unknown cells again where the zones could not follow the first band.
  void reconcile();

  enum class Role : std::uint8_t { kZone, kSeparation, kOther };
  [[nodiscard]] Role role_of(int column) const;
  /// Those cells of the loose columns that were not given.
  template <typename Test>
  void draw_again(const List<std::int64_t>& rows, int attempt, const Test& is_loose);

  /// The separation as seen from its settled end, if the other is in the group. Else the anchor is
  /// nowhere.
  [[nodiscard]] View view_of(const Separation& separation, int end, std::int64_t row) const;
  /// Whether all columns of the group can take the place.
  [[nodiscard]] bool admits(int end, std::int64_t row, std::int32_t place) const;
  /// Whether some zone lies in the first band from the place, if one has yet to be drawn there.
  [[nodiscard]] bool leads_on(int end, std::int64_t row, std::int32_t place) const;
  void settle(int end, std::int64_t row, std::int32_t place);

  [[nodiscard]] std::int32_t place_of(int end, std::int64_t row) const {
    return rings_.place(end, drawn_.states(rings_.column(end), row));
  }
  [[nodiscard]] bool was_given(int end, std::int64_t row) const {
    return given_ != nullptr && given_->states(rings_.column(end), row) != kUnknown;
  }

  const Rings& rings_;
  const Geography& geography_;
  const Engine& engine_;
  const ZoneRows* given_;
  ZoneRows& drawn_;
  Randomness randomness_;
  Execution execution_;
  int ends_;
  List<Groups> groups_;
  List<State> candidates_;
  List<float> weights_;
  int count_ = 0;  ///< of the candidates
};

}  // namespace mdcrbm
