#include "choice/logit.h"

#include <algorithm>
#include <cmath>

namespace mdcrbm::choice {
namespace {

// A running product within the first bound, times a factor within exp of the second, is finite.
constexpr double kLargestProduct = 1e100;
constexpr double kLargestShift = 300;

std::size_t pairs(const Structure& structure) {
  return structure.alternatives.size() * structure.units;
}

}  // namespace

Evaluation::Evaluation(const Structure& structure)
    : utility(structure.alternatives.size()),
      probability(utility.size()),
      field(structure.units),
      on(pairs(structure)),
      scratch(3 * field.size()) {}

double Evaluation::log_probability(int alternative) const {
  return utility[alternative] - std::log(total);
}

double Evaluation::logsum() const {
  double sum = largest + std::log(total);
  // `Logit::add_units` leaves out this part, which all alternatives share.
  for (const double a : field) sum += std::max(a, 0.0) + std::log1p(std::exp(-std::abs(a)));
  return sum;
}

Slopes::Slopes(const Structure& structure)
    : utility(structure.alternatives.size()), shift(pairs(structure)), field(structure.units) {}

void Slopes::set(const Evaluation& row, int alternative) {
  for (std::size_t k = 0; k < utility.size(); ++k) utility[k] = -row.probability[k];
  utility[alternative] += 1;
  const std::size_t units = field.size();
  for (std::size_t k = 0; units > 0 && k < utility.size(); ++k) {
    const double slope = utility[k];
    for (std::size_t j = k * units; j < (k + 1) * units; ++j) shift[j] = slope * row.on[j];
  }
}

Logit::Logit(const Structure& structure, const double* parameters)
    : structure_(&structure),
      at_(structure.offsets()),
      parameters_(parameters, parameters + at_.measurement),
      streams_(streams_of(structure.alternatives)) {
  for (int i = at_.shifts; i < at_.measurement; ++i) {
    exp_shifts_.push_back(std::exp(std::clamp(parameters[i], -kLargestShift, kLargestShift)));
  }
}

void Logit::evaluate(const double* features, Evaluation& row) const {
  features = structure_->utilities(parameters_.data(), features, row.utility.data());
  if (structure_->units > 0) add_units(features, row);

  double largest = kUnavailable;
  for (const double value : row.utility) largest = std::max(largest, value);
  double total = 0;
  for (std::size_t k = 0; k < row.utility.size(); ++k) {
    row.utility[k] -= largest;
    row.probability[k] = std::exp(row.utility[k]);
    total += row.probability[k];
  }
  const double scale = 1 / total;
  for (double& probability : row.probability) probability *= scale;
  row.largest = largest;
  row.total = total;
}

// softplus(a + w) is softplus(a), which all alternatives share, plus log(1 - p + p exp(w)) with
// p = sigmoid(a). So a row needs one exponential for each unit and one logarithm per alternative.
void Logit::add_units(const double* traits, Evaluation& row) const {
  const std::size_t units = structure_->units;
  double* field = row.field.data();
  std::copy_n(&parameters_[at_.biases], units, field);
  const double* weights = &parameters_[at_.trait_weights];
  for (std::size_t t = 0; t < structure_->traits.size(); ++t, weights += units) {
    const double trait = traits[t];
    if (trait == 0) continue;
    for (std::size_t j = 0; j < units; ++j) field[j] += trait * weights[j];
  }

  double* on = row.scratch.data();
  double* off = on + units;
  double* factors = off + units;
  for (std::size_t j = 0; j < units; ++j) {
    const double odds = std::exp(std::min(field[j], kLargestShift));
    off[j] = 1 / (1 + odds);
    on[j] = odds * off[j];
  }
  for (std::size_t k = 0; k < row.utility.size(); ++k) {
    for (std::size_t j = 0; j < units; ++j) {
      const double raised = on[j] * exp_shifts_[k * units + j];
      factors[j] = off[j] + raised;
      row.on[k * units + j] = raised / factors[j];
    }
    double product = 1;
    for (std::size_t j = 0; j < units; ++j) {
      product *= factors[j];
      if (product < kLargestProduct && product > 1 / kLargestProduct) continue;
      row.utility[k] += std::log(product);
      product = 1;
    }
    row.utility[k] += std::log(product);
  }
}

// The largest of utility - log(E), with E exponential, is the largest of probability / E.
int Logit::draw(const Evaluation& row, Keys keys) const {
  int best = 0;
  double highest = 0;
  for (std::size_t k = 0; k < streams_.size(); ++k) {
    if (row.probability[k] == 0) continue;
    const double score = row.probability[k] / Noise(keys.seed, keys.row, streams_[k]).exponential();
    if (score > highest) {
      highest = score;
      best = static_cast<int>(k);
    }
  }
  return best;
}

void Logit::activations(const Evaluation& row, double* out) const {
  const std::size_t units = structure_->units;
  std::fill_n(out, units, 0);
  for (std::size_t k = 0; k < row.probability.size(); ++k) {
    for (std::size_t j = 0; j < units; ++j) out[j] += row.probability[k] * row.on[k * units + j];
  }
}

void Logit::add_gradient(const double* features, Slopes& slopes, double weight,
                         double* gradient) const {
  features = structure_->add_term_gradient(features, slopes.utility.data(), weight, gradient);
  const std::size_t units = structure_->units;
  if (units == 0) return;

  double* field = slopes.field.data();
  std::fill_n(field, units, 0);
  for (std::size_t first = 0; first < slopes.shift.size(); first += units) {
    for (std::size_t j = 0; j < units; ++j) {
      const double slope = weight * slopes.shift[first + j];
      gradient[at_.shifts + first + j] += slope;
      field[j] += slope;
    }
  }
  add_field_gradient(features, field, gradient);
}

// Each is the gradient of the alternative's utility, less the mean of those over the alternatives.
void Logit::log_gradients(const double* features, const Evaluation& row, double* out) const {
  const std::size_t count = at_.end;
  const std::size_t units = structure_->units;
  const std::size_t alternatives = row.probability.size();
  std::fill_n(out, alternatives * count, 0);
  double* gradient = out;
  for (const Alternative& alternative : structure_->alternatives) {
    ++features;
    for (const Term& term : alternative.terms) gradient[term.coefficient] += *features++;
    gradient += count;
  }
  for (std::size_t k = 0; units > 0 && k < alternatives; ++k) {
    std::copy_n(&row.on[k * units], units, out + k * count + at_.shifts + k * units);
    add_field_gradient(features, &row.on[k * units], out + k * count);
  }
  for (int i = 0; i < at_.measurement; ++i) {
    double mean = 0;
    for (std::size_t k = 0; k < alternatives; ++k) mean += row.probability[k] * out[k * count + i];
    for (std::size_t k = 0; k < alternatives; ++k) out[k * count + i] -= mean;
  }
}

void Logit::add_field_gradient(const double* traits, const double* slopes, double* gradient) const {
  const std::size_t units = structure_->units;
  for (std::size_t j = 0; j < units; ++j) gradient[at_.biases + j] += slopes[j];
  double* weights = gradient + at_.trait_weights;
  for (std::size_t t = 0; t < structure_->traits.size(); ++t, weights += units) {
    const double trait = traits[t];
    if (trait == 0) continue;
    for (std::size_t j = 0; j < units; ++j) weights[j] += trait * slopes[j];
  }
}

}  // namespace mdcrbm::choice
