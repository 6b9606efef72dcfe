#include "cpu/block.h"

#include <algorithm>
#include <utility>

#include "backend/maths/real_units.h"
#include "cpu/packets.h"
#include "cpu/tile.h"

namespace mdcrbm::cpu {
namespace {

constexpr int kPackets = kChains / kLanes;
// Twelve sums hide the latency of a multiply-add, and leave registers on every instruction set.
constexpr int kTileStates = kSpareStates / kPackets;
constexpr unsigned kAllChains = (1U << kChains) - 1;

template <typename T>
void overwrite(T* to, const BySlot<T>& from, unsigned chains) {
  if (chains == kAllChains) {
    std::copy(from.begin(), from.end(), to);
    return;
  }
  for (int chain = 0; chain < kChains; ++chain) {
    to[chain] = ((chains >> chain) & 1U) != 0 ? from[chain] : to[chain];
  }
}

}  // namespace

Visible::Visible(const Network& network)
    : states(network.columns()),
      values(Matrix::Zero(static_cast<Eigen::Index>(network.real_units.size()), kChains)) {}

void Visible::set(const Network& network, int chain, const Row& row) {
  for (int column = 0; column < network.columns(); ++column) {
    const Span& span = network.spans[column];
    const State state = row.state(column);
    states[column][chain] = state;
    if (span.finite()) continue;
    const auto units = maths::values_at(span.coding, static_cast<float>(state) + row.lean(column));
    for (int i = 0; i < span.size; ++i) {
      values(span.first_real + i, chain) = state != kUnknown ? units[i] : 0;
    }
  }
}

void Visible::write(const Network& network, int chain, State* cell, std::int64_t stride) const {
  for (int column = 0; column < network.columns(); ++column) {
    const Span& span = network.spans[column];
    cell[column * stride] = span.finite()
                                ? static_cast<State>(states[column][chain])
                                : maths::state_of(span.coding, values(span.first_real, chain),
                                                  values(span.first_real + span.size - 1, chain));
  }
}

Block::Block(const Network& network)
    : visible(network),
      fields(kChains, network.width),
      activations(kChains, network.width),
      latents(Matrix::Zero(network.width, kChains)),
      inputs(Matrix::Zero(network.states + kSpareStates, kChains)),
      network_(network),
      free_(network.columns()),
      leaning_(kChains, network.width),
      offsets_(network.finite_columns.size()),
      normals_(visible.values.rows() + 1, kChains),
      softmax_(network.most_states) {
  starts_.fill(network.hidden_bias.data());
}

void Block::load(int chain, const Row& row) {
  visible.set(network_, chain, row);
  rows_[chain] = row;
  masked_ = masked_ || row.masks != nullptr;
  leaning_.row(chain) = network_.hidden_bias;
  float* start = row_of(leaning_, chain);
  starts_[chain] = start;
  for (int column = 0; column < network_.columns(); ++column) {
    const State state = row.state(column);
    free_[column] &= ~(1U << chain);
    free_[column] |= static_cast<unsigned>(state == kUnknown) << chain;
    const float share = std::abs(row.lean(column));
    if (share == 0 || !network_.spans[column].finite()) continue;
    const int neighbour = row.neighbour(network_, column);
    add_scaled(start, network_.weights_of(column, neighbour), share, network_.width);
    add_scaled(start, network_.weights_of(column, state), -share, network_.width);
  }
}

void Block::free_all() { std::fill(free_.begin(), free_.end(), kAllChains); }

void Block::seed(int chain, std::uint64_t bits) {
  stream_[chain] = bits;
  salt_[chain] = bits >> 32U;
  drawn_ = 0;
}

inline BySlot<float> Block::uniforms(int index) const {
  BySlot<float> out;
  for (int chain = 0; chain < kChains; ++chain) {
    out[chain] = Random::burst(stream_[chain], salt_[chain], drawn_ + index);
  }
  return out;
}

void Block::find_offsets() {
  const int width = network_.width;
  auto offsets = offsets_.begin();
  for (const int column : network_.finite_columns) {
    const int first = network_.spans[column].first;
    const BySlot<int> states = visible.states[column];
    // The first spare row of the weights is all zeros.
    const int none = network_.states;
    for (int chain = 0; chain < kChains; ++chain) {
      (*offsets)[chain] = (states[chain] != kUnknown ? first + states[chain] : none) * width;
    }
    ++offsets;
  }
}

void Block::sum_fields() {
  find_offsets();
  const int width = network_.width;
  for_tiles(width, [&](auto packets, int from) {
    constexpr int kWide = decltype(packets)::value;
    const float* weights = network_.weights.data() + from;
    for (int first = 0; first < kChains; first += kTileRows) {
      std::array<Strip<kWide>, kTileRows> sums;
      for (int i = 0; i < kTileRows; ++i) sums[i] = load_strip<kWide>(starts_[first + i] + from);
      const float* values = visible.values.data() + first;
      for (const std::ptrdiff_t unit : network_.real_units) {
        const auto row = load_strip<kWide>(weights + unit * width);
        for (int i = 0; i < kTileRows; ++i) add_scaled(sums[i], row, values[i]);
        values += kChains;
      }
      for (const BySlot<int>& offset : offsets_) {
        for (int i = 0; i < kTileRows; ++i) {
          add_scaled(sums[i], load_strip<kWide>(weights + offset[first + i]), 1);
        }
      }
      float* out = row_of(fields, first) + from;
      for (std::ptrdiff_t i = 0; i < kTileRows; ++i) store(out + i * width, sums[i]);
    }
  });
}

void Block::activate() {
  const float* field = fields.data();
  float* out = activations.data();
  for (int i = 0, end = kChains * network_.width; i < end; i += kLanes) {
    store(out + i, sigmoid(cpu::load(field + i)));
  }
}

void Block::draw_latents() {
  const int hidden = network_.hidden;
  drawn_ += hidden + network_.columns() + normals_.rows();
  const Selection all = Selection::first(kChains);
  for (int first = 0; first < hidden; first += kLanes) {
    std::array<Square, kPackets> squares;
    for (int packet = 0; packet < kPackets; ++packet) {
      squares[packet] = across_slots(activations, all, packet * kLanes, first);
    }
    float* out = row_of(latents, first);
    for (int i = 0, end = std::min(kLanes, hidden - first); i < end; ++i) {
      const BySlot<float> uniform = uniforms(first + i);
      for (std::size_t packet = 0; packet < kPackets; ++packet, out += kLanes) {
        store(out, if_less(cpu::load(&uniform[packet * kLanes]), squares[packet][i], splat(1),
                           splat(0)));
      }
    }
  }
}

void Block::sum_tile(int first_state) {
  const std::ptrdiff_t width = network_.width;
  const float* weights = row_of(network_.weights, first_state);
  std::array<std::array<Floats, kPackets>, kTileStates> sums;
  for (int k = 0; k < kTileStates; ++k) sums[k].fill(splat(network_.visible_bias[first_state + k]));
  const float* latent = latents.data();
  for (int unit = 0, hidden = network_.hidden; unit < hidden; ++unit, latent += kChains) {
    for (int k = 0; k < kTileStates; ++k) {
      const Floats weight = splat(weights[k * width + unit]);
      for (std::ptrdiff_t i = 0; i < kPackets; ++i) {
        sums[k][i] = multiply_add(weight, cpu::load(latent + i * kLanes), sums[k][i]);
      }
    }
  }
  float* out = row_of(inputs, first_state);
  for (const auto& state : sums) {
    for (const Floats sum : state) store(std::exchange(out, out + kLanes), sum);
  }
}

void Block::sum_inputs() {
  int done = 0;
  for (int column = 0; column < network_.columns(); ++column) {
    if (free_[column] == 0) continue;
    const Span& span = network_.spans[column];
    for (done = std::max(done, span.first); done < span.first + span.size; done += kTileStates) {
      sum_tile(done);
    }
  }
}

Softmax& Block::logits(int column) {
  const Span& span = network_.spans[column];
  std::copy_n(row_of(inputs, span.first), span.size * kChains, softmax_.values(0));
  for (int chain = 0; masked_ && chain < kChains; ++chain) {
    rows_[chain].restrict(column, span.size, softmax_, chain);
  }
  return softmax_;
}

void Block::draw_finite(int column, const Softmax& normalised) {
  BySlot<float> positions = uniforms(network_.hidden + column);
  for (int chain = 0; chain < kChains; ++chain) positions[chain] *= normalised.total()[chain];
  overwrite(visible.states[column].data(), normalised.locate(positions), free_[column]);
}

// In separate passes, the long chain of operations for one unit overlaps with the next unit's.
void Block::draw_reals() {
  const auto count = static_cast<int>(network_.real_units.size());
  for (int i = 0; i < count; i += 2) {
    const BySlot<float> radii = uniforms(network_.hidden + network_.columns() + i);
    const BySlot<float> angles = uniforms(network_.hidden + network_.columns() + i + 1);
    for (int slot = 0; slot < kChains; slot += kLanes) {
      const auto [one, other] =
          maths::standard_normals(cpu::load(&radii[slot]), cpu::load(&angles[slot]));
      store(row_of(normals_, i) + slot, one);
      store(row_of(normals_, i + 1) + slot, other);
    }
  }
  for (int column = 0; column < network_.columns(); ++column) {
    const Span& span = network_.spans[column];
    for (int i = 0; !span.finite() && free_[column] != 0 && i < span.size; ++i) {
      BySlot<float> values;
      for (int slot = 0; slot < kChains; slot += kLanes) {
        const Floats normal = cpu::load(row_of(normals_, span.first_real + i) + slot);
        const Floats input = cpu::load(row_of(inputs, span.first + i) + slot);
        store(&values[slot], maths::draw_real(span.coding.family, input, normal));
      }
      overwrite(row_of(visible.values, span.first_real + i), values, free_[column]);
    }
  }
}

void Block::draw_columns() {
  for (const int column : network_.finite_columns) {
    if (free_[column] == 0) continue;
    logits(column).normalise(network_.spans[column].size, kChains);
    draw_finite(column, softmax_);
  }
  draw_reals();
}

void Block::sweep() {
  sum_fields();
  activate();
  draw_latents();
  sum_inputs();
  draw_columns();
}

void Block::set_latents(int chain, const std::uint8_t* bits) {
  for (int unit = 0; unit < network_.hidden; ++unit) {
    latents(unit, chain) = static_cast<float>((bits[unit / 8] >> (unit % 8)) & 1);
  }
}

void Block::write_latents(int chain, std::uint8_t* bits) const {
  std::fill_n(bits, bytes_for(network_.hidden), 0);
  for (int unit = 0; unit < network_.hidden; ++unit) {
    bits[unit / 8] |= static_cast<unsigned>(latents(unit, chain)) << (unit % 8);
  }
}

}  // namespace mdcrbm::cpu
