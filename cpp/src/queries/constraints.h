// Applies a model's links and rules to rows. Nothing here is random.
#pragma once

#include <cstdint>
#include <limits>
#include <stdexcept>
#include <vector>

#include "model/model.h"
#include "queries/table.h"

namespace mdcrbm {

inline constexpr double kNoNumber = std::numeric_limits<double>::quiet_NaN();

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

/// What a query asks of all its rows.
struct Terms {
  /// A derived cell that contradicts its link is an error, or else counts as unknown.
  bool lenient = false;
  /// Whether unknown cells may be given stand-ins that spare sampling: a neutral state where an
  /// inner column is unused, and a guess at the first part of a narrow formula.
  bool stand_ins = true;
  const std::vector<Condition>* limits = nullptr;  ///< that every drawn row meets; see `Logic`
  const float* shift = nullptr;                    ///< of the visible biases
  int answered = -1;  ///< a column that takes its inner one's value, though that is unknown
};

/// A query's table with all that follows from its cells filled in.
struct Deduced {
  Table table;
  List<float> masks;
  /// By row, the logarithm of the chance that it departs from the joint states that it was given.
  List<float> misfit;

  /// The free columns of this table or of a selection from it.
  [[nodiscard]] Cells cells(const Table& rows) const {
    return {rows.rows, rows.states.data(), rows.leans.data(),
            masks.empty() ? nullptr : rows.mask_of.data(), masks.data()};
  }
};

class Logic {
 public:
  /// `model` must outlive this. The columns of `limits` are tracked too, after the others.
  explicit Logic(const Model& model, const std::vector<Condition>& limits = {});

  [[nodiscard]] const Model& model() const { return model_; }
  /// The numeric columns whose values, and not only states, the links and rules need.
  [[nodiscard]] const std::vector<int>& tracked() const { return tracked_; }
  [[nodiscard]] bool tracks(int column) const { return slot(column) >= 0; }
  /// The column's place among the tracked ones, or -1.
  [[nodiscard]] int slot(int column) const { return roles_[column].slot; }
  /// Null unless the column is derived in that way.
  [[nodiscard]] const Formula* formula_of(int column) const { return roles_[column].formula; }
  [[nodiscard]] const Lookup* lookup_of(int column) const { return roles_[column].lookup; }
  /// Whether the column has one more state than its own, for a skipped question. In a query that
  /// state stands for an empty cell, which may also be an answer that is missing.
  [[nodiscard]] bool skips(int column) const { return roles_[column].skips; }
  [[nodiscard]] int outcomes(int column) const {
    return model_.columns[column].states() + (skips(column) ? 1 : 0);
  }
  [[nodiscard]] bool is_empty(const Table& table, int column, std::int64_t row) const {
    return skips(column) && table.states(column, row) == outcomes(column) - 1;
  }
  /// Whether the column's lookup names this state itself.
  [[nodiscard]] bool is_listed(int column, int state) const {
    return roles_[column].listed[state] > 0;
  }
  [[nodiscard]] const NumberCodec& codec(int column) const;

  [[nodiscard]] double number(const Table& table, int column, std::int64_t row) const {
    return table.numbers(roles_[column].slot, row);
  }
  double& number(Table& table, int column, std::int64_t row) const {
    return table.numbers(roles_[column].slot, row);
  }
  /// Sets the cell too.
  void set_number(Table& table, int column, std::int64_t row, double value) const;
  void forget(Table& table, int column, std::int64_t row) const;
  /// Gives the drawn numbers of free columns their leans, which makes rows ready for the engine.
  void encode_free(Table& table) const;

  /// `count` rows of the view, or rows that know nothing if it has no cells.
  [[nodiscard]] Table copy(TableView view, std::int64_t first, std::int64_t count) const;
  [[nodiscard]] Deduced deduce(Table table, const Terms& terms) const;
  /// Whether a known column rests on unknown ones in a way that no mask can tell the engine.
  [[nodiscard]] bool is_open(const Table& table, std::int64_t row) const;

  // Formulas.

  [[nodiscard]] static int unknown_parts(const Formula&, const Table&, std::int64_t row);
  [[nodiscard]] double evaluate(const Formula&, const Table&, std::int64_t row) const;
  /// Sets the column from its parts.
  void compute(const Formula&, Table&, std::int64_t row) const;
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
  /// Whether the first part holds a guess, and the last is still to be drawn.
  [[nodiscard]] static bool is_guessed(const Formula&, const Table&, std::int64_t row);

  // Lookups.

