// Finds the numbers of a drawn row that a survey would not hold, and the cells that they rest on.
#pragma once

#include <cstdint>

#include "queries/constraints.h"

namespace mdcrbm {

class Soundness {
 public:
  /// `given` is null for a free sample. All must outlive this.
  Soundness(const Logic& logic, const Table& drawn, std::int64_t row, const Table* given,
            std::int64_t given_row)
      : logic_(logic), drawn_(drawn), row_(row), given_(given), given_row_(given_row) {}

  /// Whether the derived numbers that show, and were not given, lie within their fitted ranges,
  /// and all drawn numbers under their ceilings.
  bool in_range();
  /// Whether no number is above one that it never exceeds, unless both were given.
  bool in_order();
  /// Whether one of the tests that failed rests on this free column before any other.
  [[nodiscard]] bool blames(int column) const;
  /// Whether a given number rests on cells that were drawn, so that none can change by itself.
  [[nodiscard]] bool is_bound() const;

 private:
  [[nodiscard]] bool was_given(int column) const {
    return given_ != nullptr && given_->knows(column, given_row_);
  }
  [[nodiscard]] bool is_within_range(int column) const;
  /// False for an inner column that the row does not use.
  [[nodiscard]] bool shows(int column) const;
  /// Follows a number to the last part that was drawn for it. Returns whether there is one.
  bool blame(int column);

  const Logic& logic_;
  const Table& drawn_;
  std::int64_t row_;
  const Table* given_;
  std::int64_t given_row_;
  List<int> blamed_;
};

}  // namespace mdcrbm
