// Predicts from a whole model: the engine's free columns, with the links and rules on top.
#pragma once

#include <cstdint>
#include <vector>

#include "queries/particles.h"

namespace mdcrbm {

/// Weighted completions behind one prediction, where a formula makes them necessary.
inline constexpr int kParticles = 256;

/// Each method throws a `Contradiction`; see `Terms` for `lenient`. The column that is asked about
/// must be unknown in `given`.
class Predictor {
 public:
  /// All three must outlive this.
  Predictor(const Model& model, const Logic& logic, const Engine& engine)
      : model_(model), logic_(logic), engine_(engine), proposer_(model, logic, engine) {}

  /// Rows x `Logic::outcomes`.
  void probabilities(TableView given, bool lenient, int column, Execution, float* out) const;
  /// For a numeric column, rows x (1 + levels): the mean, and then each quantile. They are NaN
  /// where the question is more likely skipped than not.
  void summarise(TableView given, bool lenient, int column, const std::vector<double>& levels,
                 Execution, double* out) const;
  /// Rows x hidden.
  void activations(TableView given, bool lenient, Execution, float* out) const;
  /// By row, log P(what its masks say | its known free cells).
  void masked_evidence(const Deduced&, Execution, double* out) const;

 private:
  using Rows = List<std::int64_t>;

  /// The terms under which a column can be asked about.
  [[nodiscard]] Terms terms_for(int column, bool lenient) const;
  void probabilities(Table given, Terms, int column, Execution, float* out) const;
  void summarise(Table given, Terms, int column, const std::vector<double>& levels, Execution,
                 double* out) const;

  /// Calls `use(chunk, particles)` on chunks of the rows. Each row's weights sum to one.
  template <typename Use>
  void with_particles(const Deduced&, const Rows&, int copies, Execution, const Use& use) const;
  /// Runs an engine query of `width` values per row, averaged over particles where a row is open.
  template <typename Query>
  List<float> expect(const Deduced&, const Rows&, int width, Execution, const Query& query) const;
  [[nodiscard]] List<float> free_probabilities(const Deduced&, const Rows&, int column,
                                               Execution) const;
  /// Returns each row's share of the entries that leave the value to the inner column.
  List<float> add_looked_up(const Lookup&, const Deduced&, const Rows&, Execution,
                            float* out) const;
  /// Applies the rules, and makes a row sum to one.
  /// Adds the probabilities of the inner column, by the share of each row that falls to it.
  void add_inner(const Lookup&, const Table& asked, Terms, const Rows&, const List<float>& shares,
                 Execution, float* out) const;
  void write_free(const Deduced&, const Rows&, int column, Execution, float* out) const;
  void add_weights(const Particles&, const Rows&, int column, float* out) const;
  void summarise_looked_up(const Lookup&, const Table& given, Terms,
                           const std::vector<double>& levels, Execution, double* out) const;
  void summarise_particles(const Particles&, const Table&, const Rows&, int column,
                           const std::vector<double>& levels, double* out) const;
  void conclude(int column, const Table& table, std::int64_t row, float* probabilities) const;

  /// Whether the row's value of a column can only be had from particles.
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
