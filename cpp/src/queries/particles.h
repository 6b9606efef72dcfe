// Weighted completions of rows, which respect the links and rules.
//
// The engine knows nothing of a formula whose column is given. So one of its unknown parts is
// solved for from the draws of the others, and the completion is weighted by how likely that value
// is given all the rest: importance sampling, with an exact conditional as the weight.
#pragma once

#include <cstdint>

#include "queries/constraints.h"

namespace mdcrbm {

struct Particles {
  Particles(Table rows, int copies_of_each)
      : table(std::move(rows)),
        copies(copies_of_each),
        weights(table.rows, 1),
        strained(table.rows) {}

  /// Leaves each row's weight to its particles that meet every link, if it has any.
  void prefer_sound();

  Table table;  ///< `copies` consecutive rows for each given one
  int copies;
  List<double> weights;         ///< 0 where a rule, a limit or a firm link cannot be met
  List<std::uint8_t> strained;  ///< 1 where a soft link cannot
};

class Proposer {
 public:
  /// All three must outlive this.
  Proposer(const Model& model, const Logic& logic, const Engine& engine)
      : model_(model), logic_(logic), engine_(engine) {}

  /// `randomness` has one key for each of `rows`.
  [[nodiscard]] Particles propose(const Deduced& given, const List<std::int64_t>& rows, int copies,
                                  Randomness randomness, Execution execution) const;
  /// Rows from the pool, with one key each.
  [[nodiscard]] Particles propose(std::int64_t rows, Randomness, Execution) const;

 private:
  class Solver;

  /// Gives the free cells that the engine has drawn their values.
  void decode(Table& table, Randomness randomness) const;
  /// Sets the derived cells from the free ones, but for those that `kept` marks.
  void derive(Table& table, const Grid<State>& kept, Randomness randomness) const;
  void apply_rules(Particles& particles) const;

  const Model& model_;
  const Logic& logic_;
  const Engine& engine_;
};

}  // namespace mdcrbm
