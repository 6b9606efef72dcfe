// What a tied column may be, judged by each of its block's known cells alone.
#pragma once

#include <cstdint>

#include "queries/constraints.h"

namespace mdcrbm {

/// A joint column lists only the combinations that training rows had. Where few rows had a query's
/// known cells, others are likely too, so its answer is mixed with that of naive Bayes.
class BackOff {
 public:
  /// `given` has the query's own cells. The logic and the lookup must outlive this.
  BackOff(const Logic& logic, const Lookup& asked, const Table& given);

  /// Mixes a row's probabilities: one for each outcome, and that of the inner column's values.
  void mix(std::int64_t row, float* outcomes, float& inner) const;

 private:
  /// Appends the weight of naive Bayes, and then its probabilities.
  void add_answer(const Table& given, std::int64_t row);

  const Logic& logic_;
  const Lookup& asked_;
  const std::vector<float>& rows_;  ///< by state of the source
  std::size_t size_;                ///< the outcomes, and one for the inner column
  List<std::size_t> answer_of_;     ///< by row, into `answers_`
  List<float> answers_;
};

}  // namespace mdcrbm
