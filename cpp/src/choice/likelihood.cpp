#include "choice/likelihood.h"

namespace mdcrbm::choice {

Likelihood::Likelihood(const Structure& structure, const double* parameters)
    : logit_(structure, parameters),
      row_(structure),
      slopes_(structure),
      shifts_(parameters + structure.offsets().shifts) {
  if (structure.attitudes() > 0) measurement_.emplace(structure, parameters);
  if (structure.budget) allocation_.emplace(structure, parameters);
}

double Likelihood::add(const double* features, int chosen, const double* answers, double weight,
                       double* gradient) {
  if (allocation_) return allocation_->add(features, answers, weight, gradient);
  logit_.evaluate(features, row_);
  slopes_.set(row_, chosen);
  double log_likelihood = row_.log_probability(chosen);
  if (measurement_) {
    // Given the choice, the units are independent, each with log-odds c + u.z + w.
    const std::size_t first = chosen * row_.field.size();
    for (std::size_t j = 0; j < row_.field.size(); ++j) row_.field[j] += shifts_[first + j];
    log_likelihood +=
        measurement_->add(answers, row_.field.data(), &slopes_.shift[first], weight, gradient);
  }
  logit_.add_gradient(features, slopes_, weight, gradient);
  return log_likelihood;
}

}  // namespace mdcrbm::choice
