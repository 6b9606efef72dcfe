// Bhat's MDCEV model with the gamma profile: a budget is spent on several goods at once.
//
// An amount x of a good is worth gamma psi log(1 + x / gamma), and of the outside good psi log(x).
// log(psi) is the good's utility, plus a standard Gumbel over the scale.
#pragma once

#include <vector>

#include "choice/noise.h"
#include "choice/structure.h"

namespace mdcrbm::choice {

/// Holds scratch space, so each thread needs its own.
class Allocation {
 public:
  /// The first two must outlive this. `gumbels` serve `expect` alone.
  Allocation(const Structure& structure, const double* parameters, Points gumbels = {});

  /// Returns the log-density of the amounts, and adds `weight` times its gradient.
  double add(const double* features, const double* amounts, double weight, double* gradient);

  /// Writes the amounts that are best for the row's noise.
  void draw(const double* features, Keys keys, double* amounts);

  /// Writes each good's mean amount, or else the probability that its amount is above 0.
  void expect(const double* features, bool of_amounts, double* out);

 private:
  /// Sets `appeal_` to exp(utility), up to a factor, and returns the budget.
  double prepare(const double* features);
  /// The marginal worth of the budget, where the goods have the `psi_`.
  [[nodiscard]] double price(double budget) const;
  [[nodiscard]] double amount(std::size_t good, double inverse_price) const;

  const Structure& structure_;
  const double* parameters_;
  Offsets at_;
  double scale_;
  std::size_t goods_, outside_;  ///< `outside_` is `goods_` if there is none
  int width_, draws_;
  std::vector<std::uint64_t> streams_;
  std::vector<double> factors_;  ///< exp(gumbel / scale), as draws x goods
  std::vector<double> gammas_;   ///< 0 for the outside good
  std::vector<double> appeal_, psi_;
};

}  // namespace mdcrbm::choice
