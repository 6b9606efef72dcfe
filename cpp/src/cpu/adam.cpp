#include "cpu/adam.h"

#include <algorithm>
#include <numeric>

namespace mdcrbm::cpu {
namespace {

constexpr int kRowsPerTask = 32;

}  // namespace

Adam::Adam(Network& network, Basis basis, Descent descent)
    : Optimiser(network, basis),
      widest_first_(network.columns()),
      state_shares_(Eigen::Map<const Vector>(descent.state_shares, network.states)),
      penalty_(Eigen::Map<const Vector>(descent.penalty, basis.coefficients)),
      penalty_taper_(descent.penalty_taper),
      coefficient_moments_{coefficients_, coefficients_},
      mean_activations_(Vector::Zero(network.width)),
      weight_gradient_(network.states, network.width),
      visible_gradient_(Matrix::Zero(network.columns(), round_up(network.most_states))),
      hidden_gradient_(mean_activations_),
      hidden_shift_(network.columns(), network.width) {
  visible_moments_ = {visible_gradient_, visible_gradient_};
  hidden_moments_ = {hidden_gradient_, hidden_gradient_};
  std::iota(widest_first_.begin(), widest_first_.end(), 0);
  std::sort(widest_first_.begin(), widest_first_.end(),
            [&](int a, int b) { return network.spans[a].size > network.spans[b].size; });
}

void Adam::gather_column(const Parts& parts, int column) {
  const Span& span = network_.spans[column];
  for (int state = span.first; state < span.first + span.size; ++state) {
    const float bias_gradient = gather_state(parts, state, row_of(weight_gradient_, state));
    weight_gradient_.row(state) -=
        state_shares_[state] * hidden_gradient_ + bias_gradient * mean_activations_;
    visible_gradient_(column, state - span.first) = bias_gradient;
  }
}

inline Floats Adam::adapt(Floats& gradient, float* mean, float* square) const {
  Floats new_mean = load(mean);
  Floats new_square = load(square);
  const Floats rate = rule_.adapt(gradient, new_mean, new_square);
  store(mean, new_mean);
  store(square, new_square);
  return rate;
}

void Adam::step_coefficients(int row, float* spare) {
  collect(row, weight_gradient_, spare);
  const Floats fade = splat(-1 / penalty_taper_);
  const Floats penalty = splat(penalty_[row] * penalty_scale_);
  float* values = row_of(coefficients_, row);
  float* mean = row_of(coefficient_moments_.mean, row);
  float* square = row_of(coefficient_moments_.square, row);
  for (int j = 0, width = network_.width; j < width; j += kLanes) {
    Floats change = load(spare + j);
    const Floats rate = adapt(change, mean + j, square + j);
    store(values + j, maths::penalised(load(values + j), change, rate, penalty, fade));
  }
}

void Adam::step_biases(int column) {
  const Span& span = network_.spans[column];
  float* changes = row_of(visible_gradient_, column);
  for (int k = 0; k < span.size; k += kLanes) {
    Floats change = load(changes + k);
    adapt(change, &visible_moments_.mean(column, k), &visible_moments_.square(column, k));
    store(changes + k, change);
  }
  network_.visible_bias.segment(span.first, span.size) +=
      visible_gradient_.row(column).head(span.size);
}

void Adam::expand_centred(int column) {
  const Span& span = network_.spans[column];
  Vector fresh(network_.width);
  Vector shift = Vector::Zero(network_.width);
  for (int state = span.first; state < span.first + span.size; ++state) {
    expand(state, fresh.data());
    auto weights = network_.weights.row(state);
    network_.visible_bias[state] -= ((fresh - weights) * mean_activations_).sum();
    shift -= state_shares_[state] * (fresh - weights);
    weights = fresh;
  }
  hidden_shift_.row(column) = shift;
  network_.refresh(column);
}

void Adam::step(const Parts& parts, Step settings, Team& team) {
  rule_ = maths::AdamStep::of(++steps_, settings.rate, parts.to_mean);
  penalty_scale_ = settings.penalty;
  hidden_gradient_ = gather_latents(parts, &Sums::hidden_bias);
  mean_activations_ = mean_activations_.binaryExpr(
      gather_latents(parts, &Sums::activations),
      [&](float old, float sum) { return rule_.mean_activation(old, sum); });
  team.for_each(network_.columns(), [&](int task) { gather_column(parts, widest_first_[task]); });
  team.for_blocks(
      coefficients_.rows(), kRowsPerTask, [&](int /*thread*/) { return Vector(network_.width); },
      [&](Vector& spare, std::int64_t first, int count) {
        for (int i = 0; i < count; ++i)
          step_coefficients(static_cast<int>(first) + i, spare.data());
      });
  team.for_each(network_.columns(), [&](int task) {
    step_biases(widest_first_[task]);
    expand_centred(widest_first_[task]);
  });

  for (int j = 0; j < network_.width; j += kLanes) {
    Floats change = load(&hidden_gradient_[j]);
    adapt(change, &hidden_moments_.mean(0, j), &hidden_moments_.square(0, j));
    store(&network_.hidden_bias[j], load(&network_.hidden_bias[j]) + change);
  }
  for (int column = 0; column < network_.columns(); ++column) {
    network_.hidden_bias += hidden_shift_.row(column);
  }
}

std::vector<Memory> Adam::memory() {
  std::vector<Memory> parts{{&steps_, 1}, memory_of(mean_activations_)};
  for (Moments* moments : {&coefficient_moments_, &visible_moments_, &hidden_moments_}) {
    parts.push_back(memory_of(moments->mean));
    parts.push_back(memory_of(moments->square));
  }
  return parts;
}

}  // namespace mdcrbm::cpu
