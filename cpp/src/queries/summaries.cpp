#include "queries/summaries.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace mdcrbm {

void summarise_sample(const NumberCodec& codec, bool may_wrap, Sample& sample,
                      const std::vector<double>& levels, double* out) {
  const auto useless = [](const auto& entry) { return !std::isfinite(entry.first); };
  sample.erase(std::remove_if(sample.begin(), sample.end(), useless), sample.end());
  std::fill_n(out, 1 + levels.size(), std::numeric_limits<double>::quiet_NaN());
  if (sample.empty()) return;
  const double period = may_wrap ? codec.table().period : 0;
  const double turn = period > 0 ? kTurn / period : 0;
  double total = 0;
  double sum = 0;
  double cosine = 0;
  for (const auto& [value, weight] : sample) {
    total += weight;
    sum += weight * (period > 0 ? std::sin(turn * value) : value);
    cosine += period > 0 ? weight * std::cos(turn * value) : 0;
  }
  const double mean = period > 0 ? std::atan2(sum, cosine) / turn : sum / total;
  out[0] = may_wrap ? codec.wrap(mean) : mean;
  if (levels.empty()) return;

  if (period > 0) {
    for (auto& entry : sample) entry.first = mean + std::remainder(entry.first - mean, period);
  }
  std::sort(sample.begin(), sample.end());
  for (std::size_t i = 0; i < levels.size(); ++i) {
    double left = levels[i] * total;
    auto entry = sample.begin();
    while (entry + 1 != sample.end() && (left -= entry->second) > 0) ++entry;
    out[1 + i] = may_wrap ? codec.round(entry->first) : codec.snap(entry->first);
  }
}

void summarise_states(const NumberCodec& codec, const float* probabilities,
                      const std::vector<double>& levels, double* out) {
  out[0] = codec.mean(probabilities);
  codec.quantiles(probabilities, levels, out + 1);
}

}  // namespace mdcrbm
