// A logit with nests or random coefficients. This lays its rows out for the kernels.
#pragma once

#include <vector>

#include "backend/choice_kernels.h"
#include "choice/noise.h"
#include "choice/structure.h"

namespace mdcrbm::choice {

/// Holds scratch space, so each thread needs its own. Only `add` allocates.
class Mixture {
 public:
  /// The arguments must outlive this.
  Mixture(const Structure& structure, const double* parameters, const Kernels& kernels);

  /// Returns log P(all that one group chose), and adds `weight` times its gradient. `normals` are
  /// that group's.
  double add(const double* features, const int* chosen, int rows, Points normals, double weight,
             double* gradient);

  /// As `Kernels::expect`.
  double expect(const double* features, Points normals, int money, double* probabilities);

  /// The alternative with the highest utility, for the group's tastes and the row's noise.
  int draw(const double* features, Keys keys);

 private:
  [[nodiscard]] Mixing mixing(Points normals) const;
  Situations lay_out(const double* features, int rows);
  void add_tastes(Keys keys);
  double shared_noise(int nest, Keys keys);

  const Structure& structure_;
  const double* parameters_;
  const Kernels& kernels_;
  Offsets at_;
  std::ptrdiff_t alternatives_, tastes_, width_;
  std::vector<int> nest_of_, taste_of_, is_lognormal_;
  std::vector<std::uint64_t> streams_;
  std::vector<double> centres_, utilities_, terms_, slopes_, scratch_, noise_;
};

}  // namespace mdcrbm::choice
