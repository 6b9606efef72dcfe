// Predicts from a whole model: the engine's free columns, with the links and rules on top.
#pragma once

#include <cstdint>
#include <vector>

#include "queries/particles.h"

namespace mdcrbm {

/// Weighted completions behind one prediction, where a formula makes them necessary.
inline constexpr int kParticles = 256;

/// Each method throws a `Contradiction`; see `Logic::deduce` for `lenient`. The column that is
/// asked about must be unknown in `given`.
class Predictor {
 public:
  /// All three must outlive this.
  Predictor(const Model& model, const Logic& logic, const Engine& engine)
      : model_(model), logic_(logic), engine_(engine), proposer_(model, logic, engine) {}

  /// Rows x states.
  void probabilities(TableView given, bool lenient, int column, Execution, float* out) const;
  /// For a numeric column, rows x (1 + levels): the mean, and then each quantile.
  void summarise(TableView given, bool lenient, int column, const std::vector<double>& levels,
                 Execution, double* out) const;
  /// Rows x hidden.
  void activations(TableView given, bool lenient, Execution, float* out) const;

 private:
  using Rows = List<std::int64_t>;

  /// Calls `use(chunk, particles)` on chunks of the rows. Each row's weights sum to one.
  template <typename Use>
  void with_particles(const Deduced&, const Rows&, Execution, const Use& use) const;
  /// Runs an engine query of `width` values per row, averaged over particles where a row is open.
  template <typename Query>
  List<float> expect(const Deduced&, const Rows&, int width, Execution, const Query& query) const;
  [[nodiscard]] List<float> free_probabilities(const Deduced&, const Rows&, int column,
                                               Execution) const;
  /// The probabilities of a free column, or of one that a free column fixes.
  void add_computed(const Deduced&, const Rows&, int column, Execution, float* out) const;
  [[nodiscard]] const Formula* formula_of(int column) const;
  /// Whether the row's value of a numeric column can only be had from particles.
  [[nodiscard]] bool needs_particles(int column, const Table& table, std::int64_t row) const;
  /// Such a start keeps the given date, and is not moved into the fitted week.
  [[nodiscard]] bool is_dated_by_its_end(int column, const Table& table, std::int64_t row) const;
  void summarise_by_part(const Formula&, int part, const Deduced&, const Rows&,
                         const std::vector<double>& levels, Execution, double* out) const;

  const Model& model_;
  const Logic& logic_;
  const Engine& engine_;
  Proposer proposer_;
};

}  // namespace mdcrbm
