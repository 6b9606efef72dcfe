// Weighs the pool's members by P(known cells | member).
//
// With few cells known, many members fit, and their weighted average answers a query by itself.
// With many known, few fit, and they serve only to start chains.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "cpu/discrete.h"
#include "cpu/prepared.h"

namespace mdcrbm::cpu {

using maths::kStarts;
static_assert(kStarts % kChains == 0);

class Weighing {
 public:
  explicit Weighing(const Prepared& model);

  struct Choice {
    int member;
    float among;  ///< the effective number of candidates
  };
  /// Draws a member. It looks at as few candidates as it can, from a random place among them.
  Choice choose_one(const Row& row, Random& random);

  /// Weighs all candidates for the methods below, and returns their effective number. Those
  /// methods use fixed noise, so that a small change to the row changes their results little.
  float weigh(const Row& row);

  /// Caps the heaviest members, the more the lower `trust` is. Chains may be unable to leave the
  /// cluster that they start in, and a few members would then decide everything.
  void flatten(float trust);

  struct Start {
    int member;
    int copy;  ///< tells apart chains that start from the same member
    float weight;
  };
  std::array<Start, kStarts> choose_starts();
  /// Both add `weight` times the weighted average over members.
  void add_probabilities(int column, float weight, float* out);
  void add_activations(float weight, float* out);

 private:
  void score(const Row& row, int chunk, float* out) const;
  /// Fills `groups_` with about `budget` groups of members that stand for them all.
  void thin(int budget);

  /// Fills `ranked_` with the `count` highest of one value per candidate, highest first.
  void rank(const float* values, int count);

  struct Ranked {
    float value;
    int member;
  };
  /// `kChains` consecutive members, which share a cache line in each row of the table.
  struct Group {
    int first;
    float scale;  ///< turns their masses into shares of the whole
  };

  const Prepared& model_;
  std::vector<float> scores_;
  std::vector<float> priorities_;
  Discrete members_;
  Discrete starts_;
  std::vector<Ranked> ranked_;
  std::vector<Group> groups_;
};

}  // namespace mdcrbm::cpu
