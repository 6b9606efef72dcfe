#include "cpu/chains.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "cpu/tile.h"

namespace mdcrbm::cpu {
namespace {

// Beyond this limit on a field, no weight could bring the unit back within 1e-8 of changing.
constexpr float kFieldLimit = 2 * kMaxWeight + 20;

}  // namespace

Chains::Chains(const Network& network)
    : network_(network),
      states_(kChains, network.columns()),
      field_(kChains, network.width),
      full_(kChains, network.width),
      without_(Matrix::Zero(kChains + 1, network.width)),
      spare_(round_up(network.width, 8)),
      by_state_(Vector::Zero(round_up(network.most_states))),
      conditional_(network),
      softmax_(network.most_states) {
  open_.reserve(network.most_states);
}

void Chains::load_cells(int chain, const Row& row) {
  for (int column = 0; column < network_.columns(); ++column) {
    states_(chain, column) = row.state(column);
  }
  rows_[chain] = row;
}

void Chains::load(int chain, const Row& row) {
  load_cells(chain, row);
  changed_[chain] = true;
  for_tiles<kLongStrip>(network_.width, [&](auto packets, int from) {
    constexpr int kWide = decltype(packets)::value;
    Strip<kWide> field = load_strip<kWide>(network_.hidden_bias.data() + from);
    row.for_each_known(network_, [&](int column, int state, float share) {
      add_scaled(field, load_strip<kWide>(network_.weights_of(column, state) + from), share);
    });
    store(row_of(field_, chain) + from, field);
  });
}

void Chains::copy(int chain, const Chains& source, int source_chain) {
  states_.row(chain) = source.states_.row(source_chain);
  rows_[chain] = source.rows_[source_chain];
  field_.row(chain) = source.field_.row(source_chain);
  changed_[chain] = true;
}

void Chains::set(int chain, int column, State state) {
  const State old = states_(chain, column);
  if (old == state) return;
  float* field = row_of(field_, chain);
  if (old != kUnknown) add_scaled(field, network_.weights_of(column, old), -1, network_.width);
  add_scaled(field, network_.weights_of(column, state), 1, network_.width);
  states_(chain, column) = state;
  changed_[chain] = true;
}

void Chains::write(int chain, State* cell, std::int64_t stride) const {
  for (int column = 0; column < network_.columns(); ++column) {
    cell[column * stride] = states_(chain, column);
  }
}

const float* Chains::full_odds_against(int chain) {
  float* full = row_of(full_, chain);
  if (!std::exchange(changed_[chain], false)) return full;
  const float* field = row_of(field_, chain);
  for (int j = 0, width = network_.width; j < width; j += kLanes) {
    store(full + j, exp(min(splat(0) - cpu::load(field + j), splat(kFieldLimit))));
  }
  return full;
}

Softmax& Chains::condition(int column, const Selection& selection) {
  for (const int chain : selection) {
    const float* full = full_odds_against(chain);
    const State state = states_(chain, column);
    // The first spare row of the odds is all ones.
    const int own = state == kUnknown ? network_.states : network_.spans[column].first + state;
    const float* odds = row_of(network_.odds, own);
    float* without = row_of(without_, chain);
    for (int j = 0, width = network_.width; j < width; j += kLanes) {
      store(without + j, min(cpu::load(full + j) * cpu::load(odds + j), splat(kMostOdds)));
    }
  }
  list_open_states(column, selection);
  conditional_.logits(column, without_, selection, open_, softmax_);
  restrict(softmax_, column, selection);
  return softmax_;
}

void Chains::add_open_probabilities(int chain, int column, float* out) {
  const int size = network_.spans[column].size;
  const float* mask = rows_[chain].mask(column);
  open_.resize(size);
  open_.resize(list_open(mask, size, open_.data()));
  const auto count = static_cast<int>(open_.size());
  float* masses = by_state_.data();
  conditional_.some_logits(column, full_odds_against(chain), open_, masses);
  float peak = std::numeric_limits<float>::lowest();
  for (int i = 0; i < count; ++i) peak = std::max(peak, masses[i] += mask[open_[i]]);
  Floats total = splat(0);
  for (int i = 0; i < count; i += kLanes) {
    const Floats mass = exp(head(cpu::load(masses + i) - splat(peak), count - i, kExcluded));
    store(masses + i, mass);
    total = total + mass;
  }
  const float scale = 1 / sum_of(total);
  for (int i = 0; i < count; ++i) out[open_[i]] += scale * masses[i];
}

void Chains::list_open_states(int column, const Selection& selection) {
  open_.clear();
  const int size = network_.spans[column].size;
  auto loosest = by_state_.head(size);
  const float* last = nullptr;
  for (const int chain : selection) {
    const float* mask = rows_[chain].mask(column);
    if (mask == nullptr) return;
    if (last == nullptr) loosest = Vector::Map(mask, size);
    if (last != nullptr && mask != last) loosest = loosest.max(Vector::Map(mask, size));
    last = mask;
  }
  if (last == nullptr) return;
  open_.resize(size);
  open_.resize(list_open(by_state_.data(), size, open_.data()));
}

void Chains::restrict(Softmax& logits, int column, const Selection& selection) const {
  if (std::none_of(selection.begin(), selection.end(),
                   [&](int chain) { return rows_[chain].masks; }))
    return;
  const int size = network_.spans[column].size;
  BySlot<const float*> masks;
  for (int slot = 0; slot < kChains; ++slot) masks[slot] = rows_[selection[slot]].mask(column);
  const float* shared = masks[0];
  if (std::count(masks.begin(), masks.end(), shared) == kChains) {
    for (int state = 0; shared != nullptr && state < size; ++state) {
      Eigen::Array<float, 1, kChains>::Map(logits.values(state)) += shared[state];
    }
    return;
  }
  const int whole = size / kLanes * kLanes;
  for (int slot = 0; slot < selection.size(); slot += kLanes) {
    for (int state = 0; state < whole; state += kLanes) {
      Square square;
      for (int i = 0; i < kLanes; ++i) {
        square[i] = masks[slot + i] != nullptr ? cpu::load(masks[slot + i] + state) : splat(0);
      }
      square = transposed(square);
      for (int k = 0; k < kLanes; ++k) {
        float* values = logits.values(state + k) + slot;
        store(values, cpu::load(values) + square[k]);
      }
    }
  }
  for (int slot = 0; slot < selection.size(); ++slot) {
    for (int state = whole; masks[slot] != nullptr && state < size; ++state) {
      logits.values(state)[slot] += masks[slot][state];
    }
  }
}

BySlot<int> Chains::draw(const Softmax& softmax, const Selection& selection) {
  BySlot<float> positions{};
  for (int slot = 0; slot < selection.size(); ++slot) {
    positions[slot] = random_[selection[slot]].uniform() * softmax.total()[slot];
  }
  return softmax.locate(positions);
}

const Softmax& Chains::redraw(int column, const Selection& selection) {
  if (selection.empty()) return softmax_;
  condition(column, selection).normalise(network_.spans[column].size, selection.size());
  const BySlot<int> states = draw(softmax_, selection);
  for (int slot = 0; slot < selection.size(); ++slot) {
    set(selection[slot], column, static_cast<State>(states[slot]));
  }
  return softmax_;
}

void Chains::add_activations(int chain, float weight, float* out) {
  const float* against = full_odds_against(chain);
  for (int j = 0, width = network_.width; j < width; j += kLanes) {
    store(out + j, cpu::load(out + j) + splat(weight) / (splat(1) + cpu::load(against + j)));
  }
}

void Chains::draw_latents(int chain, std::uint8_t* bits) {
  float* drawn = spare_.data();
  random_[chain].fill(drawn, network_.width);
  const float* against = full_odds_against(chain);
  for (int j = 0, width = network_.width; j < width; j += kLanes) {
    const Floats uniform = cpu::load(drawn + j);
    const Floats scaled = multiply_add(uniform, cpu::load(against + j), uniform);
    store(drawn + j, if_less(scaled, splat(1), splat(1), splat(0)));
  }
  spare_.tail(spare_.size() - network_.hidden).setZero();
  const Eigen::Array<float, 1, 8> places{1, 2, 4, 8, 16, 32, 64, 128};
  for (Eigen::Index byte = 0; byte < bytes_for(network_.hidden); ++byte) {
    bits[byte] = static_cast<std::uint8_t>((spare_.segment<8>(8 * byte) * places).sum());
  }
}

}  // namespace mdcrbm::cpu
