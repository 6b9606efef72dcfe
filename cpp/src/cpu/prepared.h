// Everything that the queries on one model share.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "backend/maths/queries.h"
#include "cpu/candidates.h"
#include "cpu/downward.h"
#include "cpu/network.h"

namespace mdcrbm::cpu {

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
  [[nodiscard]] int weighed() const { return Candidates::weighed(network, pool_size()); }
  /// Built on first use: most queries never need it.
  [[nodiscard]] const Candidates& candidates() const;

  const Network network;
  const DownwardWeights downward;

 private:
  void require_pool() const;

  std::vector<std::uint8_t> bits_;
  std::vector<float> weights_;
  std::vector<maths::Alias> aliases_;
  bool thin_pool_;
  mutable Once candidates_built_;
  mutable std::optional<Candidates> candidates_;
};

}  // namespace mdcrbm::cpu
