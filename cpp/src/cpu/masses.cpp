#include "cpu/masses.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "backend/maths/real_units.h"
#include "cpu/block.h"
#include "cpu/downward.h"
#include "cpu/parallel.h"

namespace mdcrbm::cpu {
namespace {

using ByChain = Eigen::Array<double, 1, kChains>;
using OverSlots = Eigen::Array<float, 1, kChains>;

/// Given h, the unknown cells sum in closed form. So the latent states are all that is left to
/// enumerate or to anneal, from independent units that have the typical field.
class Masses {
 public:
  Masses(const Network& network, const DownwardWeights& weights, Summing summing, Team& team)
      : network_(network),
        summing_(summing),
        team_(team),
        block_(network),
        downward_(network, weights),
        softmax_(network.most_states),
        bits_(bytes_for(network.hidden)),
        start_inputs_(network.states) {
    for (const Span& span : network.spans) {
      const auto typical = Vector::Map(summing.typical + span.first, span.size);
      start_inputs_.segment(span.first, span.size) =
          span.finite() ? typical.log().eval() : typical.eval();
    }
  }

  /// Rows without unknown cells are exact at once, all chains at a time.
  void sum(Cells cells, std::int64_t first, int count, Randomness randomness, double* out) {
    for (int chain = 0; chain < count; ++chain) block_.load(chain, Row::of(cells, first + chain));
    block_.sum_fields();
    ByChain own;
    for (int chain = 0; chain < count; ++chain) {
      own[chain] = own_terms(Row::of(cells, first + chain), chain);
      out[2 * (first + chain)] =
          own[chain] + sum_of_softplus(row_of(block_.fields, chain), network_.hidden);
      out[2 * (first + chain) + 1] = 0;
    }
    for (std::int64_t index = first; index < first + count; ++index) {
      if (!load(Row::of(cells, index))) continue;
      double* result = out + 2 * index;
      if (summing_.steps == 0) {
        result[0] = own[index - first] + enumerate();
        continue;
      }
      const ByChain estimates =
          anneal(Random(randomness.seed, randomness.key(index), randomness.step));
      const ByChain weights = (estimates - estimates.maxCoeff()).exp();
      result[0] = own[index - first] + estimates.maxCoeff() + std::log(weights.mean());
      result[1] = std::sqrt((weights / weights.mean() - 1).square().mean() / (kChains - 1));
    }
  }

 private:
  /// The part of the known cells' energy that does not involve h.
  [[nodiscard]] double own_terms(const Row& row, int chain) const {
    double sum = 0;
    for (int column = 0; column < network_.columns(); ++column) {
      const Span& span = network_.spans[column];
      if (row.state(column) == kUnknown) continue;
      if (span.finite()) sum += network_.visible_bias[span.first + row.state(column)];
      for (int i = 0; !span.finite() && i < span.size; ++i) {
        const double value = block_.visible.values(span.first_real + i, chain);
        sum += maths::gaussian_term(value, network_.visible_bias[span.first + i]);
      }
    }
    return sum;
  }

  /// Gives the row to every chain. False if it has no unknown cell.
  bool load(const Row& row) {
    unknowns_.clear();
    for (int column = 0; column < network_.columns(); ++column) {
      if (row.state(column) == kUnknown) unknowns_.push_back(column);
    }
    if (unknowns_.empty()) return false;
    for (int chain = 0; chain < kChains; ++chain) block_.load(chain, row);
    block_.sum_fields();
    known_field_ = block_.fields.row(0);
    return true;
  }

  /// Gives the block's latent states to the downward pass.
  void pass_latents() {
    for (int chain = 0; chain < kChains; ++chain) {
      block_.write_latents(chain, bits_.data());
      downward_.load(chain, bits_.data());
    }
  }

  const Softmax& inputs_of(int column) {
    const Selection all = Selection::first(kChains);
    downward_.condition(column, column + 1, all);
    return downward_.logits(column, all);
  }

  /// The logarithm of the sum over an unknown cell, whose inputs are `weight` of the way from the
  /// start to these. It leaves the cell ready to be drawn.
  ByChain sum_cell(int column, const Softmax& inputs, float weight) {
    const Span& span = network_.spans[column];
    for (int k = 0; k < span.size; ++k) {
      OverSlots::Map(span.finite() ? softmax_.values(k) : row_of(block_.inputs, span.first + k)) =
          (1 - weight) * start_inputs_[span.first + k] + weight * OverSlots::Map(inputs.values(k));
    }
    if (!span.finite()) {
      const auto own = block_.inputs.middleRows(span.first, span.size).cast<double>();
      return maths::gaussian_log_mass(own).colwise().sum();
    }
    softmax_.prepare_draws(span.size, kChains);
    return (OverSlots::Map(softmax_.peak()) + OverSlots::Map(softmax_.total()).log())
        .cast<double>();
  }

