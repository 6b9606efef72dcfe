// Choice among zones, which share one utility whose formulas also read tables of the zones.
#pragma once

#include <vector>

#include "backend/choice_kernels.h"
#include "choice/structure.h"

namespace mdcrbm::choice {

/// The availability and the terms of every zone, for one row after another. A formula is evaluated
/// again only if an input of it has changed, so rows in order of their origin cost little.
class ZoneFormulas {
 public:
  /// `tables` has one for each input after the row's own. They and `structure` must outlive this.
  /// With `varied`, the terms are their derivatives for the logarithm of that input.
  ZoneFormulas(const Structure& structure, std::vector<const double*> tables, int varied = -1);

  /// Returns whether anything changed.
  bool update(const double* inputs);
  /// The availability and then each term, by zone.
  [[nodiscard]] const std::vector<double>& values() const { return values_; }
  /// As `Structure::features` or `Structure::feature_slopes` has them for one row.
  void features(const double* inputs, double* out);

 private:
  void evaluate(std::size_t formula, const double* inputs);
  void read(int input, const double* inputs, int first, int count);

  const Structure& structure_;
  std::vector<const double*> tables_;
  int varied_, zones_, own_;
  std::vector<const Formula*> formulas_;
  std::vector<std::vector<int>> reads_;  ///< the inputs of each formula
  std::vector<double> last_, tile_, values_;
  bool is_fresh_ = true;
};

/// Holds scratch space, so each thread needs its own.
class ZoneLikelihood {
 public:
  /// The arguments, and the tables, must outlive this.
  ZoneLikelihood(const Structure& structure, std::vector<const double*> tables,
                 const double* parameters, const Kernels& kernels);

  /// Returns log P(chosen) for a usable row. It adds `weight` times its gradient, and unless
  /// `information` is null, times minus its Hessian.
  double add(const double* inputs, int chosen, double weight, double* gradient,
             double* information);

 private:
  const Structure& structure_;
  const Kernels& kernels_;
  ZoneFormulas formulas_;
  std::vector<double> coefficients_, offsets_, values_, scratch_, slopes_, information_;
};

}  // namespace mdcrbm::choice
