// What lies outside the energy: columns that follow from others, and combinations that are
// impossible. Columns are named by their position in the model.
#pragma once

#include <cstdint>
#include <vector>

namespace mdcrbm {

/// A numeric column as a sum or a ratio of free ones.
struct Formula {
  int column = 0;
  /// The sum of factor * part, or else the first such term over the second. A sum wraps if its
  /// column is cyclic.
  bool is_ratio = false;
  bool dated = false;  ///< the column and the first part are dates, which have no fixed range
  /// Where several parts are unknown, the first is solved for and the others are drawn.
  std::vector<int> parts;
  std::vector<double> factors;
  std::vector<double> slack;  ///< by how much each part may have been rounded
};

/// A column of labels that a free one fixes.
struct Lookup {
  int column = 0;
  int source = 0;
  std::vector<int> labels;  ///< for each label of the source
};

/// Some labels of a column, or its numbers in [low, high).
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
  std::vector<Rule> rules;

  /// The derived columns come after the free ones.
  [[nodiscard]] int derived() const { return static_cast<int>(formulas.size() + lookups.size()); }
  [[nodiscard]] bool empty() const { return derived() == 0 && rules.empty(); }
};

}  // namespace mdcrbm