  ByChain sum_unknowns(float weight) {
    pass_latents();
    ByChain sum = ByChain::Zero();
    for (const int column : unknowns_) sum += sum_cell(column, inputs_of(column), weight);
    return sum;
  }

  [[nodiscard]] ByChain latent_terms(const Vector& field) const {
    OverSlots sum = OverSlots::Zero();
    for (int unit = 0; unit < network_.hidden; ++unit)
      sum += field[unit] * block_.latents.row(unit);
    return sum.cast<double>();
  }

  double enumerate() {
    const std::int64_t count = std::int64_t{1} << network_.hidden;
    double peak = std::numeric_limits<double>::lowest();
    double total = 0;
    for (std::int64_t first = 0; first < count; first += kChains) {
      for (int unit = 0; unit < network_.hidden; ++unit) {
        for (int chain = 0; chain < kChains; ++chain) {
          block_.latents(unit, chain) = static_cast<float>(((first + chain) >> unit) & 1);
        }
      }
      ByChain terms = latent_terms(known_field_) + sum_unknowns(1);
      for (auto chain = count; chain < kChains; ++chain) terms[chain] = kExcluded;
      const double highest = std::max(peak, terms.maxCoeff());
      total = total * std::exp(peak - highest) + (terms - highest).exp().sum();
      peak = highest;
      if (first % 4096 == 0) team_.poll();
    }
    return peak + std::log(total);
  }

  /// One unbiased estimate of the mass from each chain, as a logarithm.
  ByChain anneal(Random random) {
    Vector start_field = known_field_;
    for (const int column : unknowns_) {
      const Span& span = network_.spans[column];
      for (int state = span.first; state < span.first + span.size; ++state) {
        start_field += summing_.typical[state] * network_.weights.row(state);
      }
    }
    const Vector field_change = known_field_ - start_field;
    for (int chain = 0; chain < kChains; ++chain) block_.seed(chain, random.bits());
    ByChain estimates = sum_unknowns(0) + sum_of_softplus(start_field.data(), network_.hidden);

    const auto steps = static_cast<float>(summing_.steps);
    for (int step = 0; step < summing_.steps; ++step) {
      const float before = static_cast<float>(step) / steps;
      const float after = static_cast<float>(step + 1) / steps;
      block_.sum_fields();
      for (int chain = 0; chain < kChains; ++chain) {
        block_.fields.row(chain) = (1 - before) * start_field + before * block_.fields.row(chain);
      }
      block_.activate();
      block_.draw_latents();
      pass_latents();
      estimates += (after - before) * latent_terms(field_change);
      for (const int column : unknowns_) {
        const Softmax& inputs = inputs_of(column);
        estimates -= sum_cell(column, inputs, before);
        estimates += sum_cell(column, inputs, after);
        if (network_.spans[column].finite()) block_.draw_finite(column, softmax_);
      }
      block_.draw_reals();
      if (step % 64 == 0) team_.poll();
    }
    return estimates;
  }

  const Network& network_;
  Summing summing_;
  Team& team_;
  Block block_;
  Downward downward_;  ///< it skips the latent units that are off, which are most
  Softmax softmax_;
  std::vector<std::uint8_t> bits_;
  Vector start_inputs_;
  Vector known_field_;
  std::vector<int> unknowns_;
};

}  // namespace

void log_masses(Shape shape, Parameters parameters, Cells cells, Summing summing,
                Randomness randomness, Execution execution, double* out) {
  Network network(shape, parameters);
  for (Span& span : network.spans) {
    if (span.coding.family == Family::kSoftplus) span.coding.family = Family::kGaussian;
  }
  const DownwardWeights weights(network);
  Team team(execution);
  // The few rows that estimate a partition function are each worth a thread.
  const int rows = cells.rows > 1024 ? kChains : 1;
  team.for_blocks(
      cells.rows, rows, [&](int /*thread*/) { return Masses(network, weights, summing, team); },
      [&](Masses& masses, std::int64_t first, int count) {
        masses.sum(cells, first, count, randomness, out);
      });
}

}  // namespace mdcrbm::cpu
