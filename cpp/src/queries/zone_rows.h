// A run of a query's rows, with all that their zones say of their separations.
#pragma once

#include <cstdint>

#include "queries/rings.h"
#include "queries/table.h"

namespace mdcrbm {

/// Its own copy of some rows of `Cells`. Grids that the original lacks have no columns.
struct ZoneRows {
  /// `layout` has the free columns.
  ZoneRows(const Layout& layout, Cells cells, std::int64_t first, std::int64_t count);
  ZoneRows(const ZoneRows& all, const List<std::int64_t>& which);

  [[nodiscard]] Cells cells() const {
    return {rows, states.data(), has_leans ? leans.data() : nullptr,
            masks.empty() ? nullptr : mask_of.data(), masks.data()};
  }
  /// Null if the cell is not limited.
  [[nodiscard]] const float* mask(int column, std::int64_t row) const {
    return masks.empty() || mask_of(column, row) < 0 ? nullptr : &masks[mask_of(column, row)];
  }

  /// Fills in each separation whose zones are both known. Where just one is, the bands in which the
  /// other cannot lie are ruled out.
  void deduce(const Rings& rings);

  int columns;
  std::int64_t rows;
  bool has_leans;
  Grid<State> states;
  Grid<float> leans;
  Grid<std::int32_t> mask_of;
  List<float> masks;

 private:
  /// Where the separation's new mask starts, or its old one if that is enough.
  std::int32_t limit(const Rings& rings, View view, std::int64_t row);
};

}  // namespace mdcrbm
