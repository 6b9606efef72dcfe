#include "choice/structure.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "backend/require.h"

namespace mdcrbm::choice {
namespace {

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

void check_mixture(const Structure& structure) {
  require(structure.nests.size() <= structure.alternatives.size(), "it has too many nests");
  std::set<int> nested;
  for (const Nest& nest : structure.nests) {
    for (const int member : nest.members) {
      require(member >= 0 && member < static_cast<int>(structure.alternatives.size()) &&
                  nested.insert(member).second,
              "a nest has an alternative that does not exist, or is in another");
    }
  }
  std::set<int> random;
  for (const Taste& taste : structure.tastes) {
    require(taste.coefficient >= 0 && taste.coefficient < structure.coefficients &&
                random.insert(taste.coefficient).second,
            "a random coefficient does not exist, or is listed twice");
  }
}

void check_zones(const Structure& structure) {
  const int own = structure.row_inputs();
  require(std::none_of(structure.inputs.begin() + own, structure.inputs.end(),
                       [](const Input& input) { return input.scope == Scope::kRow; }),
          "a row's input follows a table");
  if (structure.origin < 0) {
    require(own == static_cast<int>(structure.inputs.size()), "it has tables, but no zones");
    return;
  }
  require(structure.origin < own &&
              structure.inputs[structure.origin].labels.size() == structure.alternatives.size(),
          "its origin does not hold zones");
  require(structure.traits.empty(), "it has zones and traits");
}

/// Writes the availabilities, and has `write(formula, first cell)` do the other features.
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
  if (structure.budget) write(*structure.budget, out);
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
    require(std::isfinite(alternative.constant), "a constant is not finite");
    terms += alternative.terms.size();
    for (const Term& term : alternative.terms) {
      require(term.coefficient >= 0 && term.coefficient < coefficients,
              "a term has a coefficient that does not exist");
    }
  }
  require(terms <= kMaxFeatures, "it has too many terms");
  for (const Indicator& indicator : indicators) check_indicator(indicator, units);
  check_mixture(*this);
  check_zones(*this);
  require(outside < (budget ? static_cast<int>(alternatives.size()) : 0),
          "its outside good does not exist");
  const std::array<bool, 4> kinds{units > 0, is_mixture(), budget.has_value(), origin >= 0};
  require(std::count(kinds.begin(), kinds.end(), true) <= 1,
          "it combines kinds of model that do not go together");
  require(offsets().end <= kMaxParameters, "it has too many parameters");
}

Offsets Structure::offsets() const {
  Offsets at{};
  at.biases = coefficients;
  at.trait_weights = at.biases + units;
  at.shifts = at.trait_weights + units * static_cast<int>(traits.size());
  at.measurement = at.shifts + units * static_cast<int>(alternatives.size());
  at.spreads = at.measurement;
  for (const Indicator& indicator : indicators) at.spreads += indicator.parameters();
  at.scales = at.spreads + static_cast<int>(tastes.size());
  at.gammas = at.scales + (budget ? 1 : static_cast<int>(nests.size()));
  at.end = at.gammas + (budget ? static_cast<int>(alternatives.size()) : 0);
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
  std::size_t count = traits.size() + (budget ? 1 : 0);
  for (const Alternative& alternative : alternatives) count += 1 + alternative.terms.size();
  return static_cast<int>(count);
}

int Structure::row_inputs() const {
  const auto is_table = [](const Input& input) { return input.scope != Scope::kRow; };
  return static_cast<int>(std::find_if(inputs.begin(), inputs.end(), is_table) - inputs.begin());
}

std::size_t Structure::table_size(int input) const {
  return alternatives.size() * (inputs[input].scope == Scope::kPair ? alternatives.size() : 1);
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
  if (budget && end[-1] < 0) return count - 1;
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

const double* Structure::utilities(const double* parameters, const double* features,
                                   double* out) const {
  for (const Alternative& alternative : alternatives) {
    double sum = *features++ != 0 ? alternative.constant : kUnavailable;
    for (const Term& term : alternative.terms) sum += parameters[term.coefficient] * *features++;
    *out++ = sum;
  }
  return features;
}

const double* Structure::add_term_gradient(const double* features, const double* slopes,
                                           double weight, double* gradient) const {
  for (const Alternative& alternative : alternatives) {
    const double slope = weight * *slopes++;
    ++features;
    for (const Term& term : alternative.terms) gradient[term.coefficient] += slope * *features++;
  }
  return features;
}

std::vector<const double*> Model::table_starts() const {
  std::vector<const double*> starts;
  std::size_t used = 0;
  for (int i = structure.row_inputs(); i < static_cast<int>(structure.inputs.size()); ++i) {
    require(structure.table_size(i) <= tables.size() - used, "a tensor has the wrong size");
    starts.push_back(tables.data() + used);
    used += structure.table_size(i);
  }
  require(used == tables.size(), "a tensor has the wrong size");
  return starts;
}

void Model::check() const {
  structure.check();
  const Offsets at = structure.offsets();
  const auto count = static_cast<std::size_t>(at.end);
  require(parameters.size() == count && covariance.size() == count * count,
          "a tensor has the wrong size");
  require(all_finite(parameters) && all_finite(covariance), "an estimate is not finite");
  require(
      std::all_of(parameters.begin() + at.scales, parameters.end(), [](double x) { return x > 0; }),
      "a scale or a gamma is not positive");
  const std::size_t dimensions = structure.dimensions();
  const std::size_t draws = dimensions > 0 ? points.size() / dimensions : 1;
  require(
      draws >= 1 && draws <= kMaxDraws && points.size() == draws * dimensions && all_finite(points),
      "its draws are damaged");
  static_cast<void>(table_starts());
}

}  // namespace mdcrbm::choice
