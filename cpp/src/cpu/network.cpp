#include "cpu/network.h"

#include <algorithm>

namespace mdcrbm::cpu {
namespace {

// A float holds exp(-87) to exp(88).
constexpr float kExponentRoom = 84.0F;

}  // namespace

Network::Network(Shape shape)
    : hidden(shape.hidden),
      width(round_up(shape.hidden)),
      states(shape.first_state[shape.columns]),
      weights(Matrix::Zero(states + kSpareStates, width)),
      odds(Matrix::Ones(states + kSpareStates, width)),
      visible_bias(Vector::Zero(states + kSpareStates)),
      hidden_bias(Vector::Zero(width)) {
  for (int column = 0; column < shape.columns; ++column) {
    const int first = shape.first_state[column];
    const int size = shape.first_state[column + 1] - first;
    spans.push_back({first, size, shape.ladder[column], shape.codings[column],
                     static_cast<int>(real_units.size()), kLongRun});
    if (spans.back().finite()) finite_columns.push_back(column);
    for (int i = 0; !spans.back().finite() && i < size; ++i) real_units.push_back(first + i);
    most_states = std::max(most_states, size);
  }
}

Network::Network(Shape shape, Parameters parameters) : Network(shape) {
  weights.topLeftCorner(states, hidden) =
      Eigen::Map<const Matrix>(parameters.weights, states, hidden);
  visible_bias.head(states) = Eigen::Map<const Vector>(parameters.visible_bias, states);
  hidden_bias.head(hidden) = Eigen::Map<const Vector>(parameters.hidden_bias, hidden);
  for (int column = 0; column < columns(); ++column) refresh(column);
  // An odd number of cache lines spreads the rows over the cache's sets.
  odds_by_unit = Matrix::Ones(width, round_up(states + kLanes, 32) + 16);
  odds_by_unit.leftCols(states) = odds.topRows(states).transpose();
}

void Network::refresh(int column) {
  if (!keeps_odds) return;
  Span& span = spans[column];
  Floats largest = splat(0);
  float heaviest_run = 1;
  for (int state = span.first; state < span.first + span.size; ++state) {
    const float* from = row_of(weights, state);
    float* to = row_of(odds, state);
    for (int unit = 0; unit < width;) {
      Floats sum = splat(0);
      Floats absolute_sum = sum;
      for (const int end = std::min(unit + kLongRun, width); unit < end; unit += kLanes) {
        const Floats weight = load(from + unit);
        store(to + unit, exp(weight));
        largest = max(largest, abs(weight));
        sum = sum + weight;
        absolute_sum = absolute_sum + abs(weight);
      }
      // The greater of the positive weights' sum and the negative ones'.
      heaviest_run = std::max(heaviest_run, (sum_of(absolute_sum) + std::abs(sum_of(sum))) / 2);
    }
  }
  const float magnitude = max_of(largest);
  // A factor lies between 1 and exp(weight), which bounds the running product.
  span.run = heaviest_run <= kExponentRoom
                 ? kLongRun * static_cast<int>(kExponentRoom / heaviest_run)
                 : static_cast<int>(kExponentRoom / magnitude) / 2 * 2;
}

}  // namespace mdcrbm::cpu
