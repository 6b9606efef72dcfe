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
  Table table;  ///< `copies` consecutive rows for each given one
  int copies;
  List<double> weights;  ///< 0 where a rule or a formula cannot be met
};

class Proposer {
 public:
  /// All three must outlive this.
  Proposer(const Model& model, const Logic& logic, const Engine& engine)
      : model_(model), logic_(logic), engine_(engine) {}

  /// `randomness` has one key for each of `rows`.
  [[nodiscard]] Particles propose(const Deduced& given, const List<std::int64_t>& rows, int copies,
                                  Randomness randomness, Execution execution) const;
  /// Gives the free cells that the engine has drawn their values.
  void decode(Table& table, Randomness randomness) const;
  /// Whether the derived numbers that were not given lie within their fitted ranges.
  /// `given` is null for a free sample.
  [[nodiscard]] bool in_range(const Table& drawn, std::int64_t row, const Table* given,
                              std::int64_t given_row) const;

 private:
  /// `loose` is 1 for the parts that are neither given nor already used by a formula.
  void constrain(const Formula& formula, Grid<State>& loose, Particles& particles,
                 Randomness randomness, Execution execution) const;
  void solve_for(const Formula& formula, int position, const List<std::int64_t>& rows,
                 Particles& particles, Randomness randomness, Execution execution) const;

  const Model& model_;
  const Logic& logic_;
  const Engine& engine_;
};

}  // namespace mdcrbm
