// A choice model apart from its estimates: what it reads, and where each parameter lies.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "choice/formula.h"

namespace mdcrbm::choice {

inline constexpr int kMaxAlternatives = 2000;
inline constexpr int kMaxUnits = 256;
inline constexpr int kMaxAttitudes = 8;
inline constexpr int kMaxLevels = 100;
inline constexpr int kMaxParameters = 4000;
inline constexpr int kMaxFeatures = 1'000'000;
inline constexpr int kMaxDraws = 100'000;

/// The utility of an alternative that cannot be chosen.
inline constexpr double kUnavailable = -std::numeric_limits<double>::infinity();

/// What an input has a value for: the row, each zone, or each pair of an origin and a zone.
enum class Scope : std::uint8_t { kRow, kZone, kPair };

/// A column that formulas read. One with labels is given as the position of its label.
struct Input {
  std::string name;
  std::vector<std::string> labels;
  Scope scope = Scope::kRow;
};

struct Term {
  int coefficient;
  Formula formula;
};

struct Alternative {
  std::string label;
  Formula available;
  std::vector<Term> terms;
  double constant = 0;  ///< from calibration
};

struct Nest {
  std::string name;
  std::vector<int> members;
};

/// A coefficient that varies from one group of rows to another.
struct Taste {
  int coefficient;
  bool lognormal;
};

/// Quasi-random points over which an answer is averaged, as `Structure::dimensions` x `count`.
struct Points {
  const double* values = nullptr;
  int count = 0;
};

/// A statement that measures some of the latent units.
struct Indicator {
  std::string name;
  int levels;  ///< 0 for a real number
  std::vector<int> units;

  /// A loading for each unit, then a mean and a spread, or a threshold and the inner widths.
  [[nodiscard]] int parameters() const {
    return static_cast<int>(units.size()) + (levels == 0 ? 2 : levels - 1);
  }
};

/// Where each group of parameters starts, after the coefficients.
struct Offsets {
  int biases;         ///< units
  int trait_weights;  ///< traits x units
  int shifts;         ///< alternatives x units
  int measurement;    ///< `Indicator::parameters` for each indicator
  int spreads;        ///< tastes
  int scales;         ///< nests, or one with a budget
  int gammas;         ///< with a budget, alternatives
  int end;
};

/// What `Structure::fault` returns, if not the position of a feature that is not finite.
inline constexpr int kUsable = -1;
inline constexpr int kNothingAvailable = -2;

struct Structure {
  std::string choice;  ///< the name of the column that is predicted
  std::vector<Input> inputs;
  std::vector<Alternative> alternatives;
  std::vector<Formula> traits;
  std::vector<Indicator> indicators;
  std::vector<Nest> nests;
  std::vector<Taste> tastes;
  std::optional<Formula> budget;  ///< with one, the alternatives are goods that share it
  int outside = -1;               ///< the good that always gets some
  /// The input that holds a row's origin. With one, the alternatives are zones, and all have the
  /// formulas of the first.
  int origin = -1;
  int coefficients = 0;
  int units = 0;

  /// Throws `std::invalid_argument` if a size or an index is out of range.
  void check() const;

  [[nodiscard]] Offsets offsets() const;
  /// How many leading units the indicators measure.
  [[nodiscard]] int attitudes() const;
  [[nodiscard]] int feature_count() const;
  [[nodiscard]] bool is_mixture() const { return !nests.empty() || !tastes.empty(); }
  /// Of the points that queries average over: a normal for each taste, or a Gumbel for each good.
  [[nodiscard]] std::size_t dimensions() const {
    return budget ? alternatives.size() : tastes.size();
  }
  /// How many leading inputs are the row's own, and how many numbers each later one's table has.
  [[nodiscard]] int row_inputs() const;
  [[nodiscard]] std::size_t table_size(int input) const;

  /// Evaluates the formulas, as rows x features: each alternative's availability and terms, then
  /// the traits and the budget. The terms of an alternative that is not available are 0, whatever
  /// their inputs. For zones, use `ZoneFormulas`.
  void features(Tile tile, double* out) const;
  /// Whether one row's `count` features can be used.
  [[nodiscard]] int fault(const double* features, int count) const;
  /// The derivatives of `features` with respect to the logarithm of the input `varied`.
  void feature_slopes(Tile tile, int varied, double* out) const;

  /// The sum of each alternative's terms, for one row. Returns where its traits start.
  const double* utilities(const double* parameters, const double* features, double* out) const;
  /// Adds `weight` times the `slopes` of those utilities to their coefficients' gradient.
  const double* add_term_gradient(const double* features, const double* slopes, double weight,
                                  double* gradient) const;
};

/// Everything that a model file holds.
struct Model {
  Structure structure;
  std::vector<double> parameters;
  std::vector<double> covariance;  ///< parameters x parameters
  std::string notes;               ///< JSON that only Python reads
  std::vector<double> points;      ///< dimensions x draws
  std::vector<double> tables;      ///< of the inputs after the row's own, end to end

  /// Where each of the tables starts.
  [[nodiscard]] std::vector<const double*> table_starts() const;
  void check() const;
};

}  // namespace mdcrbm::choice
