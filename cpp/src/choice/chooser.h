// What a model of any kind says of one row. Python and the C interface both ask here.
#pragma once

#include <optional>

#include "choice/allocation.h"
#include "choice/logit.h"
#include "choice/mixture.h"

namespace mdcrbm::choice {

/// Holds scratch space, so each thread needs its own. No call allocates. `features` are those of a
/// row that `Structure::fault` finds usable, and each `out` has a number for each alternative.
class Chooser {
 public:
  /// The arguments must outlive this. `points` are as in `Model`.
  Chooser(const Structure& structure, const double* parameters, const std::vector<double>& points,
          const Kernels& kernels);

  /// With a budget, those of spending anything on each good.
  void probabilities(const double* features, double* out);
  void log_probabilities(const double* features, double* out);
  /// The probabilities, or with a budget the mean amounts.
  void demands(const double* features, double* out);

  /// These two are for a model without a budget. `money` is as for `Kernels::expect`.
  double logsum(const double* features, int money);
  int draw(const double* features, Keys keys);
  /// For a model with a budget.
  void draw_amounts(const double* features, Keys keys, double* out);

  /// P(unit is on | row) for each latent unit.
  void activations(const double* features, double* out);

 private:
  Logit logit_;
  Evaluation row_;
  Points points_;
  std::optional<Mixture> mixture_;
  std::optional<Allocation> allocation_;
};

}  // namespace mdcrbm::choice
