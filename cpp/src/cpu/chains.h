// A few rows with their latent fields, advanced together by collapsed Gibbs steps.
#pragma once

#include <array>
#include <cstdint>

#include "backend/backend.h"
#include "backend/random.h"
#include "cpu/conditional.h"
#include "cpu/row.h"

namespace mdcrbm::cpu {

class Chains {
 public:
  explicit Chains(const Network& network);

  /// Unknown cells add nothing to the field until they are set.
  void load(int chain, const Row& row);
  void copy(int chain, const Chains& source, int source_chain);
  void set(int chain, int column, State state);
  /// Both leave the field behind, so the chain can only be drawn for and written after them.
  void load_cells(int chain, const Row& row);
  void set_last(int chain, int column, State state) { states_(chain, column) = state; }
  void unmask(int chain) { rows_[chain].masks = nullptr; }
  /// Writes the chain's states into one row of a column-major table.
  void write(int chain, State* cell, std::int64_t stride) const;

  /// The column's logits given each selected chain's other cells. Fills `odds_against` too.
  Softmax& condition(int column, const Selection& selection);
  /// `out += P(column | the chain's other cells)`, for an unknown cell whose mask leaves few
  /// states.
  void add_open_probabilities(int chain, int column, float* out);
  /// Adds the masks of the rows that the selected chains have loaded.
  void restrict(Softmax& logits, int column, const Selection& selection) const;
  /// One collapsed Gibbs step. Returns the distributions that it drew from.
  const Softmax& redraw(int column, const Selection& selection);
  /// A state for each selected chain, from normalised distributions.
  BySlot<int> draw(const Softmax& softmax, const Selection& selection);

  /// `out += weight * P(h = 1 | the cells that are set)`, over the padded width.
  void add_activations(int chain, float weight, float* out);
  /// Draws h given the cells that are set, laid out like `Pool::bits`.
  void draw_latents(int chain, std::uint8_t* bits);
  /// The logarithm of the sum over h, given the cells that are set.
  [[nodiscard]] float log_latent_sum(int chain) const {
    return sum_of_softplus(row_of(field_, chain), network_.hidden);
  }

  [[nodiscard]] State state(int chain, int column) const { return states_(chain, column); }
  [[nodiscard]] const float* mask(int chain, int column) const { return rows_[chain].mask(column); }
  /// (1 - p) / p for each latent unit, without the column that was last conditioned.
  [[nodiscard]] const float* odds_against(int chain) const { return row_of(without_, chain); }
  Random& random(int chain) { return random_[chain]; }

 private:
  /// exp(-field), which is recomputed only after a cell has changed.
  const float* full_odds_against(int chain);
  /// Lists in `open_` the states that some selected chain's mask allows.
  void list_open_states(int column, const Selection& selection);

  const Network& network_;
  Eigen::Array<State, kChains, Eigen::Dynamic, Eigen::RowMajor> states_;
  std::array<Row, kChains> rows_{};
  Matrix field_;
  Matrix full_;
  std::array<bool, kChains> changed_{};
  Matrix without_;
  Vector spare_;
  std::array<Random, kChains> random_;
  std::vector<int> open_;
  Vector by_state_;
  Conditional conditional_;
  Softmax softmax_;
};

}  // namespace mdcrbm::cpu
