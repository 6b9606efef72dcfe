#include "cpu/calibrator.h"

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "cpu/parallel.h"
#include "cpu/row_softmax.h"

namespace mdcrbm::cpu {
namespace {

constexpr int kMembersPerSum = 1024;

/// What a shift of the visible biases does to a few members.
class ShiftedMembers {
 public:
  ShiftedMembers(const Prepared& model, const float* shift)
      : model_(model), downward_(model.network, model.downward) {
    const Network& network = model.network;
    for (const Span& span : network.spans) {
      starts_.push_back(starts_.back() + round_up(span.size, kFold));
    }
    factors_.setZero(starts_.back());
    for (int column = 0; column < network.columns(); ++column) {
      const Span& span = network.spans[column];
      factors_.segment(starts_[column], span.size) =
          Vector::Map(shift + span.first, span.size).exp();
    }
    masses_.resize(starts_.back());
    before_.resize(network.columns());
    after_.resize(network.columns());
    sums_.resize(starts_.back());
  }

  /// Writes the members' new weights, and adds their probabilities by those weights to `totals`.
  void add(std::int64_t first, int count, double* weights, double* totals) {
    const Network& network = model_.network;
    // The sums are in units of the heaviest weight so far, which may be beyond a float.
    double unit = std::numeric_limits<double>::min();
    sums_.setZero();
    for (const std::int64_t end = first + count; first < end; first += kChains) {
      const auto some =
          Selection::first(static_cast<int>(std::min<std::int64_t>(kChains, end - first)));
      for (const int chain : some) downward_.load(chain, model_.member(first + chain));
      downward_.condition(0, network.columns(), some);
      for (const int chain : some) {
        const double weight = model_.member_weight(first + chain) * shift_masses(chain);
        weights[first + chain] = weight;
        if (weight > unit) sums_ *= static_cast<float>(std::exchange(unit, weight) / weight);
        add_probabilities(static_cast<float>(weight / unit));
      }
    }
    for (int column = 0; column < network.columns(); ++column) {
      const Span& span = network.spans[column];
      for (int k = 0, at = starts_[column]; k < span.size; ++k, ++at) {
        totals[span.first + k] += unit * sums_[at] * factors_[at];
      }
    }
  }

 private:
  /// Returns the chain's mass over what it was.
  double shift_masses(int chain) {
    const Network& network = model_.network;
    for (int column = 0; column < network.columns(); ++column) {
      before_[column] =
          sum_of(exponentiate<false>(downward_.logits_of(chain, column), network.spans[column].size,
                                     &masses_[starts_[column]]));
    }
    const float* masses = masses_.data();
    const float* factors = factors_.data();
    for (int column = 0; column < network.columns(); ++column) {
      Floats sum = splat(0);
      for (int at = starts_[column], end = starts_[column + 1]; at < end; at += kLanes) {
        sum = multiply_add(load(masses + at), load(factors + at), sum);
      }
      after_[column] = sum_of(sum);
    }
    return (after_ / before_).cast<double>().prod();
  }

  void add_probabilities(float weight) {
    after_ = weight / after_;
    for (int column = 0, end = model_.network.columns(); column < end; ++column) {
      const int at = starts_[column];
      add_scaled(&sums_[at], &masses_[at], after_[column], starts_[column + 1] - at);
    }
  }

  const Prepared& model_;
  Downward downward_;
  std::vector<int> starts_{0};  ///< by column, in the rows below, where each has whole folds
  Vector factors_;
  Vector masses_;
  Vector sums_;
  /// Each column's total mass.
  Vector before_;
  Vector after_;
};

/// The probability of every state given a few members, which lie across the slots.
class MemberProbabilities {
 public:
  using Slots = Eigen::Array<float, 1, kChains>;

  explicit MemberProbabilities(const Prepared& model)
      : model_(model),
        downward_(model.network, model.downward),
        probabilities_(model.network.states, kChains) {}

  void load(std::int64_t first, int count) {
    const Network& network = model_.network;
    const Selection all = Selection::first(kChains);
    for (const int chain : all) downward_.load(chain, model_.member(first + chain % count));
    downward_.condition(0, network.columns(), all);
    for (int column = 0; column < network.columns(); ++column) {
      const Span& span = network.spans[column];
      const Softmax& masses = downward_.distributions(column, all);
      const Slots scale = Slots::Map(masses.total()).inverse();
      for (int k = 0; k < span.size; ++k) {
        probabilities_.row(span.first + k) = Slots::Map(masses.values(k)) * scale;
      }
    }
  }

  [[nodiscard]] Slots expect(Statistics statistics, int i) const {
    const Span& span = model_.network.spans[statistics.column[i]];
    const int source = statistics.source[i];
    Slots sum = Slots::Zero();
    for (int k = 0; k < span.size; ++k) {
      const auto own = probabilities_.row(span.first + k);
      if (source < 0) {
        sum += own * probabilities_.row(model_.network.spans[~source].first + k);
      } else if (statistics.scores[source + k] != 0) {
        sum += own * statistics.scores[source + k];
      }
    }
    return sum;
  }

 private:
  const Prepared& model_;
  Downward downward_;
  Eigen::Array<float, Eigen::Dynamic, kChains, Eigen::RowMajor> probabilities_;
};

}  // namespace

// Partial sums over fixed blocks, added in order, make the result independent of the threads.
void CpuCalibrator::shift_pool(const float* shift, Execution execution, double* weights,
                               double* totals) const {
  using Totals = Eigen::Array<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const int states = model_.network.states;
  Totals sums = Totals::Zero(model_.pool_size() / kMembersPerSum + 1, states);
  Team(execution).for_blocks(
      model_.pool_size(), kMembersPerSum,
      [&](int /*thread*/) { return ShiftedMembers(model_, shift); },
      [&](ShiftedMembers& members, std::int64_t first, int count) {
        members.add(first, count, weights, &sums(first / kMembersPerSum, 0));
      });
  Eigen::Map<Totals>(totals, 1, states) = sums.colwise().sum();
}

void CpuCalibrator::expect(Statistics statistics, Execution execution, float* out) const {
  const std::int64_t size = model_.pool_size();
  for_chains<MemberProbabilities>(
      model_, size, execution, [&](MemberProbabilities& members, std::int64_t first, int count) {
        members.load(first, count);
        for (int i = 0; i < statistics.count; ++i) {
          std::copy_n(members.expect(statistics, i).data(), count, out + i * size + first);
        }
      });
}

}  // namespace mdcrbm::cpu
