#include "choice/structure.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "backend/require.h"

namespace mdcrbm::choice {
namespace {

constexpr std::size_t kMaxFeatures = 1'000'000;

bool all_finite(const std::vector<double>& values) {
  return std::all_of(values.begin(), values.end(), [](double x) { return std::isfinite(x); });
}

void check_indicator(const Indicator& indicator, int units) {
  require(indicator.levels == 0 || (indicator.levels >= 2 && indicator.levels <= kMaxLevels),
          "an indicator has too few or too many levels");
  require(indicator.units.size() <= kMaxAttitudes, "an indicator measures too many units");
  for (const int unit : indicator.units) {
    require(unit >= 0 && unit < std::min(units, kMaxAttitudes),
            "an indicator measures a unit that does not exist");
  }
}

/// Writes the availabilities, and has `write(formula, first cell)` do the terms and traits.
template <typename Write>
void fill(const Structure& structure, Tile tile, double* out, const Write& write) {
  const std::ptrdiff_t width = structure.feature_count();
  for (const Alternative& alternative : structure.alternatives) {
    double* available = out++;
    alternative.available.values(tile, available, width);
    for (const Term& term : alternative.terms) write(term.formula, out++);
    for (int row = 0; row < tile.rows; ++row, available += width) {
      if (*available == 0) std::fill_n(available + 1, alternative.terms.size(), 0);
    }
  }
  for (const Formula& trait : structure.traits) write(trait, out++);
}

}  // namespace

void Structure::check() const {
  require(alternatives.size() >= 2 && alternatives.size() <= kMaxAlternatives,
          "it has too few or too many alternatives");
  require(units >= 0 && units <= kMaxUnits, "it has too many latent units");
  require(coefficients >= 0 && coefficients <= kMaxParameters && traits.size() <= kMaxParameters &&
              indicators.size() <= kMaxParameters,
          "it has too many parameters");
  std::set<std::string> labels;
  std::size_t terms = 0;
  for (const Alternative& alternative : alternatives) {
    require(labels.insert(alternative.label).second, "two alternatives share a label");
    terms += alternative.terms.size();
    for (const Term& term : alternative.terms) {
      require(term.coefficient >= 0 && term.coefficient < coefficients,
              "a term has a coefficient that does not exist");
    }
  }
  require(terms <= kMaxFeatures, "it has too many terms");
  for (const Indicator& indicator : indicators) check_indicator(indicator, units);
  require(offsets().end <= kMaxParameters, "it has too many parameters");
}

Offsets Structure::offsets() const {
  Offsets at{};
  at.biases = coefficients;
  at.trait_weights = at.biases + units;
  at.shifts = at.trait_weights + units * static_cast<int>(traits.size());
  at.measurement = at.shifts + units * static_cast<int>(alternatives.size());
  at.end = at.measurement;
  for (const Indicator& indicator : indicators) at.end += indicator.parameters();
  return at;
}

int Structure::attitudes() const {
  int count = 0;
  for (const Indicator& indicator : indicators) {
    for (const int unit : indicator.units) count = std::max(count, unit + 1);
  }
  return count;
}

int Structure::feature_count() const {
  std::size_t count = traits.size();
  for (const Alternative& alternative : alternatives) count += 1 + alternative.terms.size();
  return static_cast<int>(count);
}

void Structure::features(Tile tile, double* out) const {
  const std::ptrdiff_t width = feature_count();
  fill(*this, tile, out,
       [&](const Formula& formula, double* to) { formula.values(tile, to, width); });
}

int Structure::fault(const double* features, int count) const {
  const double* end = features + count;
  const double* wrong = std::find_if(features, end, [](double x) { return !std::isfinite(x); });
  if (wrong != end) return static_cast<int>(wrong - features);
  for (const Alternative& alternative : alternatives) {
    if (*features != 0) return kUsable;
    features += 1 + alternative.terms.size();
  }
  return kNothingAvailable;
}

void Structure::feature_slopes(Tile tile, int varied, double* out) const {
  const std::ptrdiff_t width = feature_count();
  fill(*this, tile, out,
       [&](const Formula& formula, double* to) { formula.slopes(tile, varied, to, width); });
  for (const Alternative& alternative : alternatives) {
    for (int row = 0; row < tile.rows; ++row) out[row * width] = 0;
    out += 1 + alternative.terms.size();
  }
}

void Model::check() const {
  structure.check();
  const auto count = static_cast<std::size_t>(structure.offsets().end);
  require(parameters.size() == count && covariance.size() == count * count,
          "a tensor has the wrong size");
  require(all_finite(parameters) && all_finite(covariance), "an estimate is not finite");
}

}  // namespace mdcrbm::choice
