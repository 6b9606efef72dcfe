// A nested logit whose tastes differ from lane to lane. Nothing is kept for more than one `Lanes`
// of draws, so memory does not grow with their number.
#pragma once

#include <cmath>
#include <limits>
#include <memory>

#include "backend/choice_kernels.h"
#include "cpu/choice/lanes.h"

namespace mdcrbm::choice {

template <typename Lanes>
class NestedDraws {
 public:
  NestedDraws(const Mixing& mixing, Situations situations, double* scratch)
      : m_(mixing),
        situations_(situations),
        draws_(mixing.tastes > 0 ? mixing.draws : 1),
        outputs_(outputs(mixing, situations.rows)) {
    void* start = scratch;
    std::size_t room = scratch_size(mixing, situations.rows) * sizeof(double);
    auto* next = static_cast<Lanes*>(std::align(alignof(Lanes), sizeof(Lanes), start, room));
    const auto take = [&](std::ptrdiff_t count) { return (next += count) - count; };
    for (Lanes** part : {&normal_, &factor_, &deviation_}) *part = take(m_.tastes);
    for (Lanes** part : {&utility_, &share_}) *part = take(m_.alternatives);
    for (Lanes** part : {&top_, &sum_, &lean_, &inclusive_, &nest_share_}) *part = take(m_.nests);
    for (Lanes** part : {&slopes_, &totals_}) *part = take(outputs_);
    std::fill_n(totals_, outputs_, 0);
  }

  static std::size_t scratch_size(const Mixing& m, int rows) {
    const std::size_t small = 3 * m.tastes + 2 * m.alternatives + 5 * m.nests;
    return (1 + small + 2 * outputs(m, rows)) * Lanes::kCount;
  }

  double log_likelihood(const int* chosen, double* slopes) {
    double highest = kLowest;
    Lanes mass = 0;
    for (int first = 0; first < draws_; first += Lanes::kCount) {
      set_tastes(first);
      Lanes logs = score(chosen);
      if (draws_ - first < Lanes::kCount) logs = logs + Lanes::head(0, draws_ - first, kLowest);
      if (const double top = logs.largest(); top > highest) {
        const Lanes shrink = std::exp(highest - top);
        mass = mass * shrink;
        for (std::ptrdiff_t i = 0; i < outputs_; ++i) totals_[i] = totals_[i] * shrink;
        highest = top;
      }
      const Lanes weight = exp(logs - highest);
      mass = mass + weight;
      for (std::ptrdiff_t i = 0; i < outputs_; ++i) {
        totals_[i] = multiply_add(weight, slopes_[i], totals_[i]);
      }
    }
    const double total = mass.sum();
    for (std::ptrdiff_t i = 0; i < outputs_; ++i) slopes[i] = totals_[i].sum() / total;
    return highest + std::log(total / draws_);
  }

  double expect(int money, double* probabilities) {
    Lanes logsums = 0;
    for (int first = 0; first < draws_; first += Lanes::kCount) {
      set_tastes(first);
      evaluate(0);
      const Lanes weight = Lanes::head(1.0 / draws_, draws_ - first, 0);
      for (int k = 0; k < m_.alternatives; ++k) {
        if (available(0, k)) totals_[k] = multiply_add(weight, probability(k), totals_[k]);
      }
      const Lanes logsum = largest_ + log(total_);
      logsums = multiply_add(weight, money < 0 ? logsum : logsum / factor_[money], logsums);
    }
    for (int k = 0; k < m_.alternatives; ++k) probabilities[k] = totals_[k].sum();
    return logsums.sum();
  }

 private:
  /// Stands for minus infinity, and stays finite in differences.
  static constexpr double kLowest = -1e300;
  /// A product of this many sums, each at most the number of alternatives, cannot overflow.
  static constexpr int kLongestProduct = 64;

  static std::ptrdiff_t outputs(const Mixing& m, std::ptrdiff_t rows) {
    return rows * m.alternatives + std::ptrdiff_t{2} * m.tastes + m.nests;
  }

  [[nodiscard]] std::ptrdiff_t cell(std::ptrdiff_t row, int k) const {
    return row * m_.alternatives + k;
  }
  [[nodiscard]] bool available(int row, int k) const {
    return situations_.utilities[cell(row, k)] != -std::numeric_limits<double>::infinity();
  }
  [[nodiscard]] const double* terms(int row, int k) const {
    return situations_.terms + cell(row, k) * m_.tastes;
  }
  [[nodiscard]] Lanes probability(int k) const {
    const int nest = m_.nest_of[k];
    return share_[k] * (nest < 0 ? inverse_total_ : nest_share_[nest] / sum_[nest]);
  }

  void set_tastes(int first) {
    for (int d = 0; d < m_.tastes; ++d) {
      normal_[d] = Lanes::load(m_.normals + std::ptrdiff_t{d} * draws_ + first, draws_ - first, 0);
      deviation_[d] = normal_[d] * m_.spreads[d];
      if (m_.is_lognormal[d] == 0) continue;
      factor_[d] = exp(min(deviation_[d], 100));
      deviation_[d] = (factor_[d] - 1) * m_.centres[d];
    }
  }

