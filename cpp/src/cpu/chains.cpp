#include "cpu/chains.h"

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
      conditional_(network),
      softmax_(network.most_states) {
  open_.reserve(network.most_states);
}

void Chains::load(int chain, const Row& row) {
  for (int column = 0; column < network_.columns(); ++column) {
    states_(chain, column) = row.state(column);
  }
  rows_[chain] = row;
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

void Chains::list_open_states(int column, const Selection& selection) {
  open_.clear();
  BySlot<const float*> masks{};
  auto end = masks.begin();
  for (const int chain : selection) {
    const float* mask = rows_[chain].mask(column);
    if (mask == nullptr) return;
    if (std::find(masks.begin(), end, mask) == end) *end++ = mask;
  }
  for (int state = 0; state < network_.spans[column].size; ++state) {
    const auto allows = [state](const float* mask) { return mask[state] > kExcluded; };
    if (std::any_of(masks.begin(), end, allows)) open_.push_back(state);
  }
}

void Chains::restrict(Softmax& logits, int column, const Selection& selection) const {
  const int size = network_.spans[column].size;
  const float* shared = selection.empty() ? nullptr : rows_[selection[0]].mask(column);
  const auto has_it = [&](int chain) { return rows_[chain].mask(column) == shared; };
  if (shared != nullptr && std::all_of(selection.begin(), selection.end(), has_it)) {
    for (int state = 0; state < size; ++state) {
      Eigen::Array<float, 1, kChains>::Map(logits.values(state)) += shared[state];
    }
    return;
  }
  for (int slot = 0; slot < selection.size(); ++slot) {
    rows_[selection[slot]].restrict(column, size, logits, slot);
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
