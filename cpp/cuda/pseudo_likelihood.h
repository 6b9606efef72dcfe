// The pseudo-likelihood of a minibatch, and its gradient.
//
// A batch has too few rows to fill a GPU, so each cell's conditional gets a warp of its own.
#pragma once

#include "sums.h"

namespace mdcrbm::cuda {

struct PseudoLikelihood : Accumulator {
  int contrasts;
  const float* column_weights;
  // By position in the batch.
  float* fields;
  std::int32_t* field_gradients;  ///< the rivals' part
  std::int32_t* own_slopes;

  MDCRBM_DEVICE void operator()(Chain& chain, const Batch& batch, Warp warp) const {
    for (int i = warp.index; i < batch.count; i += warp.count) prepare(chain, batch, i);
    sync_grid();
    // Neighbouring warps take the same column, and so find its odds in their cache.
    const std::int64_t cells = std::int64_t{batch.count} * chain.network.columns;
    for (std::int64_t cell = warp.index; cell < cells; cell += warp.count) {
      add_cell(chain, batch, static_cast<int>(cell % batch.count),
               static_cast<int>(cell / batch.count));
    }
    if (batch.scale == 0) return;
    sync_grid();
    for (int i = warp.index; i < batch.count; i += warp.count) spread(chain.network, batch, i);
  }

 private:
  MDCRBM_DEVICE void prepare(Chain& chain, const Batch& batch, int position) const {
    const Network& network = chain.network;
    const TrainingRows::Row row = rows.at(network, batch.first + position);
    row.load(chain);
    chain.random = Random(randomness.seed, row.key, randomness.step);
    chain.sum_field();
    for (int sweep = 0; sweep < maths::kEmptyCellSweeps; ++sweep) chain.collapsed_sweep();
    row.keep_draws(chain);
    for (int j = lane(); j < network.width; j += kLanes) {
      fields[network.at(position, j)] = chain.field[j];
      field_gradients[network.at(position, j)] = 0;
    }
    if (lane() == 0) own_slopes[position] = 0;
  }

  // Each rival state pulls down by its probability, and the row's own state up by their sum. A cell
  // that the model has just drawn has no gradient on average, so empty cells are skipped.
  MDCRBM_DEVICE void add_cell(Chain& chain, const Batch& batch, int position, int column) const {
    const Network& network = chain.network;
    const TrainingRows::Row row = rows.at(network, batch.first + position);
    if (row.empty(column) && row.mask(column) == nullptr) return;
    const Span& span = network.spans[column];
    const int own = row.states[column] & ~kEmptyBit;
    const float weight = row.numbers[TrainingRows::kWeight];
    float* logits = chain.logits(span, fields + network.at(position), own);
    Distribution rivals = normalise_and_score(network, column, logits, own, weight);
    if (batch.scale == 0) return;

    const float scale = batch.scale * weight * column_weights[column] / rivals.total;
    if (lane() == own % kLanes) rivals.mass[own] = 0;
    rivals.recount();
    // A systematic sample of many rivals gives the same on average, at a small part of the cost.
    const bool sampled = span.size - 1 > contrasts;
    const auto draws = static_cast<float>(contrasts);
    const float start =
        Random(randomness.seed, combine(row.key, column), randomness.step).uniform();
    float* pulls = chain.field;
    for (int j = lane(); j < network.hidden; j += kLanes) pulls[j] = 0;
    float slopes = 0;
    for (int i = 0; i < (sampled ? contrasts : span.size); ++i) {
      const int rival = sampled ? rivals.locate((start + static_cast<float>(i)) / draws) : i;
      const float slope = scale * (sampled ? rivals.total / draws : rivals.mass[rival]);
      if (slope < 1) continue;
      slopes += slope;
      add_rival(chain, span.first + rival, slope, pulls);
    }
    // The own state will later receive the row's whole field gradient, in which this column's part
    // is the own pull less the rivals'. It should have the own pull alone, so theirs is added back.
    for (int j = lane(); j < network.hidden; j += kLanes) {
      tally(&sums.weights[network.at(span.first + own, j)], pulls[j]);
      tally(&field_gradients[network.at(position, j)], -pulls[j]);
    }
    if (lane() != 0) return;
    tally(&sums.visible_bias[span.first + own], slopes);
    tally(&own_slopes[position], slopes);
  }

  // A logit's derivative, by the state's weights and by the field alike, is the latent activation
  // with the column in that state.
  MDCRBM_DEVICE void add_rival(const Chain& chain, int state, float slope, float* pulls) const {
    const Network& network = chain.network;
    if (lane() == 0) tally(&sums.visible_bias[state], -slope);
    for (int j = lane(); j < network.hidden; j += kLanes) {
      const float pull =
          maths::activation_with(network.odds[network.at(state, j)], chain.against[j], slope);
      tally(&sums.weights[network.at(state, j)], -pull);
      pulls[j] += pull;
    }
  }

  // In every column the own state's activation is that of the whole row.
  MDCRBM_DEVICE void spread(const Network& network, const Batch& batch, int position) const {
    const TrainingRows::Row row = rows.at(network, batch.first + position);
    for (int j = lane(); j < network.hidden; j += kLanes) {
      const float activation = maths::sigmoid(fields[network.at(position, j)]);
      const std::int32_t gradient =
          field_gradients[network.at(position, j)] +
          static_cast<std::int32_t>(static_cast<float>(own_slopes[position]) * activation);
      for (int column = 0; column < network.columns; ++column) {
        const int state = network.spans[column].first + (row.states[column] & ~kEmptyBit);
        atomic_add(&sums.weights[network.at(state, j)], gradient);
      }
      atomic_add(&sums.hidden_bias[j], gradient);
      tally(&sums.activations[j], batch.scale * row.numbers[TrainingRows::kWeight] * activation);
    }
  }
};

}  // namespace mdcrbm::cuda
