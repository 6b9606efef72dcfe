// The log-likelihood of observed rows, one at a time, and its gradient.
#pragma once

#include <optional>

#include "choice/allocation.h"
#include "choice/logit.h"
#include "choice/measurement.h"

namespace mdcrbm::choice {

/// Holds scratch space, so each thread needs its own.
class Likelihood {
 public:
  /// Both arguments must outlive this.
  Likelihood(const Structure& structure, const double* parameters);

  /// Returns log P(chosen, answers | features), and adds `weight` times its gradient.
  /// `Measurement::add` describes the answers. With a budget they are the amounts, and `chosen` is
  /// not read.
  double add(const double* features, int chosen, const double* answers, double weight,
             double* gradient);

 private:
  Logit logit_;
  Evaluation row_;
  Slopes slopes_;
  std::optional<Measurement> measurement_;
  std::optional<Allocation> allocation_;
  const double* shifts_;
};

}  // namespace mdcrbm::choice
