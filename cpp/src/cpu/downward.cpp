#include "cpu/downward.h"

#include <algorithm>
#include <cmath>

#include "backend/search.h"
#include "cpu/row_softmax.h"
#include "cpu/tile.h"

namespace mdcrbm::cpu {
namespace {

constexpr int kTwinStates = 2 * kLanes;
constexpr std::int64_t kMembersPolled = 1024;
constexpr float kMostSteps = 32767;

// An odd number of cache lines spreads the rows over the cache's sets.
int spread(int words) { return round_up(words, 32) + 16; }
int padded_states(const Network& network) { return spread(network.states + kFold); }

Vector shares_on(const Network& network, Pool pool) {
  Vector shares = Vector::Zero(network.hidden);
  const std::int64_t polled = std::min(pool.size, kMembersPolled);
  const int bytes = bytes_for(network.hidden);
  for (std::int64_t member = 0; member < polled; ++member) {
    for_each_bit(pool.bits + member * bytes, nullptr, bytes,
                 [&](int unit) { shares[unit] += 1 / static_cast<float>(polled); });
  }
  return shares;
}

}  // namespace

DownwardWeights::DownwardWeights(const Network& network)
    : usual_bits(bytes_for(network.hidden)),
      usual_logits(Vector::Zero(padded_states(network))),
      exact(Matrix::Zero(network.hidden, padded_states(network))) {
  usual_logits.head(network.states) = network.visible_bias.head(network.states);
  exact.leftCols(network.states) =
      network.weights.topLeftCorner(network.states, network.hidden).transpose();
}

DownwardWeights::DownwardWeights(const Network& network, Pool pool)
    : usual_bits(bytes_for(network.hidden)),
      usual_logits(Vector::Zero(padded_states(network))),
      rounded(Tallies::Zero(network.hidden, spread(round_up(network.states, kTwinStates) / 2))),
      steps(Vector::Zero(padded_states(network))) {
  const Vector on = shares_on(network, pool);
  const Vector usual = (on > 0.5F).cast<float>();
  for (int unit = 0; unit < network.hidden; ++unit) {
    usual_bits[unit / 8] |= static_cast<unsigned>(usual[unit]) << (unit % 8);
  }
  Vector departures;
  Vector whole;
  for (int state = 0; state < network.states; ++state) {
    const auto weights = network.weights.row(state).head(network.hidden);
    departures = weights * (1 - 2 * usual);
    const float reach = std::max({departures.max(0).sum(), -departures.min(0).sum(), 1e-9F});
    steps[state] = reach / (kMostSteps - static_cast<float>(network.hidden));
    whole = (departures / steps[state]).rint();
    usual_logits[state] =
        network.visible_bias[state] +
        (weights * usual + (departures - whole * steps[state]) * (on - usual).abs()).sum();
    const int place = state / kTwinStates * kLanes + state % kLanes;
    rounded.col(place) +=
        whole.cast<std::int32_t>().transpose() * (state % kTwinStates < kLanes ? 1 : Twins::kUpper);
  }
}

Downward::Downward(const Network& network, const DownwardWeights& weights)
    : network_(network),
      weights_(weights),
      offsets_(kChains, network.hidden),
      logits_(Matrix::Zero(kChains, padded_states(network))),
      running_(Matrix::Zero(kChains, spread(network.most_states))),
      softmax_(network.most_states) {}

void Downward::load(int chain, const std::uint8_t* bits) {
  const int bytes = bytes_for(network_.hidden);
  const auto stride = static_cast<int>(std::max(weights_.exact.cols(), weights_.rounded.cols()));
  int* offsets = &offsets_(chain, 0);
  int count = 0;
  for_each_bit(bits, weights_.usual_bits.data(), bytes,
               [&](int unit) { offsets[count++] = unit * stride; });
  counts_[chain] = count;
}

template <int Packets, typename Number>
auto Downward::sum(int chain, const Number* departures) const {
  static constexpr std::array<Number, kLanes> kZeros{};
  std::array<decltype(cpu::load(departures)), Packets> sums;
  MDCRBM_UNROLL
  for (int i = 0; i < Packets; ++i) sums[i] = cpu::load(kZeros.data());
  const int* offsets = &offsets_(chain, 0);
  for (int unit = 0, count = counts_[chain]; unit < count; ++unit) {
    const Number* row = departures + offsets[unit];
    MDCRBM_UNROLL
    for (std::ptrdiff_t i = 0; i < Packets; ++i) sums[i] = sums[i] + cpu::load(row + i * kLanes);
  }
  return sums;
}

void Downward::condition(int first, int end, const Selection& selection) {
  const int start = network_.spans[first].first / kTwinStates * kTwinStates;
  const int size =
      round_up(network_.spans[end - 1].first + network_.spans[end - 1].size - start, kTwinStates);
  const float* usual = weights_.usual_logits.data();
  if (weights_.exact.size() > 0) {
    for_tiles<kLongStrip>(size, [&](auto packets, int offset) {
      const int from = start + offset;
      constexpr int kWide = decltype(packets)::value;
      for (const int chain : selection) {
        int at = from;
        for (const Floats total : sum<kWide>(chain, weights_.exact.data() + from)) {
          store(row_of(logits_, chain) + at, total + cpu::load(usual + at));
          at += kLanes;
        }
      }
    });
    return;
  }
  const float* steps = weights_.steps.data();
  for_tiles<kLongStrip>(size / 2, [&](auto packets, int offset) {
    const int from = start / 2 + offset;
    constexpr int kWide = decltype(packets)::value;
    for (const int chain : selection) {
      const auto sums = sum<kWide>(chain, weights_.rounded.data() + from);
      float* out = row_of(logits_, chain);
      MDCRBM_UNROLL
      for (int i = 0; i < kWide; ++i) {
        int at = 2 * (from + i * kLanes);
        for (const Floats total : sums[i].split()) {
          store(out + at, multiply_add(total, cpu::load(steps + at), cpu::load(usual + at)));
          at += kLanes;
        }
      }
    }
  });
}

Softmax& Downward::logits(int column, const Selection& selection) {
  softmax_.read(logits_, selection, network_.spans[column].first, network_.spans[column].size);
  return softmax_;
}

Softmax& Downward::distributions(int column, const Selection& selection) {
  logits(column, selection).normalise(network_.spans[column].size, selection.size());
  return softmax_;
}

BySlot<int> Downward::draw(int column, const Selection& selection, Chains& chains) {
  const int size = network_.spans[column].size;
  if (size > kFold) return draw_wide(column, selection, chains);
  chains.restrict(logits(column, selection), column, selection);
  softmax_.prepare_draws(size, selection.size());
  return chains.draw(softmax_, selection);
}

// First a place in the fold, for all chains at once, and then one of the states at that place.
BySlot<int> Downward::draw_wide(int column, const Selection& selection, Chains& chains) {
  const int size = network_.spans[column].size;
  for (const int chain : selection) {
    const float* own = logits_of(chain, column);
    float* running = row_of(running_, chain);
    if (const float* mask = chains.mask(chain, column)) {
      Vector::Map(running, size) = Vector::Map(own, size) + Vector::Map(mask, size);
      own = running;
    }
    exponentiate<true>(own, size, running);
  }
  const int last = (size - 1) / kFold;
  softmax_.read(running_, selection, last * kFold, kFold);
  softmax_.sum_masses(kFold, selection.size());
  BySlot<int> states = chains.draw(softmax_, selection);
  for (int slot = 0; slot < selection.size(); ++slot) {
    const float* running = row_of(running_, selection[slot]) + states[slot];
    const float share = std::min(chains.random(selection[slot]).uniform(), kBelowOne);
    const float position = share * running[std::ptrdiff_t{last} * kFold];
    states[slot] += kFold * static_cast<int>(count_at_most<kFold>(running, last, position));
  }
  return states;
}

}  // namespace mdcrbm::cpu
