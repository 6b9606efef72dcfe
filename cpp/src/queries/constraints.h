// Applies a model's links and rules to single rows. Nothing here is random.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <vector>

#include "model/model.h"
#include "queries/table.h"

namespace mdcrbm {

/// A row of a query that cannot be.
class Contradiction : public std::invalid_argument {
 public:
  enum class Kind : std::uint8_t { kLink, kRule, kNoDraw };

  Contradiction(Kind of_kind, int at_index, std::int64_t in_row)
      : std::invalid_argument("a row contradicts the model's links or rules"),
        kind(of_kind),
        index(at_index),
        row(in_row) {}

  Kind kind;
  int index;  ///< the derived column, or the rule
  std::int64_t row;
};

/// A query's table with all that follows from its cells filled in.
struct Deduced {
  Table table;
  List<float> masks;

  /// The free columns of this table or of a selection from it.
  [[nodiscard]] Cells cells(const Table& rows) const {
    return {rows.rows, rows.states.data(), rows.leans.data(),
            masks.empty() ? nullptr : rows.mask_of.data(), masks.data()};
  }
};

class Logic {
 public:
  /// `model` must outlive this.
  explicit Logic(const Model& model);

  /// The numeric columns whose values, and not only states, the links and rules need.
  [[nodiscard]] const std::vector<int>& tracked() const { return tracked_; }
  [[nodiscard]] const NumberCodec& codec(int column) const;
  [[nodiscard]] double number(const Table& table, int column, std::int64_t row) const {
    return table.numbers(slot_[column], row);
  }
  double& number(Table& table, int column, std::int64_t row) const {
    return table.numbers(slot_[column], row);
  }
  /// Sets the cell too.
  void set_number(Table& table, int column, std::int64_t row, double value) const;
  /// Sets a tracked column's cells from its values. A draw needs only the values, and so one that
  /// was derived has no state until this is called, and one that was drawn has no lean.
  void encode(Table& table, int column) const;
  /// Makes completed rows ready for the engine.
  void encode_free(Table& table) const;

  [[nodiscard]] Table copy(TableView view) const;
  /// A derived cell that contradicts its link is an error, or if `lenient` counts as unknown.
  [[nodiscard]] Deduced deduce(TableView view, bool lenient) const;
  /// Fills the derived labels and values of a row whose free cells are all known.
  void derive(Table& table, std::int64_t row) const;

  [[nodiscard]] static int unknown_parts(const Formula&, const Table&, std::int64_t row);
  /// Whether a formula's column is known, but too few of its parts to solve for the rest.
  [[nodiscard]] bool is_open(const Table& table, std::int64_t row) const;
  [[nodiscard]] double evaluate(const Formula&, const Table&, std::int64_t row) const;
  /// Parts that are unknown in `given`, the table's first states, were rounded when solved for.
  [[nodiscard]] bool holds(const Formula&, const Table&, std::int64_t row,
                           const State* given = nullptr) const;
  struct Solution {
    double value;
    double leeway;  ///< how far the value can move before the column would round differently
  };
  /// What the part at `position` must be, given the other parts and the column.
  [[nodiscard]] Solution solve(const Formula&, int position, const Table&, std::int64_t row) const;
  /// Puts such a value on the part's grid, and into its cycle if the formula wraps.
  [[nodiscard]] double settle(const Formula&, int position, double value) const;

  [[nodiscard]] bool meets(const Condition&, const Table&, std::int64_t row) const;
  /// The first rule that the known cells break, or -1.
  [[nodiscard]] int broken_rule(const Table& table, std::int64_t row) const;
  /// Zeroes the states of a free column that a rule or a known derived label excludes.
  void exclude(int column, const Table& table, std::int64_t row, float* probabilities) const;

 private:
  [[nodiscard]] double term(const Formula&, int position, const Table&, std::int64_t row) const;
  /// A solution's leeway, with what the rounding of the other parts adds to it.
  [[nodiscard]] double doubt(const Formula&, int position, Solution, const Table&,
                             std::int64_t row) const;
  /// The value of a formula's lone unknown part that also suits the others which fix it.
  [[nodiscard]] double solve_all(const Formula&, int position, const Table&,
                                 std::int64_t row) const;
  void derive_numbers(Table& table, std::int64_t row) const;
  /// Solves for a lone unknown part. False if the row contradicts the formula, whose column it
  /// knows.
  bool apply(const Formula& formula, Table& table, std::int64_t row, const State* given) const;
  void apply_formulas(Table& table, std::int64_t row, const State* given, bool lenient) const;
  void apply_lookups(Table& table, std::int64_t row, bool lenient) const;
  void mask_sources(Deduced& deduced, bool lenient) const;
  [[nodiscard]] bool state_meets(const Condition& condition, int column, int state) const;

  const Model& model_;
  std::vector<int> tracked_;
  std::vector<int> slot_;  ///< each column's position in `tracked_`
};

}  // namespace mdcrbm
