#include "choice/mixture.h"

#include <algorithm>
#include <cmath>

namespace mdcrbm::choice {
namespace {

constexpr std::uint64_t kNestStreams = key_of("nest");
constexpr std::uint64_t kTasteStreams = key_of("taste");

}  // namespace

Mixture::Mixture(const Structure& structure, const double* parameters, const Kernels& kernels)
    : structure_(structure),
      parameters_(parameters),
      kernels_(kernels),
      at_(structure.offsets()),
      alternatives_(static_cast<std::ptrdiff_t>(structure.alternatives.size())),
      tastes_(static_cast<std::ptrdiff_t>(structure.tastes.size())),
      width_(structure.feature_count()),
      nest_of_(alternatives_, -1),
      taste_of_(structure.coefficients, -1),
      streams_(streams_of(structure.alternatives)),
      utilities_(alternatives_),
      terms_(alternatives_ * tastes_),
      noise_(alternatives_) {
  for (std::size_t n = 0; n < structure.nests.size(); ++n) {
    for (const int k : structure.nests[n].members) nest_of_[k] = static_cast<int>(n);
  }
  for (const Taste& taste : structure.tastes) {
    taste_of_[taste.coefficient] = static_cast<int>(centres_.size());
    centres_.push_back(parameters[taste.coefficient]);
    is_lognormal_.push_back(taste.lognormal ? 1 : 0);
  }
  scratch_.resize(kernels.scratch_size(mixing({}), 1));
}

Mixing Mixture::mixing(Points normals) const {
  return {static_cast<int>(alternatives_),
          static_cast<int>(structure_.nests.size()),
          nest_of_.data(),
          parameters_ + at_.scales,
          static_cast<int>(tastes_),
          is_lognormal_.data(),
          centres_.data(),
          parameters_ + at_.spreads,
          normals.count,
          normals.values};
}

Situations Mixture::lay_out(const double* features, int rows) {
  utilities_.resize(rows * alternatives_);
  terms_.assign(rows * alternatives_ * tastes_, 0);
  double* terms = terms_.data();
  for (int row = 0; row < rows; ++row) {
    const double* feature = features + row * width_;
    structure_.utilities(parameters_, feature, &utilities_[row * alternatives_]);
    for (const Alternative& alternative : structure_.alternatives) {
      ++feature;
      for (const Term& term : alternative.terms) {
        if (const int taste = taste_of_[term.coefficient]; taste >= 0) terms[taste] += *feature;
        ++feature;
      }
      terms += tastes_;
    }
  }
  return {rows, utilities_.data(), terms_.data()};
}

double Mixture::add(const double* features, const int* chosen, int rows, Points normals,
                    double weight, double* gradient) {
  const Mixing model = mixing(normals);
  scratch_.resize(std::max(scratch_.size(), kernels_.scratch_size(model, rows)));
  slopes_.resize(rows * alternatives_ + 2 * tastes_ + model.nests);
  const double log_likelihood = kernels_.log_likelihood(model, lay_out(features, rows), chosen,
                                                        scratch_.data(), slopes_.data());
  const double* slope = slopes_.data();
  for (int row = 0; row < rows; ++row, slope += alternatives_) {
    structure_.add_term_gradient(features + row * width_, slope, weight, gradient);
  }
  for (const Taste& taste : structure_.tastes) gradient[taste.coefficient] += weight * *slope++;
  for (int i = at_.spreads; i < at_.gammas; ++i) gradient[i] += weight * *slope++;
  return log_likelihood;
}

double Mixture::expect(const double* features, Points normals, int money, double* probabilities) {
  return kernels_.expect(mixing(normals), lay_out(features, 1), money, scratch_.data(),
                         probabilities);
}

int Mixture::draw(const double* features, Keys keys) {
  lay_out(features, 1);
  add_tastes(keys);
  for (int k = 0; k < alternatives_; ++k) {
    const double scale = nest_of_[k] < 0 ? 1 : parameters_[at_.scales + nest_of_[k]];
    noise_[k] = Noise(keys.seed, keys.row, streams_[k]).gumbel() / scale;
  }
  for (std::size_t n = 0; n < structure_.nests.size(); ++n) {
    const double shared = shared_noise(static_cast<int>(n), keys);
    for (const int k : structure_.nests[n].members) noise_[k] += shared;
  }
  for (int k = 0; k < alternatives_; ++k) utilities_[k] += noise_[k];
  return static_cast<int>(std::max_element(utilities_.begin(), utilities_.end()) -
                          utilities_.begin());
}

void Mixture::add_tastes(Keys keys) {
  for (int d = 0; d < tastes_; ++d) {
    double deviation = parameters_[at_.spreads + d] *
                       Noise(keys.seed, keys.group, combine(kTasteStreams, d)).normal();
    if (is_lognormal_[d] != 0) deviation = centres_[d] * std::expm1(std::min(deviation, 100.0));
    for (int k = 0; k < alternatives_; ++k) utilities_[k] += deviation * terms_[k * tastes_ + d];
  }
}

double Mixture::shared_noise(int nest, Keys keys) {
  const auto& [name, members] = structure_.nests[nest];
  const double scale = parameters_[at_.scales + nest];
  Noise noise(keys.seed, keys.row, combine(kNestStreams, key_of(name)));
  if (scale >= 1) return scale == 1 ? 0 : noise.nest_part(1 / scale);

  // No noise on utilities gives such a nest, so its best member competes with its inclusive value.
  double top = kUnavailable;
  double best = kUnavailable;
  for (const int k : members) {
    top = std::max(top, utilities_[k]);
    best = std::max(best, utilities_[k] + noise_[k]);
  }
  if (top == kUnavailable) return 0;
  double sum = 0;
  for (const int k : members) sum += std::exp(scale * (utilities_[k] - top));
  return top + std::log(sum) / scale + noise.gumbel() - best;
}

}  // namespace mdcrbm::choice
