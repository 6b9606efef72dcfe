// Everything that the queries on one model share.
#pragma once

#include <cstdint>
#include <mutex>
#include <vector>

#include "backend/maths/queries.h"
#include "cpu/downward.h"
#include "cpu/network.h"

namespace mdcrbm::cpu {

using maths::kCandidateChunk;

/// The pool members that conditional queries weigh, with log P(state | member) for every state.
struct Candidates {
  int chunks = 0;
  Vector log_weights;
  Vector luck;  ///< one over a fixed uniform number
  Matrix log_likelihoods;
};

class Prepared {
 public:
  Prepared(Shape shape, Parameters parameters, Pool pool);

  [[nodiscard]] std::int64_t pool_size() const {
    return static_cast<std::int64_t>(weights_.size());
  }
  [[nodiscard]] const std::uint8_t* member(std::int64_t index) const {
    return bits_.data() + index * bytes_for(network.hidden);
  }
  [[nodiscard]] bool thin_pool() const { return thin_pool_; }
  [[nodiscard]] float member_weight(std::int64_t index) const { return weights_[index]; }
  /// One for each of `count` streams.
  [[nodiscard]] BySlot<const std::uint8_t*> draw_members(Random* random, int count) const;
  [[nodiscard]] int padded_candidates() const {
    return round_up(maths::candidate_count(pool_size(), network.states), kCandidateChunk);
  }
  /// Built on first use: most queries never need it.
  [[nodiscard]] const Candidates& candidates() const;

  const Network network;
  const DownwardWeights downward;

 private:
  void require_pool() const;
  void build_candidates() const;

  std::vector<std::uint8_t> bits_;
  std::vector<float> weights_;
  std::vector<maths::Alias> aliases_;
  bool thin_pool_;
  mutable std::once_flag candidates_built_;
  mutable Candidates candidates_;
};

}  // namespace mdcrbm::cpu
