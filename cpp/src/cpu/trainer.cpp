#include "cpu/trainer.h"

#include <algorithm>
#include <utility>

#include "backend/require.h"
#include "cpu/adam.h"
#include "cpu/momentum.h"
#include "cpu/pseudo_likelihood.h"

namespace mdcrbm::cpu {
namespace {

constexpr int kScoringBatch = 1 << 16;

}  // namespace

CpuTrainer::CpuTrainer(Shape shape, Basis basis, Objective objective, Descent descent, Cells cells,
                       Variables start)
    : network_(shape),
      table_(network_, cells, objective),
      method_(objective.method),
      gibbs_steps_(objective.gibbs_steps) {
  network_.keeps_odds = method_ == Method::kPseudoLikelihood;
  if (descent.plain) {
    optimiser_ = std::make_unique<Momentum>(network_, basis, descent.momentum);
  } else {
    optimiser_ = std::make_unique<Adam>(network_, basis, descent);
  }
  optimiser_->write(start);
}

std::unique_ptr<Accumulator> CpuTrainer::new_accumulator() {
  if (method_ == Method::kPseudoLikelihood)
    return std::make_unique<PseudoLikelihood>(network_, table_);
  return std::make_unique<Contrastive>(network_, table_, gibbs_steps_,
                                       method_ == Method::kPersistent ? &fantasies_ : nullptr);
}

Parts CpuTrainer::accumulate(Rows rows, Randomness randomness, bool with_gradient, Team& team) {
  const float scale = table_.scale_for(rows);
  accumulators_.resize(team.threads());
  fantasies_.resize(std::max<std::size_t>(fantasies_.size(), rows.count / kChains + 1));
  Parts parts{std::vector<const Sums*>(team.threads()),
              static_cast<float>(1 / (scale * table_.weight_of(rows)))};
  team.for_blocks(
      rows.count, kChains,
      [&](int thread) -> Accumulator& {
        std::unique_ptr<Accumulator>& own = accumulators_[thread];
        if (!own) own = new_accumulator();
        own->reset(with_gradient ? scale : 0);
        parts.sums[thread] = &own->sums();
        return *own;
      },
      [&](Accumulator& own, std::int64_t first, int count) {
        own.add({count, rows.index + first}, first, randomness);
      });
  parts.sums.erase(std::remove(parts.sums.begin(), parts.sums.end(), nullptr), parts.sums.end());
  return parts;
}

template <typename Use>
void CpuTrainer::for_batches(Rows rows, int batch, Randomness randomness, bool with_gradient,
                             Team& team, double* scores, const Use& use) {
  decltype(Sums::scores) total;
  total.setZero(kScores, network_.columns());
  // Batches are evened out: a short last one would take a full step on a noisy gradient.
  const std::int64_t batches = (rows.count + batch - 1) / batch;
  for (std::int64_t index = 0; index < batches; ++index) {
    const std::int64_t first = rows.count * index / batches;
    const std::int64_t end = rows.count * (index + 1) / batches;
    const Parts parts =
        accumulate({end - first, rows.index + first}, randomness, with_gradient, team);
    for (const Sums* part : parts.sums) total += part->scores;
    use(parts, index);
  }
  Eigen::Array<double, kScores, Eigen::Dynamic, Eigen::RowMajor>::Map(
      scores, kScores, network_.columns()) = total.cast<double>() / Sums::kScoreScale;
}

void CpuTrainer::train(Rows rows, int batch, const Step* steps, Randomness randomness,
                       Execution execution, double* scores) {
  Team team(execution);
  for_batches(
      rows, batch, randomness, true, team, scores,
      [&](const Parts& parts, std::int64_t index) { optimiser_->step(parts, steps[index], team); });
}

void CpuTrainer::score(Rows rows, Randomness randomness, Execution execution, double* scores) {
  Team team(execution);
  for_batches(rows, kScoringBatch, randomness, false, team, scores,
              [](const Parts& /*parts*/, std::int64_t /*index*/) {});
}

void CpuTrainer::gradient(Rows rows, Randomness randomness, Execution execution, Variables out) {
  Team team(execution);
  optimiser_->gradient(accumulate(rows, randomness, true, team), out);
}

void CpuTrainer::read(Variables out, float* weights) const {
  optimiser_->read(out);
  Eigen::Map<Matrix>(weights, network_.states, network_.hidden) =
      network_.weights.topLeftCorner(network_.states, network_.hidden);
}

void CpuTrainer::read_table(State* out) const {
  Eigen::Map<Eigen::Array<State, Eigen::Dynamic, Eigen::Dynamic>>(
      out, table_.states.rows(), table_.states.cols()) = table_.states;
}

// Persistent chains start in order, so those that exist come first.
std::int64_t CpuTrainer::read_memory(float* out) {
  std::vector<float> all;
  for (const Memory& part : optimiser_->memory()) all.insert(all.end(), part.begin(), part.end());
  for (const std::optional<Visible>& started : fantasies_) {
    if (!started) break;
    const Visible& fantasy = *started;
    for (const BySlot<int>& states : fantasy.states)
      all.insert(all.end(), states.begin(), states.end());
    all.insert(all.end(), fantasy.values.data(), fantasy.values.data() + fantasy.values.size());
  }
  if (out != nullptr) std::copy(all.begin(), all.end(), out);
  return static_cast<std::int64_t>(all.size());
}

void CpuTrainer::write_memory(const float* memory, std::int64_t size) {
  const auto take = [&](auto* to, std::int64_t count) {
    require((size -= count) >= 0, "the memory is that of another trainer");
    std::copy_n(std::exchange(memory, memory + count), count, to);
  };
  for (Memory& part : optimiser_->memory()) take(part.data(), part.size());
  fantasies_.clear();
  while (size > 0) {
    Visible fantasy(network_);
    for (BySlot<int>& states : fantasy.states) take(states.data(), kChains);
    take(fantasy.values.data(), fantasy.values.size());
    for (const int column : network_.finite_columns) {
      const auto [low, high] =
          std::minmax_element(fantasy.states[column].begin(), fantasy.states[column].end());
      require(*low >= 0 && *high < network_.spans[column].size,
              "the memory is that of another trainer");
    }
    fantasies_.emplace_back(std::move(fantasy));
  }
}

}  // namespace mdcrbm::cpu
