#include "choice/allocation.h"

#include <algorithm>
#include <cmath>

namespace mdcrbm::choice {

Allocation::Allocation(const Structure& structure, const double* parameters, Points gumbels)
    : structure_(structure),
      parameters_(parameters),
      at_(structure.offsets()),
      scale_(parameters[at_.scales]),
      goods_(structure.alternatives.size()),
      outside_(structure.outside < 0 ? goods_ : structure.outside),
      width_(structure.feature_count()),
      draws_(gumbels.count),
      streams_(streams_of(structure.alternatives)),
      factors_(draws_ * goods_),
      gammas_(parameters + at_.gammas, parameters + at_.end),
      appeal_(goods_),
      psi_(goods_) {
  if (outside_ < goods_) gammas_[outside_] = 0;
  for (std::size_t k = 0; k < goods_; ++k) {
    for (int r = 0; r < draws_; ++r) {
      factors_[r * goods_ + k] = std::exp(gumbels.values[k * draws_ + r] / scale_);
    }
  }
}

// With s = x + gamma, V = utility - log(s / gamma) and M goods taken, the density is
// (M - 1)! scale^(M - 1) sum(s) prod(softmax(scale V) / s), over the goods that are taken.
double Allocation::add(const double* features, const double* amounts, double weight,
                       double* gradient) {
  std::vector<double>& margin = appeal_;
  std::vector<double>& slopes = psi_;
  structure_.utilities(parameters_, features, margin.data());
  double log_density = 0;
  double spans = 0;
  int taken = 0;
  for (std::size_t k = 0; k < goods_; ++k) {
    if (amounts[k] <= 0) continue;
    const double span = amounts[k] + gammas_[k];
    margin[k] -= std::log(k == outside_ ? span : span / gammas_[k]);
    log_density += std::log(taken > 0 ? taken * scale_ / span : 1 / span);
    spans += span;
    ++taken;
  }
  const double largest = *std::max_element(margin.begin(), margin.end());
  double total = 0;
  for (std::size_t k = 0; k < goods_; ++k) {
    margin[k] -= largest;
    total += slopes[k] = std::exp(scale_ * margin[k]);
  }
  gradient[at_.scales] += weight * (taken - 1) / scale_;
  for (std::size_t k = 0; k < goods_; ++k) {
    if (margin[k] == kUnavailable) continue;
    const double surprise = (amounts[k] > 0 ? 1 : 0) - taken * slopes[k] / total;
    gradient[at_.scales] += weight * surprise * margin[k];
    slopes[k] = scale_ * surprise;
    if (amounts[k] <= 0) continue;
    log_density += scale_ * margin[k];
    if (k == outside_) continue;
    const double span = amounts[k] + gammas_[k];
    gradient[at_.gammas + k] +=
        weight * ((slopes[k] * amounts[k] / gammas_[k] - 1) / span + 1 / spans);
  }
  structure_.add_term_gradient(features, slopes.data(), weight, gradient);
  return log_density + std::log(spans) - taken * std::log(total);
}

double Allocation::prepare(const double* features) {
  structure_.utilities(parameters_, features, appeal_.data());
  const double largest = *std::max_element(appeal_.begin(), appeal_.end());
  for (double& appeal : appeal_) appeal = std::exp(appeal - largest);
  return features[width_ - 1];
}

// Each round prices the budget as if it went to the goods that were worth the last price. That can
// only raise the price, so goods only drop out, and it ends when none does.
double Allocation::price(double budget) const {
  for (double last = 0;;) {
    double worth = outside_ < goods_ ? psi_[outside_] : 0;
    double room = budget;
    for (std::size_t k = 0; k < goods_; ++k) {
      const double gamma = psi_[k] >= last ? gammas_[k] : 0;
      worth += gamma * psi_[k];
      room += gamma;
    }
    if (!(worth > last * room) || worth / room == last) return last;
    last = worth / room;
  }
}

double Allocation::amount(std::size_t good, double inverse_price) const {
  const double ratio = psi_[good] * inverse_price;
  return good == outside_ ? ratio : gammas_[good] * std::max(ratio - 1, 0.0);
}

void Allocation::draw(const double* features, Keys keys, double* amounts) {
  const double budget = prepare(features);
  for (std::size_t k = 0; k < goods_; ++k) {
    psi_[k] = appeal_[k] * std::exp(Noise(keys.seed, keys.row, streams_[k]).gumbel() / scale_);
  }
  const double inverse_price = budget > 0 ? 1 / price(budget) : 0;
  for (std::size_t k = 0; k < goods_; ++k) amounts[k] = amount(k, inverse_price);
}

void Allocation::expect(const double* features, bool of_amounts, double* out) {
  const double budget = prepare(features);
  std::fill_n(out, goods_, 0);
  for (int r = 0; r < draws_ && budget > 0; ++r) {
    for (std::size_t k = 0; k < goods_; ++k) psi_[k] = appeal_[k] * factors_[r * goods_ + k];
    const double inverse_price = 1 / price(budget);
    for (std::size_t k = 0; k < goods_; ++k) {
      const double spent = amount(k, inverse_price);
      out[k] += of_amounts ? spent : static_cast<double>(spent > 0);
    }
  }
  for (std::size_t k = 0; k < goods_; ++k) out[k] /= draws_;
}

}  // namespace mdcrbm::choice