  /// Afterwards the row's logsum is `largest_ + log(total_)`, and `probability` can be asked.
  void evaluate(int row) {
    Lanes largest = kLowest;
    std::fill_n(top_, m_.nests, kLowest);
    for (int k = 0; k < m_.alternatives; ++k) {
      if (!available(row, k)) continue;
      Lanes utility = situations_.utilities[cell(row, k)];
      const double* term = terms(row, k);
      for (int d = 0; d < m_.tastes; ++d) utility = multiply_add(term[d], deviation_[d], utility);
      utility_[k] = utility;
      if (const int nest = m_.nest_of[k]; nest >= 0) {
        top_[nest] = max(top_[nest], utility);
      } else {
        largest = max(largest, utility);
      }
    }
    if (m_.nests > 0) evaluate_nests(row);
    for (int n = 0; n < m_.nests; ++n) largest = max(largest, inclusive_[n]);

    Lanes total = 0;
    for (int k = 0; k < m_.alternatives; ++k) {
      if (m_.nest_of[k] >= 0 || !available(row, k)) continue;
      total = total + (share_[k] = exp(utility_[k] - largest));
    }
    for (int n = 0; n < m_.nests; ++n) {
      total = total + (nest_share_[n] = exp(inclusive_[n] - largest));
    }
    largest_ = largest;
    total_ = total;
    inverse_total_ = 1 / total;
    for (int n = 0; n < m_.nests; ++n) nest_share_[n] = nest_share_[n] * inverse_total_;
  }

  /// Each nest's inclusive value, and in `lean_` its derivative for the nest's scale.
  void evaluate_nests(int row) {
    std::fill_n(sum_, m_.nests, 0);
    std::fill_n(lean_, m_.nests, 0);
    for (int k = 0; k < m_.alternatives; ++k) {
      const int nest = m_.nest_of[k];
      if (nest < 0 || !available(row, k)) continue;
      const Lanes gap = utility_[k] - top_[nest];
      share_[k] = exp(gap * m_.scales[nest]);
      sum_[nest] = sum_[nest] + share_[k];
      lean_[nest] = multiply_add(share_[k], gap, lean_[nest]);
    }
    for (int n = 0; n < m_.nests; ++n) {
      sum_[n] = max(sum_[n], 1);  // only that of an empty nest is less
      const Lanes lift = log(sum_[n]) * (1 / m_.scales[n]);
      inclusive_[n] = top_[n] + lift;
      lean_[n] = (lean_[n] / sum_[n] - lift) * (1 / m_.scales[n]);
    }
  }

  /// Returns each draw's log P(all the choices), and leaves its derivatives in `slopes_`.
  Lanes score(const int* chosen) {
    Lanes* centres = slopes_ + cell(situations_.rows, 0);
    Lanes* spreads = centres + m_.tastes;
    Lanes* scales = spreads + m_.tastes;
    std::fill_n(scales, m_.nests, 0);
    Lanes logs = 0;
    Lanes product = 1;
    for (int row = 0; row < situations_.rows; ++row) {
      evaluate(row);
      logs = logs + (score_row(row, chosen[row], scales) - largest_);
      product = product * total_;
      if ((row + 1) % kLongestProduct != 0 && row + 1 < situations_.rows) continue;
      logs = logs - log(product);
      product = 1;
    }
    for (int d = 0; d < m_.tastes; ++d) {
      Lanes slope = 0;
      for (std::ptrdiff_t i = 0; slopes_ + i < centres; ++i) {
        slope = multiply_add(situations_.terms[i * m_.tastes + d], slopes_[i], slope);
      }
      const bool lognormal = m_.is_lognormal[d] != 0;
      centres[d] = lognormal ? slope * (factor_[d] - 1) : 0;
      spreads[d] = slope * (lognormal ? normal_[d] * factor_[d] * m_.centres[d] : normal_[d]);
    }
    return logs;
  }

  /// Returns log P(chosen) plus the logsum.
  Lanes score_row(int row, int chosen, Lanes* scales) {
    const int own = m_.nest_of[chosen];
    const double scale = own < 0 ? 1 : m_.scales[own];
    Lanes* slopes = slopes_ + cell(row, 0);
    for (int k = 0; k < m_.alternatives; ++k) {
      if (!available(row, k)) {
        slopes[k] = 0;
        continue;
      }
      slopes[k] = (k == chosen ? scale : 0) - probability(k);
      if (own < 0 || m_.nest_of[k] != own) continue;
      slopes[k] = multiply_add(1 - scale, share_[k] / sum_[own], slopes[k]);
    }
    for (int n = 0; n < m_.nests; ++n) scales[n] = scales[n] - nest_share_[n] * lean_[n];
    if (own < 0) return utility_[chosen];
    const Lanes gap = utility_[chosen] - inclusive_[own];
    scales[own] = scales[own] + multiply_add(1 - scale, lean_[own], gap);
    return multiply_add(scale, gap, inclusive_[own]);
  }

  Lanes largest_ = 0, total_ = 1, inverse_total_ = 1;
  const Mixing m_;
  const Situations situations_;
  const int draws_;
  const std::ptrdiff_t outputs_;
  Lanes *normal_, *factor_, *deviation_;                  // for each taste
  Lanes *utility_, *share_;                               // for each alternative
  Lanes *top_, *sum_, *lean_, *inclusive_, *nest_share_;  // for each nest
  Lanes *slopes_, *totals_;                               // for each output
};

}  // namespace mdcrbm::choice
