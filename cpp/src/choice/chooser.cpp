#include "choice/chooser.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace mdcrbm::choice {

Chooser::Chooser(const Structure& structure, const double* parameters,
                 const std::vector<double>& points, const Kernels& kernels)
    : logit_(structure, parameters),
      row_(structure),
      points_{points.data(),
              static_cast<int>(points.size() / std::max<std::size_t>(structure.dimensions(), 1))} {
  if (structure.is_mixture()) mixture_.emplace(structure, parameters, kernels);
  if (structure.budget) allocation_.emplace(structure, parameters, points_);
}

void Chooser::probabilities(const double* features, double* out) {
  if (allocation_) {
    allocation_->expect(features, false, out);
  } else if (mixture_) {
    mixture_->expect(features, points_, -1, out);
  } else {
    logit_.evaluate(features, row_);
    std::copy(row_.probability.begin(), row_.probability.end(), out);
  }
}

void Chooser::log_probabilities(const double* features, double* out) {
  const int count = static_cast<int>(row_.utility.size());
  if (allocation_ || mixture_) {
    probabilities(features, out);
    for (int k = 0; k < count; ++k) out[k] = std::log(out[k]);
    return;
  }
  logit_.evaluate(features, row_);
  const double log_total = std::log(row_.total);
  for (int k = 0; k < count; ++k) out[k] = row_.utility[k] - log_total;
}

void Chooser::demands(const double* features, double* out) {
  if (allocation_) {
    allocation_->expect(features, true, out);
  } else {
    probabilities(features, out);
  }
}

double Chooser::logsum(const double* features, int money) {
  if (mixture_) return mixture_->expect(features, points_, money, row_.probability.data());
  logit_.evaluate(features, row_);
  return row_.logsum();
}

int Chooser::draw(const double* features, Keys keys) {
  if (mixture_) return mixture_->draw(features, keys);
  logit_.evaluate(features, row_);
  return logit_.draw(row_, keys);
}

void Chooser::draw_amounts(const double* features, Keys keys, double* out) {
  if (!allocation_) throw std::invalid_argument("the model has no budget");
  allocation_->draw(features, keys, out);
}

void Chooser::activations(const double* features, double* out) {
  logit_.evaluate(features, row_);
  logit_.activations(row_, out);
}

}  // namespace mdcrbm::choice
