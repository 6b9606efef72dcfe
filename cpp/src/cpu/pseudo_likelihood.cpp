#include "cpu/pseudo_likelihood.h"

#include <utility>

namespace mdcrbm::cpu {

PseudoLikelihood::PseudoLikelihood(const Network& network, TrainingTable& table)
    : Accumulator(network, table),
      chains_(network),
      rival_sums_(Matrix::Zero(kChains, network.width)),
      field_gradient_(kChains, network.width),
      activations_(network.width) {}

void PseudoLikelihood::add(Rows rows, std::int64_t /*position*/, Randomness randomness) {
  load(rows, randomness);
  field_gradient_.setZero();
  for (int column = 0; column < network_.columns(); ++column) {
    if (table_.column_weights[column] != 0) add_column(rows, column);
  }
  if (scale_ != 0) spread_field_gradient(rows);
}

void PseudoLikelihood::load(Rows rows, Randomness randomness) {
  Selection incomplete;
  for (int chain = 0; chain < rows.count; ++chain) {
    const std::int64_t row = rows.index[chain];
    chains_.load(
        chain, {&table_.states(row, 0), nullptr, 1, -1, table_.masks_of(row), table_.masks.data()});
    chains_.random(chain) = Random(randomness.seed, randomness.key(row), randomness.step);
    if (table_.empty.row(row).any()) incomplete.add(chain);
  }
  if (incomplete.empty()) return;

  for (int sweep = 0; sweep < maths::kEmptyCellSweeps; ++sweep) {
    for (int column = 0; column < network_.columns(); ++column) {
      Selection selection;
      for (const int chain : incomplete) {
        if (table_.empty(rows.index[chain], column)) selection.add(chain);
      }
      chains_.redraw(column, selection);
    }
  }
  for (const int chain : incomplete) {
    chains_.write(chain, &table_.states(rows.index[chain], 0), 1);
    chains_.unmask(chain);
  }
}

// A cell that the model has just drawn has no gradient on average, so empty cells are skipped.
void PseudoLikelihood::add_column(Rows rows, int column) {
  Selection observed;
  for (int chain = 0; chain < rows.count; ++chain) {
    if (table_.observes(rows.index[chain], column)) observed.add(chain);
  }
  const int size = network_.spans[column].size;
  Softmax& softmax = chains_.condition(column, observed);
  if (column + 1 == network_.columns() && table_.offsets.size() > 0) {
    for (int slot = 0; slot < observed.size(); ++slot) {
      const float* offsets = row_of(table_.offsets, rows.index[observed[slot]]);
      for (int state = 0; state < size; ++state) softmax.values(state)[slot] += offsets[state];
    }
  }
  BySlot<int> own{};
  BySlot<float> weights{};
  for (int slot = 0; slot < observed.size(); ++slot) {
    own[slot] = chains_.state(observed[slot], column);
    weights[slot] = table_.row_weights[rows.index[observed[slot]]];
  }
  normalise_and_score(column, softmax, observed.size(), own, weights);
  if (scale_ == 0) return;

  BySlot<float> scale{};
  for (int slot = 0; slot < observed.size(); ++slot) {
    scale[slot] = scale_ * weights[slot] * table_.column_weights[column] / softmax.total()[slot];
  }
  if (size - 1 <= table_.contrasts) {
    add_all_rivals(column, observed, softmax, scale);
  } else {
    add_sampled_rivals(column, observed, softmax, scale);
  }
  add_own_states(column, observed);
}

// Each rival state pulls down by its probability, and the row's own state up by their sum.
void PseudoLikelihood::add_all_rivals(int column, const Selection& selection,
                                      const Softmax& softmax, const BySlot<float>& scale) {
  for (int slot = 0; slot < selection.size(); ++slot) {
    for (int state = 0; state < network_.spans[column].size; ++state) {
      add_rival(selection[slot], column, state, scale[slot] * softmax.values(state)[slot]);
    }
  }
}

// A systematic sample of the rivals gives the same on average, at a small part of the cost.
void PseudoLikelihood::add_sampled_rivals(int column, const Selection& selection,
                                          const Softmax& softmax, const BySlot<float>& scale) {
  BySlot<float> own_mass{};
  BySlot<float> below_own{};
  BySlot<float> spacing{};
  BySlot<float> start{};
  for (int slot = 0; slot < selection.size(); ++slot) {
    const State own = chains_.state(selection[slot], column);
    own_mass[slot] = softmax.values(own)[slot];
    below_own[slot] = own > 0 ? softmax.cumulative(own - 1)[slot] : 0;
    spacing[slot] = (softmax.total()[slot] - own_mass[slot]) / static_cast<float>(table_.contrasts);
    start[slot] = chains_.random(selection[slot]).uniform();
  }
  for (int draw = 0; draw < table_.contrasts; ++draw) {
    BySlot<float> positions{};
    for (int slot = 0; slot < kChains; ++slot) {
      const float position = (start[slot] + static_cast<float>(draw)) * spacing[slot];
      positions[slot] = position + (position >= below_own[slot] ? own_mass[slot] : 0);
    }
    const BySlot<int> rivals = softmax.locate(positions);
    for (int slot = 0; slot < selection.size(); ++slot) {
      add_rival(selection[slot], column, rivals[slot], scale[slot] * spacing[slot]);
    }
  }
}

// A logit's derivative, by the state's weights and by the field alike, is the latent activation
// with the column in that state.
void PseudoLikelihood::add_rival(int chain, int column, int rival, float slope) {
  if (rival == chains_.state(chain, column) || slope < 1) return;
  const int state = network_.spans[column].first + rival;
  sums_.visible_bias(state) -= static_cast<std::int32_t>(slope);
  rival_slopes_[chain] += slope;
  const float* against = chains_.odds_against(chain);
  const float* odds = row_of(network_.odds, state);
  std::int32_t* gradient = row_of(sums_.weights, state);
  float* sum = row_of(rival_sums_, chain);
  for (int j = 0, width = network_.width; j < width; j += kLanes) {
    const Floats pull =
        maths::activation_with(cpu::load(odds + j), cpu::load(against + j), splat(-slope));
    tally(gradient + j, pull);
    store(sum + j, cpu::load(sum + j) - pull);
  }
}

// The own state will later receive the row's whole field gradient, in which this column's part is
// the own pull less the rivals'. It should have the own pull alone, so the rivals' is added back.
void PseudoLikelihood::add_own_states(int column, const Selection& selection) {
  for (const int chain : selection) {
    const int state = network_.spans[column].first + chains_.state(chain, column);
    const float slope = std::exchange(rival_slopes_[chain], 0.0F);
    sums_.visible_bias(state) += static_cast<std::int32_t>(slope);
    own_slopes_[chain] += slope;
    std::int32_t* gradient = row_of(sums_.weights, state);
    float* field_gradient = row_of(field_gradient_, chain);
    float* sum = row_of(rival_sums_, chain);
    for (int j = 0, width = network_.width; j < width; j += kLanes) {
      const Floats pull = cpu::load(sum + j);
      tally(gradient + j, pull);
      store(field_gradient + j, cpu::load(field_gradient + j) - pull);
      store(sum + j, splat(0));
    }
  }
}

void PseudoLikelihood::spread_field_gradient(Rows rows) {
  const int width = network_.width;
  activations_.setZero();
  for (int chain = 0; chain < rows.count; ++chain) {
    // In every column the own state's activation is that of the whole row.
    float* field_gradient = row_of(field_gradient_, chain);
    chains_.add_activations(chain, std::exchange(own_slopes_[chain], 0.0F), field_gradient);
    for (int column = 0; column < network_.columns(); ++column) {
      const int state = network_.spans[column].first + chains_.state(chain, column);
      tally(row_of(sums_.weights, state), field_gradient, width);
    }
    tally(sums_.hidden_bias.data(), field_gradient, width);
    const float weight = scale_ * table_.row_weights[rows.index[chain]];
    chains_.add_activations(chain, weight, activations_.data());
  }
  tally(sums_.activations.data(), activations_.data(), width);
}

}  // namespace mdcrbm::cpu
