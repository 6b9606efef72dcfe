// Choice probabilities, draws and derivatives for one row at a time.
#pragma once

#include <cstdint>
#include <vector>

#include "choice/noise.h"
#include "choice/structure.h"

namespace mdcrbm::choice {

/// What `Logit::evaluate` finds for a row. Make one per thread: nothing else allocates.
struct Evaluation {
  explicit Evaluation(const Structure& structure);

  std::vector<double> utility;      ///< less the largest; minus infinity where not available
  std::vector<double> probability;  ///< of each alternative
  double largest = 0;               ///< what was taken from each utility
  double total = 1;                 ///< the sum of exp(utility)
  std::vector<double> field;        ///< c + u.z of each unit
  std::vector<double> on;           ///< P(unit is on | alternative), as alternatives x units
  std::vector<double> scratch;

  [[nodiscard]] double log_probability(int alternative) const;
  [[nodiscard]] double logsum() const;
};

/// The derivatives of some function of a row, on their way back to the parameters.
struct Slopes {
  explicit Slopes(const Structure& structure);

  /// Those of log P(alternative).
  void set(const Evaluation& row, int alternative);

  std::vector<double> utility;
  std::vector<double> shift;  ///< with respect to c + u.z + w, as alternatives x units
  std::vector<double> field;
};

/// A structure with values for its parameters. It is immutable, and so safe to share.
class Logit {
 public:
  /// `structure` must be checked, and must outlive this. The parameters are copied.
  Logit(const Structure& structure, const double* parameters);

  /// `features` are those of a row that `Structure::fault` finds usable.
  void evaluate(const double* features, Evaluation& row) const;

  /// The alternative with the highest utility plus Gumbel noise.
  [[nodiscard]] int draw(const Evaluation& row, Keys keys) const;

  /// P(unit is on | row), whatever is chosen.
  void activations(const Evaluation& row, double* out) const;

  /// Adds `weight` times the derivative with respect to each parameter to `gradient`.
  void add_gradient(const double* features, Slopes& slopes, double weight, double* gradient) const;

  /// The gradient of each alternative's log-probability, as alternatives x parameters.
  void log_gradients(const double* features, const Evaluation& row, double* out) const;

 private:
  void add_field_gradient(const double* traits, const double* slopes, double* gradient) const;
  void add_units(const double* traits, Evaluation& row) const;

  const Structure* structure_;
  Offsets at_;
  std::vector<double> parameters_;
  std::vector<std::uint64_t> streams_;
  std::vector<double> exp_shifts_;
};

}  // namespace mdcrbm::choice
