// Draws from a whole model: the engine's free columns, with the links and rules on top.
#pragma once

#include <cstdint>

#include "queries/particles.h"

namespace mdcrbm {

/// Laid out like a `TableView`. Of a tracked column, only the numbers count.
struct Drawn {
  State* states;
  double* numbers;
};

class Simulator {
 public:
  /// All three must outlive this.
  Simulator(const Model& model, const Logic& logic, const Engine& engine)
      : model_(model), logic_(logic), engine_(engine), proposer_(model, logic, engine) {}

  void sample(std::int64_t rows, Randomness, Execution, Drawn out) const;
  /// A row that knows nothing gets what `sample` gives its key. Throws a `Contradiction`; see
  /// `Logic::deduce` for `lenient`.
  void complete(TableView given, bool lenient, Randomness, Execution, Drawn out) const;

 private:
  void complete_informed(TableView given, bool lenient, Randomness, Execution, Drawn out) const;
  /// Calls `propose(rows, randomness)` until each row has a completion that may be kept.
  template <typename Propose>
  void draw_until_valid(const Table* given, List<std::int64_t> rows, std::int64_t all_rows,
                        Randomness randomness, Drawn out, const Propose& propose) const;

  const Model& model_;
  const Logic& logic_;
  const Engine& engine_;
  Proposer proposer_;
};

}  // namespace mdcrbm
