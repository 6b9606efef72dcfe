#include "cpu/candidates.h"

#include <algorithm>
#include <cmath>

#include "cpu/tile.h"

namespace mdcrbm::cpu {
namespace {

constexpr int kMostWeighed = 64 * kCandidateChunk;
constexpr int kSectionStates = 32;
constexpr float kWidestLogit = 80;
/// For each effective member, so that a list adds little to their noise.
constexpr float kEntries = 2;

/// A fit takes half a float, so twice as many members have room.
int listed_count(const Network& network, std::int64_t pool_size) {
  const std::int64_t room = std::int64_t{2} * maths::candidate_count(pool_size, network.states);
  return static_cast<int>(std::min(room, pool_size));
}

}  // namespace

int Candidates::weighed(const Network& network, std::int64_t pool_size) {
  return std::min(round_up(listed_count(network, pool_size), kCandidateChunk), kMostWeighed);
}

Candidates::Candidates(const Network& network, Pool pool)
    : network_(network),
      pool_(pool),
      count_(listed_count(network, pool.size)),
      padded_(round_up(count_, kCandidateChunk)),
      luck_(Vector::Zero(weighed(network, pool.size))),
      prepared_(network.columns()),
      listed_(network.states),
      // An odd number of cache lines spreads the rows over the cache's sets.
      fits_(network.states + 1, padded_ / 2 + kGroupWords),
      summaries_(network.states),
      lists_(network.states, count_) {
  Random random(0, 0, 0);
  for (float& luck : luck_.head(std::min<Eigen::Index>(count_, luck_.size()))) {
    luck = 1 / (1 - random.uniform());
  }
  Vector weights = Vector::Zero(padded_);
  weights.head(count_) = Vector::Map(pool.weights, count_);
  weights /= weights.maxCoeff();
  total_weight_ = weights.sum();
  for (int first = 0; first < padded_; first += kGroup) {
    store_group(row_of(fits_, network.states), first, load_strip<kGroup / kLanes>(&weights[first]));
  }
  for (int column = 0, first = 0; column < network.columns(); ++column) {
    const Span& span = network.spans[column];
    if (span.first + span.size - network.spans[first].first > kSectionStates) first = column;
    section_.push_back(first);
  }
}

void Candidates::prepare(int column, Downward& spare) const {
  const int first = section_[column];
  prepared_[first].run([&] {
    const auto end = std::upper_bound(section_.begin(), section_.end(), first) - section_.begin();
    fill_fits(first, static_cast<int>(end), spare);
    const Span& last = network_.spans[end - 1];
    for (int state = network_.spans[first].first; state < last.first + last.size; ++state) {
      summarise(state);
    }
  });
}

// A fit leaves out the state's bias, so that even a state which is never drawn has fits to weigh
// by.
void Candidates::fill_fits(int first_column, int end_column, Downward& pass) const {
  static_assert(kChains == kGroupWords);
  const Selection all = Selection::first(kChains);
  const std::int64_t bytes = bytes_for(network_.hidden);
  for (int first = 0; first < padded_; first += kChains) {
    for (const int chain : all) pass.load(chain, pool_.bits + (first + chain) % count_ * bytes);
    pass.condition(first_column, end_column, all);
    for (int column = first_column; column < end_column; ++column) {
      const Span span = network_.spans[column];
      const auto biases = network_.visible_bias.segment(span.first, span.size);
      const float highest = biases.maxCoeff();
      const Softmax& softmax = pass.distributions(column, all);
      Strip<kChains / kLanes> normalisers;
      for (int slot = 0; slot < kChains; slot += kLanes) {
        normalisers[slot / kLanes] =
            load(softmax.peak() + slot) + log(load(softmax.total() + slot));
      }
      pass.logits(column, all);
      for (int k = 0; k < span.size; ++k) {
        if (first == 0) summaries_[span.first + k].scale = std::exp(double{biases[k] - highest});
        Halves* words =
            row_of(fits_, span.first + k) + std::ptrdiff_t{first} / kGroup * kGroupWords;
        for (int slot = 0; slot < kChains; slot += kLanes) {
          const Floats logit = load(softmax.values(k) + slot) - splat(biases[k] - highest);
          const Floats fit = exp(within(logit - normalisers[slot / kLanes], splat(kWidestLogit)));
          store_halves(words + slot, first % kGroup == 0 ? fit : load_halves(words + slot)[0], fit);
        }
      }
    }
  }
}

void Candidates::summarise(int state) const {
  Floats peak = splat(0);
  for (int first = 0; first < padded_; first += kGroup) {
    for (const Floats fit : load_group(fits(state), first)) peak = max(peak, fit);
  }
  Summary& summary = summaries_[state];
  summary.peak = max_of(peak);
  Group sums = zero_strip<kGroup / kLanes>();
  Group squares = sums;
  for (int first = 0; first < padded_; first += kGroup) {
    const Group own = load_group(fits(state), first);
    const Group weight = load_group(weights(), first);
    for (std::size_t i = 0; i < own.size(); ++i) {
      const Floats mass = own[i] * splat(1 / summary.peak) * weight[i];
      sums[i] = sums[i] + mass;
      squares[i] = multiply_add(mass, mass, squares[i]);
    }
  }
  const float sum = std::max(sum_of(sums), 1e-18F);
  summary.mean = sum / total_weight_;
  summary.members = sum * sum / std::max(sum_of(squares), 1e-36F);
}

int Candidates::list_size(int state) const {
  return std::clamp(static_cast<int>(kEntries * summaries_[state].members), 1, count_);
}

// A systematic sample. It has no branch on how often a member comes, which would be mispredicted:
// each marks the first entry that it might take, and the gaps are then filled.
void Candidates::fill_list(int state) const {
  const int size = list_size(state);
  const auto mass_of = [&](int member) {
    return double{number_at(fits(state), member)} * number_at(weights(), member);
  };
  double total = 0;
  for (int member = 0; member < count_; ++member) total += mass_of(member);
  std::uint16_t* list = row_of(lists_, state);
  std::fill_n(list, size, 0);
  const double density = size / total;
  double position = 0.5;
  for (int member = 0; member < count_ && position < size; ++member) {
    list[static_cast<int>(position)] = static_cast<std::uint16_t>(member);
    position += density * mass_of(member);
  }
  for (int i = 1; i < size; ++i) list[i] = std::max(list[i], list[i - 1]);
}

Candidates::List Candidates::list(int state) const {
  listed_[state].run([&] { fill_list(state); });
  return {row_of(lists_, state), list_size(state)};
}

}  // namespace mdcrbm::cpu
