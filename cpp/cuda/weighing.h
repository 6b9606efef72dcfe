// Weighs the pool's candidates by P(known cells | member), with members across the lanes.
#pragma once

#include <cstring>

#include "pool.h"

namespace mdcrbm::cuda {

/// The `rank`th highest of `size` values, found bit by bit.
template <typename Value>
MDCRBM_DEVICE float ranked(int rank, int size, const Value& value) {
  // Floats compare as these keys do.
  const auto float_of = [](unsigned key) {
    const unsigned bits = (key >> 31U) != 0 ? key ^ (1U << 31U) : ~key;
    float x = 0;
    memcpy(&x, &bits, sizeof x);
    return x;
  };
  unsigned found = 0;
  for (unsigned bit = 1U << 31U; bit != 0; bit /= 2) {
    const float trial = float_of(found | bit);
    int count = 0;
    for (int i = lane(); i < size; i += kLanes) count += static_cast<int>(value(i) >= trial);
    if (sum_of(count) >= rank) found |= bit;
  }
  return float_of(found);
}

class Weighing {
 public:
  /// `scores` has room for every candidate.
  MDCRBM_DEVICE Weighing(const Members& pool, const Chain& chain, float* scores)
      : pool_(pool), chain_(chain), scores_(scores) {}

  struct Choice {
    int member;
    float among;  ///< the effective number of candidates
  };

  /// Draws a member. It looks at as few candidates as it can, from a random place among them.
  MDCRBM_DEVICE Choice choose_one(Random& random) const {
    const int chunks = (pool_.candidates - 1) / maths::kCandidateChunk + 1;
    const int known = chain_.network.columns - chain_.free_count;
    const int most_chunks = maths::kMostReads / (known > 0 ? known : 1);
    const int first_chunk = random.below(chunks);
    Choice chosen{0, 0};
    LogSum seen;
    float squares = 0;  // of each member's share in all that has been seen
    for (int i = 0; i < chunks && (i == 0 || i < most_chunks); ++i) {
      const int first = (first_chunk + i) % chunks * maths::kCandidateChunk;
      const int left = pool_.candidates - first;
      const int count = left < maths::kCandidateChunk ? left : maths::kCandidateChunk;
      score(first, count);
      const Distribution members(scores_, count);
      const LogSum::Shares shares = seen.add(members.log_total());
      float own_squares = 0;
      for (int m = lane(); m < count; m += kLanes) own_squares += scores_[m] * scores_[m];
      const float scale = shares.fresh / members.total;
      squares = squares * shares.kept * shares.kept + sum_of(own_squares) * scale * scale;
      if (random.uniform() < shares.fresh) chosen.member = first + members.locate(random.uniform());
      chosen.among = 1 / squares;
      if (chosen.among >= maths::kEnoughCandidates) break;
    }
    return chosen;
  }

  /// Weighs all candidates, and sets the share of an answer that they should give.
  MDCRBM_DEVICE Distribution weigh(float& trust) const {
    const int size = pool_.candidates;
    score(0, size);
    float peak = kLowest;
    for (int m = lane(); m < size; m += kLanes) peak = max(peak, scores_[m]);
    peak = max_of(peak);
    float total = 0;
    float squares = 0;
    for (int m = lane(); m < size; m += kLanes) {
      const float mass = maths::exp(scores_[m] - peak);
      total += mass;
      squares += mass * mass;
    }
    total = sum_of(total);
    trust = maths::trust_in(total * total / sum_of(squares));
    return {scores_, size};
  }

  /// Priority sampling (Duffield, Lund and Thorup): keep the members with the highest mass over a
  /// fixed uniform, and raise their masses to the first priority that was left out. Chains then go
  /// where the mass is. Returns the mass of the members that got any.
  MDCRBM_DEVICE float choose_starts(Distribution& members) const {
    soften(members.size);
    const auto priority = [&](int m) { return scores_[m] / (1 - Random::burst(0, 1, m)); };
    const float least =
        members.size > maths::kStarts ? ranked(maths::kStarts + 1, members.size, priority) : 0;
    for (int m = lane(); m < members.size; m += kLanes) {
      scores_[m] = priority(m) > least ? max(scores_[m], least) : 0;
    }
    members.recount();
    float total = 0;
    for (int start = 0, previous = -1; start < maths::kStarts; ++start) {
      const int member = members.locate((static_cast<float>(start) + 0.5F) / maths::kStarts);
      if (lane() == 0) chain_.starts[start] = member;
      if (member != previous) total += scores_[member];
      previous = member;
    }
    sync_warp();
    return total;
  }

  /// log P(the cell's mask | member).
  [[nodiscard]] MDCRBM_DEVICE float masked(int column, int member) const {
    const float* mask = chain_.masks[column];
    if (mask == nullptr) return 0;
    const Span& span = chain_.network.spans[column];
    float allowed = std::numeric_limits<float>::min();
    for (int k = 0; k < span.size; ++k) {
      if (mask[k] <= kExcluded) continue;
      allowed += maths::exp(mask[k] + pool_.log_likelihood(span.first + k, member));
    }
    return maths::log(allowed);
  }

 private:
  /// See `maths::softening`. The best member's mass is 1.
  MDCRBM_DEVICE void soften(int size) const {
    const auto mass_of = [&](int m) { return scores_[m]; };
    const float last = max(ranked(size < maths::kSoftened ? size : maths::kSoftened, size, mass_of),
                           std::numeric_limits<float>::min());
    const float power = maths::softening(-maths::log(last));
    const auto softened = [&](int m) { return maths::exp(power * maths::log(scores_[m])); };
    float before = 0;
    float after = 0;
    for (int m = lane(); m < size; m += kLanes) {
      if (scores_[m] < last) continue;
      before += scores_[m];
      after += softened(m);
    }
    const float level = sum_of(before) / sum_of(after);
    for (int m = lane(); m < size; m += kLanes) {
      if (scores_[m] >= last) scores_[m] = level * softened(m);
    }
  }

  MDCRBM_DEVICE void score(int first, int count) const {
    sync_warp();
    for (int i = lane(); i < count; i += kLanes) {
      const int member = first + i;
      float sum = max(maths::log(pool_.weights[member]), kExcluded);
      chain_.for_each_unit(
          [&](int state, float share) { sum += share * pool_.log_likelihood(state, member); });
      for (int n = 0; n < chain_.free_count; ++n) {
        sum += masked(chain_.free[n], member);
      }
      scores_[i] = sum;
    }
  }

  const Members& pool_;
  const Chain& chain_;
  float* scores_;
};

}  // namespace mdcrbm::cuda
