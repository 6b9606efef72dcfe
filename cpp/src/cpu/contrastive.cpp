#include "cpu/contrastive.h"

#include <algorithm>

#include "backend/maths/real_units.h"
#include "cpu/tile.h"

namespace mdcrbm::cpu {
namespace {

constexpr int kProductRows = 3;

}  // namespace

Contrastive::Contrastive(const Network& network, TrainingTable& table, int steps,
                         Fantasies* fantasies)
    : Accumulator(network, table),
      steps_(steps),
      fantasies_(fantasies),
      block_(network),
      empty_(network.columns()),
      factors_(Matrix::Zero(round_up(static_cast<int>(table.values.cols()) + 1, kProductRows),
                            kChains)) {}

void Contrastive::add(Rows rows, std::int64_t position, Randomness randomness) {
  load(rows, randomness);
  if (table_.any_empty) redraw_empty_cells(rows);
  block_.free_all();
  block_.sum_fields();
  block_.activate();
  if (scale_ != 0) add_statistics(1);
  block_.draw_latents();
  block_.sum_inputs();
  reconstruct_rows();
  if (scale_ == 0) return;

  std::optional<Visible>* fantasy =
      fantasies_ != nullptr ? &(*fantasies_)[position / kChains] : nullptr;
  const bool resumes = fantasy != nullptr && fantasy->has_value();
  if (resumes) block_.visible = **fantasy;
  for (int step = resumes ? 0 : 1; step < steps_; ++step) block_.sweep();
  if (fantasy != nullptr) *fantasy = block_.visible;
  block_.sum_fields();
  block_.activate();
  add_statistics(-1);
}

// Spare chains repeat the last row, with no weight.
void Contrastive::load(Rows rows, Randomness randomness) {
  BySlot<std::int64_t> index;
  const std::uint64_t stream = combine(randomness.seed, randomness.step);
  for (int chain = 0; chain < kChains; ++chain) {
    const std::int64_t row = index[chain] =
        rows.index[std::min<std::int64_t>(chain, rows.count - 1)];
    const bool spare = chain >= rows.count;
    weights_[chain] = spare ? 0 : table_.row_weights[row];
    reach_[chain] = table_.reach[row];
    block_.seed(chain, scramble(stream + kGoldenGamma * (spare ? ~chain : randomness.key(row))));
  }
  for (const int column : network_.finite_columns) {
    BySlot<int>& states = block_.visible.states[column];
    for (int chain = 0; chain < kChains; ++chain)
      states[chain] = table_.states(index[chain], column);
  }
  for (int i = 0; i < table_.values.cols(); ++i) {
    float* values = row_of(block_.visible.values, i);
    for (int chain = 0; chain < kChains; ++chain) values[chain] = table_.values(index[chain], i);
  }
}

void Contrastive::redraw_empty_cells(Rows rows) {
  unsigned incomplete = 0;
  for (int column = 0; column < network_.columns(); ++column) {
    empty_[column] = 0;
    for (int chain = 0; chain < kChains; ++chain) {
      const std::int64_t row = rows.index[std::min<std::int64_t>(chain, rows.count - 1)];
      empty_[column] |= static_cast<unsigned>(table_.empty(row, column)) << chain;
    }
    block_.set_free(column, empty_[column]);
    incomplete |= empty_[column];
  }
  for (int sweep = 0; incomplete != 0 && sweep < maths::kEmptyCellSweeps; ++sweep) block_.sweep();
  for (int chain = 0; chain < rows.count; ++chain) {
    if (((incomplete >> chain) & 1U) == 0) continue;
    block_.visible.write(network_, chain, row_of(table_.states, rows.index[chain]), 1);
    table_.values.row(rows.index[chain]) = block_.visible.values.col(chain).transpose();
  }
}

void Contrastive::reconstruct_rows() {
  for (int column = 0; column < network_.columns(); ++column) {
    BySlot<float> weights = weights_;
    for (int chain = 0; empty_[column] != 0 && chain < kChains; ++chain) {
      if (((empty_[column] >> chain) & 1U) != 0) weights[chain] = 0;
    }
    if (network_.spans[column].finite()) {
      Softmax& softmax = block_.logits(column);
      normalise_and_score(column, softmax, kChains, block_.visible.states[column], weights);
      block_.draw_finite(column, softmax);
    } else {
      score_real(column, weights);
    }
  }
  block_.draw_reals();
}

void Contrastive::score_real(int column, const BySlot<float>& weights) {
  const Span& span = network_.spans[column];
  Floats loss = splat(0);
  Floats errors = splat(0);
  for (int i = 0; i < span.size; ++i) {
    const Floats spread = splat(span.coding.spread[i]);
    for (int slot = 0; slot < kChains; slot += kLanes) {
      const Floats input = cpu::load(row_of(block_.inputs, span.first + i) + slot);
      const Floats value = cpu::load(row_of(block_.visible.values, span.first_real + i) + slot);
      const Floats error = maths::reconstruction_error(span.coding.family, input, value);
      const Floats weighted = cpu::load(&weights[slot]) * error * error;
      loss = multiply_add(weighted, splat(0.5F), loss);
      errors = multiply_add(weighted, spread * spread, errors);
    }
  }
  add_score(kLoss, column, loss);
  add_score(kSquaredError, column, errors);
}

void Contrastive::add_statistics(float sign) {
  float* weights = factors_.data();
  for (int chain = 0; chain < kChains; ++chain) weights[chain] = sign * scale_ * weights_[chain];
  for (int i = 0; i < block_.visible.values.rows(); ++i) {
    Floats total = splat(0);
    for (int slot = 0; slot < kChains; slot += kLanes) {
      const Floats value = cpu::load(row_of(block_.visible.values, i) + slot);
      const Floats factor = cpu::load(weights + slot) * within(value, cpu::load(&reach_[slot]));
      store(row_of(factors_, 1 + i) + slot, factor);
      total = total + factor;
    }
    sums_.visible_bias(network_.real_units[i]) += static_cast<std::int32_t>(sum_of(total));
  }
  add_finite_statistics();
  add_products(sign > 0);
}

void Contrastive::add_finite_statistics() {
  const std::ptrdiff_t width = network_.width;
  const float* weights = factors_.data();
  BySlot<std::int32_t> whole;
  std::copy_n(weights, kChains, whole.begin());
  for (const int column : network_.finite_columns) {
    std::int32_t* biases = &sums_.visible_bias(network_.spans[column].first);
    const BySlot<int> states = block_.visible.states[column];
    for (int chain = 0; chain < kChains; ++chain) biases[states[chain]] += whole[chain];
  }
  const BySlot<int>* first = block_.offsets().data();
  const BySlot<int>* end = first + block_.offsets().size();
  for_tiles<8>(network_.width, [&](auto packets, int from) {
    constexpr int kWide = decltype(packets)::value;
    const float* activations = block_.activations.data() + from;
    std::int32_t* sums = sums_.weights.data() + from;
    for (int chain = 0; chain < kChains; ++chain) {
      auto weighted = load_strip<kWide>(activations + chain * width);
      for (Floats& packet : weighted) packet = packet * splat(weights[chain]);
      for (const auto* offsets = first; offsets != end; ++offsets)
        tally(sums + (*offsets)[chain], weighted);
    }
  });
}

void Contrastive::add_products(bool positive) {
  const std::ptrdiff_t width = network_.width;
  const auto reals = static_cast<int>(network_.real_units.size());
  for_tiles(network_.width, [&](auto packets, int from) {
    constexpr int kWide = decltype(packets)::value;
    for (int first = 0; first <= reals; first += kProductRows) {
      std::array<Strip<kWide>, kProductRows> sums{};
      const float* activations = block_.activations.data() + from;
      const float* factors = row_of(factors_, first);
      for (int chain = 0; chain < kChains; ++chain) {
        const auto row = load_strip<kWide>(activations + chain * width);
        for (int i = 0; i < kProductRows; ++i)
          add_scaled(sums[i], row, factors[i * kChains + chain]);
      }
      for (int i = 0; i < kProductRows; ++i) {
        const int real = first + i - 1;
        if (real >= reals) break;
        std::int32_t* to =
            real < 0 ? sums_.hidden_bias.data() : row_of(sums_.weights, network_.real_units[real]);
        tally(to + from, sums[i]);
      }
      if (first == 0 && positive) tally(sums_.activations.data() + from, sums[0]);
    }
  });
}

}  // namespace mdcrbm::cpu
