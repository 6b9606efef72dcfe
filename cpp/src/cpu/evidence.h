// What a row's known cells and masks say of the pool's members.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "cpu/prepared.h"

namespace mdcrbm::cpu {

/// One thread's working memory. Each cell that says something gives a cue: a mix of its states'
/// fits, which is at most 1, and in proportion to P(cell | member).
class Evidence {
 public:
  struct Term {
    int state;
    float factor;
    float share;  ///< of the cue's mean, in this term and those before it
  };
  struct Cue {
    const Term* terms;
    int size;
    float mean;
    float members;  ///< at least this many effectively suit it
    int column;
    int mask;  ///< into `masks_`, or -1
  };
  /// A cue as two rows that are to be mixed.
  struct Mix {
    std::array<const Halves*, 2> rows;
    std::array<float, 2> factors;
  };

  /// `spare` is overwritten when a column is first met.
  Evidence(const Prepared& model, Downward& spare);

  /// Call this before the masks of another table are met.
  void forget();
  void read(const Row& row);

  [[nodiscard]] const std::vector<Cue>& cues() const { return cues_; }
  /// It is good for the chunks of members in [first, end).
  Mix mix_of(const Cue& cue, int first_chunk, int end_chunk);

  struct Choice {
    int member;
    int sweeps;  ///< that a chain needs from there
  };
  /// An exact draw from the members given the row. There is none if too few are likely to suit it.
  std::optional<Choice> draw(Random& random);

 private:
  /// Rows share a few masks, and each is a sum over many states.
  struct Mask {
    std::uint64_t hash;
    const float* seen_at;
    Cue cue;
    std::uint64_t summed;  ///< a bit for each chunk that its row of `sums_` has
  };

  Cue cue_of_cell(const Row& row, int column);
  Cue cue_of_mask(const float* mask, int column);
  /// Completes the terms from `first` on. Their factors apply to fits that peak at 1.
  Cue finish(std::vector<Term>& terms, std::size_t first, int column) const;
  [[nodiscard]] float value_of(const Cue& cue, int member);

  const Prepared& model_;
  Downward& spare_;
  int weighed_;
  const Candidates* candidates_ = nullptr;
  std::vector<Cue> cues_;
  std::vector<Term> cell_terms_;
  std::vector<Term> mask_terms_;
  std::vector<Mask> masks_;
  HalvesMatrix sums_;
};

}  // namespace mdcrbm::cpu