  [[nodiscard]] const std::vector<const Lookup*>& users_of(int source) const {
    return roles_[source].users;
  }
  [[nodiscard]] const std::vector<const Lookup*>& fixers_of(int column) const {
    return roles_[column].fixers;
  }
  /// See `Joint`. It is empty for any other column.
  [[nodiscard]] const std::vector<float>& rows_in(int source) const { return roles_[source].rows; }
  /// By row. Rows with one key tell the same of the source.
  [[nodiscard]] List<std::uint64_t> keys_of(int source, const Table&) const;
  /// The table's entry for the row's source, which must be known.
  [[nodiscard]] int entry(const Lookup&, const Table&, std::int64_t row) const;
  /// Sets the column from an entry, as far as that settles it. Returns whether it did.
  bool fill(const Lookup&, int entry, Table&, std::int64_t row) const;
  /// Which entries a row's known cell could come from.
  struct Fit {
    int state;
    bool inner;
    bool equal;

    bool operator()(int entry) const {
      return entry == state || (inner && entry == Lookup::kInner) ||
             (equal && entry == Lookup::kEqual);
    }
  };
  [[nodiscard]] Fit fit_of(const Lookup&, const Table&, std::int64_t row) const;
  [[nodiscard]] bool fits(const Lookup& lookup, int entry, const Table& table,
                          std::int64_t row) const {
    return fit_of(lookup, table, row)(entry);
  }
  void copy_cell(Table&, int from, int to, std::int64_t row) const;

  // Conditions.

  [[nodiscard]] bool meets(const Condition&, const Table&, std::int64_t row) const;
  /// The first rule that the known cells break, or -1.
  [[nodiscard]] int broken_rule(const Table& table, std::int64_t row) const;
  /// Zeroes the states of a column that a rule excludes, given the row's other cells.
  void exclude(int column, const Table& table, std::int64_t row, float* probabilities) const;

 private:
  friend class Masking;

  struct Role {
    int slot = -1;  ///< in `tracked_`
    const Formula* formula = nullptr;
    const Lookup* lookup = nullptr;
    std::vector<const Lookup*> users;   ///< the lookups of which it is the source
    std::vector<const Lookup*> fixers;  ///< of tied columns that settle it, as a mode does a flag
    std::vector<float> listed;          ///< by outcome, its share of the lookup's entries
    std::vector<float> rows;
    bool skips = false;
    bool is_part = false;
    bool is_few = false;  ///< its states are a few exact values
  };

  void add(const Lookup& lookup);
  void track(int column);
  /// Fills in what the known cells settle, in both directions.
  void propagate(Table& table, const State* given, const Terms& terms) const;

  [[nodiscard]] double term(const Formula&, int position, const Table&, std::int64_t row) const;
  /// A solution's leeway, with what the rounding of the other parts adds to it.
  [[nodiscard]] double doubt(const Formula&, int position, Solution, const Table&,
                             std::int64_t row) const;
  /// The value of a formula's lone unknown part that also suits the others which fix it.
  [[nodiscard]] double solve_all(const Formula&, int position, const Table&,
                                 std::int64_t row) const;
  /// Solves for a lone unknown part. False if the row contradicts the formula, whose column it
  /// knows.
  bool solve_lone(const Formula&, Table&, std::int64_t row, const State* given) const;
  /// Of two unknown parts, sets one that has few values if only one of them leaves a solution.
  bool solve_by_trial(const Formula&, Table&, std::int64_t row) const;
  /// These three return whether they learnt anything.
  bool apply(const Formula&, Table&, std::int64_t row, const State* given, bool lenient) const;
  bool guess(const Formula&, Table&, std::int64_t row) const;
  bool apply(const Lookup&, Table&, std::int64_t row, bool lenient) const;

  [[nodiscard]] bool state_meets(const Condition& condition, int column, int state) const;

  const Model& model_;
  std::vector<int> tracked_;
  std::vector<Role> roles_;
};

/// `Engine::in_parts` for `work(first, count, execution)`, which counts rows from its first.
template <typename Work>
void in_parts(const Engine& engine, std::int64_t rows, Execution execution, const Work& work) {
  class Part final : public RowWork {
   public:
    explicit Part(const Work& own) : work_(own) {}
    void run(std::int64_t first, std::int64_t count, Execution own) const override {
      try {
        work_(first, count, own);
      } catch (Contradiction& error) {
        error.row += first;
        throw;
      }
    }

   private:
    const Work& work_;
  };
  engine.in_parts(rows, execution, Part(work));
}

/// The same for `work(table, first, execution)`, on copies of the view's rows.
template <typename Work>
void in_parts(const Engine& engine, const Logic& logic, TableView view, Execution execution,
              const Work& work) {
  in_parts(engine, view.rows, execution,
           [&](std::int64_t first, std::int64_t count, Execution own) {
             work(logic.copy(view, first, count), first, own);
           });
}

}  // namespace mdcrbm
