#include "cpu/calibrator.h"

#include <algorithm>

#include "cpu/parallel.h"

namespace mdcrbm::cpu {
namespace {

constexpr int kMembersPerSum = 1024;

/// The probability of every state given a few members, which lie across the slots.
class MemberProbabilities {
 public:
  using Slots = Eigen::Array<float, 1, kChains>;
  using Weights = Eigen::Array<double, 1, kChains>;

  explicit MemberProbabilities(const Prepared& model)
      : model_(model),
        downward_(model.network, model.downward),
        probabilities_(model.network.states, kChains) {}

  /// Each state's mass is multiplied by its factor. Returns what that does to the members' weights.
  /// Spare slots have none.
  Weights load(std::int64_t first, int count, const Vector& factors) {
    const Network& network = model_.network;
    const Selection all = Selection::first(kChains);
    Weights weight;
    for (const int chain : all) {
      downward_.load(chain, model_.member(first + chain % count));
      weight[chain] = chain < count ? model_.member_weight(first + chain) : 0;
    }
    downward_.condition(0, network.columns(), all);
    for (int column = 0; column < network.columns(); ++column) {
      const Span& span = network.spans[column];
      const Softmax& before = downward_.distributions(column, all);
      Slots total = Slots::Zero();
      for (int k = 0; k < span.size; ++k) {
        total += probabilities_.row(span.first + k) =
            Slots::Map(before.values(k)) * factors[span.first + k];
      }
      probabilities_.middleRows(span.first, span.size).rowwise() *= total.inverse().eval();
      weight *= (total / Slots::Map(before.total())).cast<double>();
    }
    return weight;
  }

  void add_totals(const Weights& weight, double* totals) const {
    const double heaviest = weight.maxCoeff();
    const Slots relative = (weight / heaviest).cast<float>();
    for (int state = 0; state < model_.network.states; ++state) {
      totals[state] += heaviest * (probabilities_.row(state) * relative).sum();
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
  const Vector factors = Vector::Map(shift, states).exp();
  Totals sums = Totals::Zero(model_.pool_size() / kMembersPerSum + 1, states);
  Team(execution).for_blocks(
      model_.pool_size(), kMembersPerSum,
      [&](int /*thread*/) { return MemberProbabilities(model_); },
      [&](MemberProbabilities& members, std::int64_t first, int count) {
        for (int done = 0; done < count; done += kChains) {
          const int some = std::min(kChains, count - done);
          const auto weight = members.load(first + done, some, factors);
          std::copy_n(weight.data(), some, weights + first + done);
          members.add_totals(weight, &sums(first / kMembersPerSum, 0));
        }
      });
  Eigen::Map<Totals>(totals, 1, states) = sums.colwise().sum();
}

void CpuCalibrator::expect(Statistics statistics, Execution execution, float* out) const {
  const Vector unshifted = Vector::Ones(model_.network.states);
  const std::int64_t size = model_.pool_size();
  for_chains<MemberProbabilities>(
      model_, size, execution, [&](MemberProbabilities& members, std::int64_t first, int count) {
        members.load(first, count, unshifted);
        for (int i = 0; i < statistics.count; ++i) {
          std::copy_n(members.expect(statistics, i).data(), count, out + i * size + first);
        }
      });
}

}  // namespace mdcrbm::cpu
