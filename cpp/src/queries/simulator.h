// Draws from a whole model: the engine's free columns, with the links and rules on top.
#pragma once

#include <cstdint>

#include "queries/particles.h"

namespace mdcrbm {

/// Laid out like a `TableView`. Of a tracked column, only the numbers count, and a state that says
/// it is skipped.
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

  /// A row that knows nothing gets what `sample` gives its key. Throws a `Contradiction`.
  void complete(TableView given, const Terms&, Randomness, Execution, Drawn out) const;
  void complete(TableView given, bool lenient, Randomness randomness, Execution execution,
                Drawn out) const {
    complete(given, Terms{lenient}, randomness, execution, out);
  }

 private:
  class Drawing;

  [[nodiscard]] Drawn from_row(Drawn out, std::int64_t row) const;
  void complete_linked(TableView given, const Terms&, Randomness, Execution, Drawn out) const;

  const Model& model_;
  const Logic& logic_;
  const Engine& engine_;
  Proposer proposer_;
};

}  // namespace mdcrbm
