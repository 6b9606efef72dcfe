#include "cpu/conditional.h"

#include <algorithm>
#include <array>
#include <cstddef>

#include "cpu/tile.h"

namespace mdcrbm::cpu {
namespace {

constexpr int kTransposing = 8;  // what it costs to put chains across the lanes, in states

/// Two latent units' factors, (off + on * odds) each. The second is written as on * (against +
/// odds) and its `on` is moved into the first, since many cores can add while they multiply.
struct Pair {
  static Pair of(Floats first_against, Floats second_against) {
    const auto [on, off] = maths::on_and_off(first_against);
    const Floats scale = maths::on_and_off(second_against)[0];
    return {on * scale, off * scale, second_against};
  }
  static Pair read(const float* from) {
    return {load(from), load(from + kChains), load(from + kChains + kChains)};
  }
  void write(float* to, std::ptrdiff_t stride) const {
    store(to, on);
    store(to + stride, off);
    store(to + 2 * stride, against);
  }

  [[nodiscard]] Floats factor(Floats first_odds, Floats second_odds) const {
    return maths::conditional_factor(on, off, first_odds) * (against + second_odds);
  }

  Floats on;
  Floats off;
  Floats against;
};

}  // namespace

Conditional::Conditional(const Network& network)
    : network_(network), activations_(network.width / 2, 3 * kChains) {}

template <int States, int Packets, typename StateAt>
void Conditional::tile(const Span& span, const StateAt& state_at, int slot, Softmax& out) const {
  std::array<const float*, States> odds;
  for (int k = 0; k < States; ++k) odds[k] = row_of(network_.odds, span.first + state_at(k));
  // Training pushes the odds out of the near caches, and the next tile's usually lie just beyond.
  const float* ahead = odds.back() + network_.width;
  const float* pairs = activations_.data() + slot;
  std::array<std::array<LongProduct, Packets>, States> products;
  for (int unit = 0, hidden = network_.hidden, run = span.run; unit < hidden;) {
    for (const int end = std::min(unit + run, hidden); unit < end; unit += 2) {
      platform::prefetch(ahead);
      MDCRBM_UNROLL
      for (int k = 0; k < States; ++k) {
        const Floats first = splat(odds[k][unit]);
        const Floats second = splat(odds[k][unit + 1]);
        MDCRBM_UNROLL
        for (std::ptrdiff_t i = 0; i < Packets; ++i) {
          products[k][i].multiply(Pair::read(pairs + i * kLanes).factor(first, second));
        }
      }
      ahead += std::ptrdiff_t{2} * States;
      pairs += std::ptrdiff_t{3} * kChains;
    }
    MDCRBM_UNROLL
    for (int i = 0; i < States * Packets; ++i) products[i / Packets][i % Packets].split_exponent();
  }
  MDCRBM_UNROLL
  for (int i = 0; i < States * Packets; ++i) {
    const int state = state_at(i / Packets);
    store(out.values(state) + slot + std::ptrdiff_t{i % Packets} * kLanes,
          products[i / Packets][i % Packets].log() +
              splat(network_.visible_bias[span.first + state]));
  }
}

// Four products at once are the fewest that hide the latency of a multiplication.
template <int Packets, typename StateAt>
void Conditional::tiles(const Span& span, int count, const StateAt& state_at, int slot,
                        Softmax& out) const {
  for (int first = 0; first < count; first += 8 / Packets) {
    const auto from_first = [&](int k) { return state_at(first + k); };
    if (count - first > 6 / Packets) {
      tile<8 / Packets, Packets>(span, from_first, slot, out);
    } else if (count - first > 4 / Packets) {
      tile<6 / Packets, Packets>(span, from_first, slot, out);
    } else {
      tile<4 / Packets, Packets>(span, from_first, slot, out);
    }
  }
}

template <int Packets>
void Conditional::tile_alone(int first_state, int run, float* out) const {
  const float* odds = network_.odds_by_unit.data() + first_state;
  const std::ptrdiff_t stride = network_.odds_by_unit.cols();
  const float* on = activations_.data();
  const float* off = on + network_.width;
  const float* against = off + network_.width;
  std::array<LongProduct, Packets> products;
  for (int unit = 0, hidden = network_.hidden; unit < hidden;) {
    for (const int end = std::min(unit + run, hidden); unit < end; unit += 2, odds += 2 * stride) {
      const Pair pair{splat(on[unit]), splat(off[unit]), splat(against[unit])};
      for (std::ptrdiff_t k = 0; k < Packets; ++k) {
        products[k].multiply(
            pair.factor(load(odds + k * kLanes), load(odds + stride + k * kLanes)));
      }
    }
    for (LongProduct& product : products) product.split_exponent();
  }
  for (std::ptrdiff_t k = 0; k < Packets; ++k) store(out + k * kLanes, products[k].log());
}

void Conditional::logits_alone(const Span& span, const float* odds_against, int slot,
                               Softmax& out) {
  float* activation = activations_.data();
  // Every unit is paired with the next, and the pairs that start at an odd one go unused.
  for (int unit = 0, width = network_.width; unit < width; unit += kLanes) {
    const Pair pair = Pair::of(load(odds_against + unit), load(odds_against + unit + 1));
    pair.write(activation + unit, width);
  }
  const int size = span.size;
  for_tiles<6>(round_up(size), [&](auto packets, int from) {
    constexpr int kWide = decltype(packets)::value;
    std::array<float, std::size_t{kWide} * kLanes> gains;
    tile_alone<kWide>(span.first + from, span.run, gains.data());
    const float* bias = &network_.visible_bias[span.first + from];
    for (int k = 0; k < std::min(kWide * kLanes, size - from); ++k) {
      out.values(from + k)[slot] = gains[k] + bias[k];
    }
  });
}

void Conditional::some_logits(int column, const float* odds_against, const std::vector<int>& states,
                              float* out) {
  const Span& span = network_.spans[column];
  const int width = network_.width;
  float* on = activations_.data();
  float* off = on + width;
  for (int unit = 0; unit < width; unit += kLanes) {
    const auto both = maths::on_and_off(min(load(odds_against + unit), splat(kMostOdds)));
    store(on + unit, both[0]);
    store(off + unit, both[1]);
  }
  const int run = std::min(kLongRun, span.run * kLanes);
  for (const int state : states) {
    const float* odds = row_of(network_.odds, span.first + state);
    LongProduct product;
    for (int unit = 0; unit < width; product.split_exponent()) {
      for (const int end = std::min(unit + run, width); unit < end; unit += kLanes) {
        product.multiply(
            maths::conditional_factor(load(on + unit), load(off + unit), load(odds + unit)));
      }
    }
    *out++ = sum_of(product.log()) + network_.visible_bias[span.first + state];
  }
}

void Conditional::logits(int column, const Matrix& odds_against, const Selection& selection,
                         const std::vector<int>& open, Softmax& out) {
  const Span span = network_.spans[column];
  const int wanted = open.empty() ? span.size : static_cast<int>(open.size());
  // In states across chains. A lone packet waits on each multiplication, and so costs three.
  const int alone = selection.size() * (std::max(round_up(span.size) / kLanes, 2) * 3 / 2 + 1);
  const int together = round_up(selection.size()) / kLanes * (wanted + kTransposing);
  const bool one_by_one = alone < together && network_.odds_by_unit.size() > 0;
  // What is not computed is normalised too, and must hold something harmless.
  if (one_by_one || wanted < span.size) std::fill_n(out.values(0), span.size * kChains, 0.0F);
  if (one_by_one) {
    for (int slot = 0; slot < selection.size(); ++slot) {
      logits_alone(span, row_of(odds_against, selection[slot]), slot, out);
    }
    return;
  }
  for (int slot = 0; slot < selection.size(); slot += kLanes) {
    for (int unit = 0, width = network_.width; unit < width; unit += kLanes) {
      const Square against = across_slots(odds_against, selection, slot, unit);
      for (int i = 0; i < kLanes; i += 2) {
        Pair::of(against[i], against[i + 1])
            .write(row_of(activations_, (unit + i) / 2) + slot, kChains);
      }
    }
  }
  for_tiles<std::min(2, kChains / kLanes)>(round_up(selection.size()), [&](auto packets, int slot) {
    constexpr int kWide = decltype(packets)::value;
    if (wanted == span.size) {
      tiles<kWide>(span, wanted, [](int place) { return place; }, slot, out);
    } else {
      const auto listed = [&](int place) { return open[std::min(place, wanted - 1)]; };
      tiles<kWide>(span, wanted, listed, slot, out);
    }
  });
}

}  // namespace mdcrbm::cpu
