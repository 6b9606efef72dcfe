// The loops of the choice models that run over many draws or zones, in double precision.
#pragma once

#include <cstddef>

namespace mdcrbm::choice {

/// A logit with nests, random coefficients, or both.
struct Mixing {
  int alternatives;

  int nests;
  const int* nest_of;  ///< for each alternative, or -1
  const double* scales;

  /// With z standard normal, a coefficient is `centre + spread * z` or `centre * exp(spread * z)`.
  int tastes;
  const int* is_lognormal;
  const double* centres;
  const double* spreads;

  int draws;              ///< not read without tastes
  const double* normals;  ///< tastes x draws
};

/// The rows of one decision maker.
struct Situations {
  int rows;
  const double* utilities;  ///< rows x alternatives, at the centres; minus infinity if unavailable
  const double* terms;      ///< rows x alternatives x tastes: what each taste multiplies
};

/// One row's choice among many zones that share a utility.
struct Zoning {
  int zones;
  int terms;
  const double* coefficients;  ///< one for each term
  const double* values;        ///< terms x zones, and all finite
  const double* offsets;       ///< added to each utility; minus infinity if unavailable
};

class Kernels {
 public:
  virtual ~Kernels() = default;

  /// How many doubles of `scratch` the next two need.
  [[nodiscard]] virtual std::size_t scratch_size(const Mixing&, int rows) const = 0;

  /// Returns log P(all the choices), averaged over the draws. `slopes` receives its derivatives
  /// for the utilities, then the centres (with the utilities held), the spreads and the scales.
  virtual double log_likelihood(const Mixing&, Situations, const int* chosen, double* scratch,
                                double* slopes) const = 0;

  /// Writes the mean probabilities of one row, and returns its mean logsum. If `money` is a
  /// lognormal taste and not -1, each draw's logsum is divided by that taste over its centre.
  virtual double expect(const Mixing&, Situations, int money, double* scratch,
                        double* probabilities) const = 0;

  /// Returns log P(chosen), and writes its derivative for each term. Unless `information` is null,
  /// minus its Hessian goes there, as terms x terms. `scratch` has two numbers for each zone.
  virtual double zone_log_likelihood(const Zoning&, int chosen, double* scratch, double* slopes,
                                     double* information) const = 0;
};

/// Defined in each instruction set's module. The host asks its `Backend` for them.
const Kernels& cpu_kernels();

}  // namespace mdcrbm::choice
