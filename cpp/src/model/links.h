// What lies outside the energy: columns that follow from others, and combinations that are
// impossible. Columns are named by their position in the model, and follow only from earlier ones.
#pragma once

#include <vector>

namespace mdcrbm {

/// A numeric column as a sum, a ratio or a product of others.
struct Formula {
  int column = 0;
  /// The constant plus the sum of factor * part, or else the first such term over or times the
  /// second. A sum wraps if its column is cyclic.
  bool is_ratio = false;
  bool is_product = false;
  bool dated = false;  ///< the column and the first part are dates, which have no fixed range
  /// Where several parts are unknown, the first that can be is solved for, and the others drawn.
  std::vector<int> parts;
  std::vector<double> factors;
  std::vector<double> slack;  ///< by how much each part may have been rounded
  double constant = 0;
  bool soft = false;  ///< a row that does not fit is answered, and not refused
  /// The last part varies so little about `typical` that the column tells roughly where the first
  /// is.
  bool narrow = false;
  double typical = 0;
};

/// A column whose state follows from that of another.
///
/// Tied columns are all looked up in one hidden column of their joint states. A column that is tied
/// only by a code, a zero or a skipped question leaves its other values to a hidden `inner` one.
struct Lookup {
  static constexpr int kInner = -1;
  static constexpr int kEqual = -2;

  int column = 0;
  int source = 0;
  /// For each state of the source: the column's state, one past its last if it is skipped, or which
  /// of the next two columns holds its value.
  std::vector<int> labels;
  int inner = -1;  ///< it has the same states
  int equal = -1;
  /// The inner column has one more state. It is never drawn, and tells nothing of the others.
  bool neutral = false;
  bool soft = false;
  double doubt = 0;       ///< the share of rows that are expected to depart from the table
  double unanswered = 0;  ///< the share of cells that are empty, where they are not skipped
};

/// A free column of the combinations of tied columns.
struct Joint {
  int column = 0;
  std::vector<float> rows;  ///< that were studied, in each state
};

/// One number is never above another.
struct Order {
  int lower = 0;
  int upper = 0;
};

/// A number is not drawn above `top` where the column `by` has a label.
struct Ceiling {
  int column = 0;
  int by = 0;
  int label = 0;
  double top = 0;
};

/// Some labels of a column, or its numbers in [low, high). On a cycle, `low` may be the greater.
struct Condition {
  int column = 0;
  std::vector<int> labels;
  double low = 0;
  double high = 0;
};

/// No row meets both conditions.
struct Rule {
  Condition first;
  Condition second;
};

struct Links {
  std::vector<Formula> formulas;
  std::vector<Lookup> lookups;
  std::vector<Joint> joints;
  std::vector<Order> orders;
  std::vector<Ceiling> ceilings;
  std::vector<Rule> rules;

  /// The derived columns come after the free ones.
  [[nodiscard]] int derived() const { return static_cast<int>(formulas.size() + lookups.size()); }
  /// Orders and ceilings bear only on draws.
  [[nodiscard]] bool bear_on_predictions() const { return derived() > 0 || !rules.empty(); }
  [[nodiscard]] bool empty() const {
    return !bear_on_predictions() && orders.empty() && ceilings.empty();
  }
};

}  // namespace mdcrbm
