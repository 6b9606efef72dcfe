// Weighs the pool's members by P(known cells | member).
//
// With few cells known, many members fit, and their weighted average answers a query by itself.
// With many known, few fit, and they serve only to start chains.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "cpu/discrete.h"
#include "cpu/prepared.h"

namespace mdcrbm::cpu {

using maths::kStarts;
static_assert(kStarts % kChains == 0);

class Weighing {
 public:
  explicit Weighing(const Prepared& model);

  /// Call this before the masks of another table are met.
  void forget() { remembered_.clear(); }
  void set_remembering(bool on) { remembers_ = on; }

  struct Choice {
    int member;
    float among;  ///< the effective number of candidates
  };
  /// Draws a member. It looks at as few candidates as it can, from a random place among them.
  Choice choose_one(const Row& row, Random& random);

  /// Weighs all candidates for the methods below, and returns their effective number. Those
  /// methods use fixed noise, so that a small change to the row changes their results little.
  float weigh(const Row& row);

  struct Start {
    int member;
    int copy;  ///< tells apart chains that start from the same member
    float weight;
  };
  std::array<Start, kStarts> choose_starts();
  /// Both add `weight` times the weighted average over members, the first for the hidden column.
  void add_probabilities(const Row& row, float weight, float* out);
  void add_activations(float weight, float* out);

 private:
  void score(const Row& row, int chunk, float* out);
  /// log P(the cell's mask | member), for a chunk of members. It holds until the next call.
  const float* masked(const Row& row, int column, int chunk);
  /// See `maths::softening`.
  void soften();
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
  using Chunk = std::array<float, kCandidateChunk>;
  Chunk fresh_{};
  bool remembers_ = false;
  /// By mask and chunk, since the rows of a table share a few masks.
  std::map<std::pair<const float*, int>, Chunk> remembered_;
};

}  // namespace mdcrbm::cpu
