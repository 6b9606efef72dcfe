// Weighs the pool's members by P(known cells | member).
//
// With few cells known, many members fit, and their weighted average answers a query by itself.
// With many known, few fit, and they serve only to start chains.
#pragma once

#include <array>
#include <vector>

#include "cpu/discrete.h"
#include "cpu/evidence.h"

namespace mdcrbm::cpu {

using maths::kStarts;
static_assert(kStarts % kChains == 0);

class Weighing {
 public:
  /// Any method may overwrite what `spare` holds.
  Weighing(const Prepared& model, Downward& spare);

  /// Call this before the masks of another table are met.
  void forget() { evidence_.forget(); }

  using Choice = Evidence::Choice;
  /// Draws a member, and looks at as few candidates as it can.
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
  /// Of some masses, which are in units of exp(`log_unit`).
  struct Moments {
    float log_unit;
    float peak;
    float sum;
    float squares;
  };
  /// Writes the masses of some chunks of members, given the row last read.
  Moments score(int first_chunk, int end_chunk, float* out);
  /// Multiplies masses by `scale` and by some cues. The first of all passes starts from `weights`.
  static Moments multiply(const Halves* weights, const Evidence::Mix* mixes, int count, float scale,
                          int first, int size, float* masses);
  /// From a random place among the candidates.
  Choice choose_among_chunks(Random& random);
  /// See `maths::softening`.
  void soften();
  /// Fills `kept_` with about `budget` groups of members that stand for them all, and `shares_`
  /// with those members' shares of the whole, but for a common factor.
  void thin(int budget);
  /// Sums the fits of some states, by `shares`.
  template <int States>
  void sum_fits(const int* states, const float* shares, float* out) const;

  /// Fills `ranked_` with the `count` highest of one value per candidate, highest first.
  void rank(const float* values, int count);

  struct Ranked {
    float value;
    int member;
  };

  const Prepared& model_;
  Downward& spare_;
  Evidence evidence_;
  int size_;
  Vector masses_;
  Vector shares_;
  float total_ = 0;
  Discrete starts_;
  std::vector<Ranked> ranked_;
  std::vector<int> kept_;  ///< the first member of each group
  std::vector<int> open_;
  Vector sums_;  ///< by place in `open_`
};

}  // namespace mdcrbm::cpu
