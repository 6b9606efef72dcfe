#include "cpu/accumulator.h"

#include <algorithm>

#include "backend/platform.h"
#include "cpu/block.h"

namespace mdcrbm::cpu {

TrainingTable::TrainingTable(const Network& network, Cells cells, Objective objective)
    : masks(objective.masks, objective.masks + objective.mask_floats),
      column_weights(Vector::Map(objective.column_weights, network.columns())),
      places(Matrix::Map(objective.places, network.states, 3)),
      contrasts(objective.contrasts) {
  for (const Span& span : network.spans) {
    has_places.push_back(places.middleRows(span.first, span.size).any());
  }
  load(network, cells, objective.row_weights, nullptr);
}

void TrainingTable::load(const Network& network, Cells cells, const float* weights,
                         const State* drawn) {
  using ByColumn = Eigen::Array<State, Eigen::Dynamic, Eigen::Dynamic>;
  empty = ByColumn::Map(cells.states, cells.rows, network.columns()) == kUnknown;
  any_empty = empty.any();
  mask_of = Eigen::ArrayXXi::Map(cells.mask_of, cells.rows,
                                 cells.mask_of != nullptr ? network.columns() : 0);
  cells.mask_of = nullptr;
  if (drawn != nullptr) cells.states = drawn;
  states = ByColumn::Map(cells.states, cells.rows, network.columns());
  row_weights = Vector::Map(weights, cells.rows);
  reach.setOnes(cells.rows);
  values.resize(cells.rows, static_cast<Eigen::Index>(network.real_units.size()));
  Visible visible(network);
  for (std::int64_t row = 0; !network.finite() && row < cells.rows; ++row) {
    visible.set(network, 0, Row::of(cells, row));
    values.row(row) = visible.values.col(0).transpose();
    reach[row] = std::max(values.row(row).abs().maxCoeff(), maths::kLeastReach);
  }
}

double TrainingTable::weight_of(Rows rows) const {
  double weight = 0;
  for (std::int64_t i = 0; i < rows.count; ++i) weight += row_weights[rows.index[i]];
  return weight;
}

float TrainingTable::scale_for(Rows rows) const {
  double most = 0;
  for (std::int64_t i = 0; i < rows.count; ++i) {
    const std::int64_t row = rows.index[i];
    most += row_weights[row] * reach[row];
    // The rows are about to be visited, and are scattered over memory.
    platform::prefetch(row_of(states, row));
    platform::prefetch(row_of(values, row));
  }
  return maths::gradient_scale(most, column_weights.sum());
}

void Accumulator::reset(float scale) {
  scale_ = scale;
  sums_.scores.setZero(kScores, network_.columns());
  if (scale == 0) return;
  sums_.weights.setZero(network_.states, network_.width);
  sums_.visible_bias.setZero(1, network_.states);
  sums_.hidden_bias.setZero(1, network_.width);
  sums_.activations.setZero(1, network_.width);
}

void Accumulator::normalise_and_score(int column, Softmax& logits, int slots,
                                      const BySlot<int>& own, const BySlot<float>& weights) {
  BySlot<float> own_logits;
  for (int slot = 0; slot < kChains; ++slot) own_logits[slot] = logits.values(own[slot])[slot];
  logits.normalise(network_.spans[column].size, slots);
  Floats loss = splat(0);
  Floats hits = splat(0);
  for (int slot = 0; slot < slots; slot += kLanes) {
    const Floats weight = load(&weights[slot]);
    const Floats gap = load(logits.peak() + slot) - load(&own_logits[slot]);
    loss = multiply_add(weight, gap + log(load(logits.total() + slot)), loss);
    hits = hits + if_less(splat(0), gap, splat(0), weight);
  }
  add_score(kLoss, column, loss);
  add_score(kHits, column, hits);
  if (table_.has_places[column]) score_places(column, logits, slots, own, weights);
}

void Accumulator::score_places(int column, const Softmax& softmax, int slots,
                               const BySlot<int>& own, const BySlot<float>& weights) {
  const Span& span = network_.spans[column];
  std::array<BySlot<float>, 3> places;
  for (int slot = 0; slot < kChains; ++slot) {
    for (int i = 0; i < 3; ++i) places[i][slot] = table_.places(span.first + own[slot], i);
  }
  Floats errors = splat(0);
  for (int slot = 0; slot < slots; slot += kLanes) {
    std::array<Floats, 3> sums{splat(0), splat(0), splat(1e-30F)};
    const float* place = row_of(table_.places, span.first);
    for (int state = 0; state < span.size; ++state) {
      const Floats mass = load(softmax.values(state) + slot);
      for (Floats& sum : sums) sum = multiply_add(mass, splat(*place++), sum);
    }
    const Floats x = sums[0] / sums[2] - load(&places[0][slot]);
    const Floats y = sums[1] / sums[2] - load(&places[1][slot]);
    errors = multiply_add(load(&weights[slot]) * load(&places[2][slot]), x * x + y * y, errors);
  }
  add_score(kSquaredError, column, errors);
}

}  // namespace mdcrbm::cpu
