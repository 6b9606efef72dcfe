// The mean and the quantiles of a number, from weighted values or from its states' probabilities.
#pragma once

#include <utility>
#include <vector>

#include "model/number_codec.h"

namespace mdcrbm {

/// Pairs of value and weight.
using Sample = std::vector<std::pair<double, double>>;

/// Both write the mean, and then each quantile.
void summarise_sample(const NumberCodec& codec, bool may_wrap, Sample& sample,
                      const std::vector<double>& levels, double* out);
void summarise_states(const NumberCodec& codec, const float* probabilities,
                      const std::vector<double>& levels, double* out);

}  // namespace mdcrbm
