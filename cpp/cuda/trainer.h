// Plans minibatches on the host, and runs hundreds of them in each launch.
#pragma once

#include "backend/require.h"
#include "contrastive.h"
#include "device_optimiser.h"
#include "pseudo_likelihood.h"

namespace mdcrbm::cuda {

/// Many minibatches in one cooperative launch, whose warps all meet between the phases of a step.
template <typename Gradient>
struct Train {
  Network network;
  Gradient gradient;
  Optimiser optimiser;
  const Batch* batches;
  int count;
  bool steps;

  MDCRBM_DEVICE void operator()(Warp warp) const {
    Chain chain(network, warp);
    for (int i = 0; i < count; ++i) {
      gradient(chain, batches[i], warp);
      sync_grid();
      if (steps) optimiser.step(network, gradient.sums, batches[i], warp);
    }
  }
};

class CudaTrainer final : public Trainer {
 public:
  CudaTrainer(Shape shape, Basis basis, Objective objective, Descent descent, Cells cells,
              Variables start)
      : method_(objective.method),
        gibbs_steps_(objective.gibbs_steps),
        contrasts_(objective.contrasts),
        network_(shape, pseudo(), !pseudo()),
        optimiser_(network_.view, basis, descent),
        table_(network_, cells, objective.row_weights, nullptr),
        masks_(objective.masks, objective.mask_floats),
        column_weights_(objective.column_weights, shape.columns),
        all_column_weights_(std::accumulate(objective.column_weights,
                                            objective.column_weights + shape.columns, 0.0F)),
        places_(objective.places, std::size_t{3} * network_.view.states) {
    std::vector<std::uint8_t> has_places;
    for (const Span& span : network_.spans) {
      const float* first = objective.places + std::ptrdiff_t{3} * span.first;
      has_places.push_back(static_cast<std::uint8_t>(std::any_of(
          first, first + std::ptrdiff_t{3} * span.size, [](float x) { return x != 0; })));
    }
    has_places_.assign(has_places);
    CudaTrainer::write(start);
  }

  void train(Rows rows, int batch, const Step* steps, Randomness randomness, Execution execution,
             double* scores) override {
    run(rows, batch, steps, true, randomness, execution);
    read_scores(scores);
  }

  void score(Rows rows, Randomness randomness, Execution execution, double* scores) override {
    constexpr int kScoringBatch = 1 << 14;
    run(rows, kScoringBatch, nullptr, false, randomness, execution);
    read_scores(scores);
  }

  void gradient(Rows rows, Randomness randomness, Execution execution, Variables out) override {
    const Network& network = network_.view;
    const float to_mean =
        run(rows, std::max<std::int64_t>(rows.count, 1), nullptr, true, randomness, execution);
    const std::vector<std::int32_t> tallies = tallies_.read();
    const Sums sums = sums_in(tallies_.data());
    const auto mean = [&](const std::int32_t* on_device) {
      return to_mean * static_cast<float>(tallies[on_device - tallies_.data()]);
    };
    for (int k = 0; k < network.states; ++k) out.visible_bias[k] = mean(sums.visible_bias + k);
    for (int j = 0; j < network.hidden; ++j) out.hidden_bias[j] = mean(sums.hidden_bias + j);
    for (int row = 0; row < optimiser_.view.coefficient_rows; ++row) {
      for (int j = 0; j < network.hidden; ++j) {
        float sum = 0;
        for (int term = optimiser_.transposed.first_term[row];
             term < optimiser_.transposed.first_term[row + 1]; ++term) {
          sum += optimiser_.transposed.factor[term] *
                 mean(sums.weights + network.at(optimiser_.transposed.state[term], j));
        }
        *out.coefficients++ = sum;
      }
    }
  }

  void read(Variables out, float* weights) const override {
    network_.unpad(optimiser_.coefficients.read(), out.coefficients);
    network_.read(weights, out.visible_bias, out.hidden_bias);
  }

  void write(Variables from) override {
    optimiser_.coefficients.assign(
        network_.padded(from.coefficients, optimiser_.view.coefficient_rows));
    network_.write_biases(from.visible_bias, from.hidden_bias);
    Launcher<Expand>()({network_.view, optimiser_.view}, network_.view.states);
  }

  void read_table(State* out) const override { table_.read(out); }
  void write_table(Cells cells, const float* row_weights, const State* drawn) override {
    table_ = TrainingTable(network_, cells, row_weights, drawn);
  }

  // The number of steps, the optimiser's averages, and the persistent chains.
  std::int64_t read_memory(float* out) override {
    const std::size_t averages = optimiser_.memory.size();
    const std::size_t chains = resumed_ * fantasy_size();
    if (out != nullptr) {
      *out = steps_;
      download(out + 1, optimiser_.memory.data(), averages * sizeof(float));
      if (chains > 0) download(out + 1 + averages, fantasies_.data(), chains * sizeof(float));
    }
    const std::size_t size = 1 + averages + chains;
    return static_cast<std::int64_t>(size);
  }

  void write_memory(const float* memory, std::int64_t size) override {
    const std::size_t averages = optimiser_.memory.size();
    const std::int64_t chains = size - 1 - static_cast<std::int64_t>(averages);
    bool fits = chains >= 0 && chains % fantasy_size() == 0;
    for (std::int64_t at = size - chains; fits && at < size; at += fantasy_size()) {
      for (int column = 0; column < network_.view.columns; ++column) {
        const Span& span = network_.spans[column];
        const float state = memory[at + column];
        const int states = span.finite() ? span.size : kUnknown + 1;
        fits = fits && state >= 0 && state < static_cast<float>(states);
      }
    }
    require(fits, "the memory is that of another trainer");
    steps_ = *memory;
    optimiser_.memory.assign(memory + 1, averages);
    fantasies_.assign(memory + 1 + averages, chains);
    resumed_ = static_cast<int>(chains / fantasy_size());
  }

 private:
  [[nodiscard]] bool pseudo() const { return method_ == Method::kPseudoLikelihood; }
  [[nodiscard]] std::int64_t fantasy_size() const {
    return network_.view.columns + network_.view.reals;
  }

  [[nodiscard]] Sums sums_in(std::int32_t* tallies) const {
    const Network& network = network_.view;
    return {tallies, tallies + network.at(network.states + 2), tallies + network.at(network.states),
            tallies + network.at(network.states + 1), scores_.data()};
  }

  void read_scores(double* out) const {
    for (const std::int64_t sum : scores_.read()) {
      *out++ = static_cast<double>(sum) / maths::kScoreScale;
    }
  }

  /// Returns the last batch's `to_mean`.
  float run(Rows rows, std::int64_t batch, const Step* steps, bool with_gradient,
            Randomness randomness, Execution execution) {
    const Network& network = network_.view;
    const std::int64_t widest = std::min(batch, rows.count);
    scores_.zeros(std::size_t{kScores} * network.columns);
    const Sums sums = sums_in(tallies_.zeros(network.at(network.states + 2) + network.states));
    const Accumulator shared{{}, randomness, sums, places_.data(), has_places_.data()};
    const Pass pass{rows, batch, steps, with_gradient, execution};
    if (pseudo()) {
      return run(pass,
                 PseudoLikelihood{
                     shared, contrasts_, column_weights_.data(), fields_.resize(network.at(widest)),
                     field_gradients_.resize(network.at(widest)), own_slopes_.resize(widest)},
                 widest * network.columns);
    }
    const bool persists = method_ == Method::kPersistent && with_gradient;
    if (persists && widest > resumed_) {
      std::vector<float> chains = fantasies_.read();
      chains.resize(widest * fantasy_size());
      fantasies_.assign(chains);
    }
    return run(pass, Contrastive{shared, gibbs_steps_, persists ? fantasies_.data() : nullptr},
               widest);
  }

  struct Pass {
    Rows rows;
    std::int64_t batch;
    const Step* steps;
    bool with_gradient;
    Execution execution;
  };

  // A launch does not wait for its kernel, so the next one is planned while it runs. Batches are
  // evened out: a short last one would take a full step on a noisy gradient.
  template <typename Gradient>
  float run(const Pass& pass, Gradient gradient, std::int64_t tasks) {
    constexpr std::int64_t kWeightsReadPerLaunch = std::int64_t{1} << 34;
    constexpr std::size_t kMostBatchesPerLaunch = 4096;
    const Network& network = network_.view;
    const std::int64_t most_rows = std::min(
        kWeightsReadPerLaunch / network.at(network.states) / gibbs_steps_, table_.most_rows());
    const std::int64_t batches = (pass.rows.count + pass.batch - 1) / pass.batch;
    Launcher<Train<Gradient>> launch(Workspace::bytes(network));
    std::vector<Batch> planned;
    for (std::int64_t index = 0; index < batches;) {
      Rows sent{0, pass.rows.index + pass.rows.count * index / batches};
      planned.clear();
      do {
        const auto count = static_cast<int>(pass.rows.count * (index + 1) / batches -
                                            pass.rows.count * index / batches);
        planned.push_back(plan(pass, index, sent, count));
        sent.count += count;
      } while (++index < batches && sent.count < most_rows &&
               planned.size() < kMostBatchesPerLaunch);
      gradient.rows = table_.send(sent, masks_.data());
      launch({network, gradient, optimiser_.view, batches_.assign(planned),
              static_cast<int>(planned.size()), pass.steps != nullptr},
             std::max<std::int64_t>(tasks, network.states), true);
      table_.receive(sent);
      if (pass.execution.poll != nullptr) pass.execution.poll();
    }
    finish();
    return planned.empty() ? 0 : planned.back().to_mean;
  }

  /// The batch of the `count` rows that follow those in `sent`.
  Batch plan(const Pass& pass, std::int64_t index, Rows sent, int count) {
    Batch batch{sent.count, count, resumed_, 0, 0, {}, {}};
    if (!pass.with_gradient) return batch;
    double weight = 0;
    double reach = 0;
    for (int i = 0; i < count; ++i) {
      const float* numbers = table_.numbers(sent.index[sent.count + i]);
      weight += numbers[TrainingRows::kWeight];
      reach += numbers[TrainingRows::kWeight] * numbers[TrainingRows::kReach];
    }
    batch.scale = maths::gradient_scale(reach, all_column_weights_);
    batch.to_mean = static_cast<float>(1 / (batch.scale * weight));
    if (method_ == Method::kPersistent) resumed_ = std::max(resumed_, count);
    if (pass.steps == nullptr) return batch;
    batch.step = pass.steps[index];
    batch.adam = maths::AdamStep::of(++steps_, batch.step.rate, batch.to_mean);
    return batch;
  }

  Method method_;
  int gibbs_steps_;
  int contrasts_;
  DeviceNetwork network_;
  DeviceOptimiser optimiser_;
  TrainingTable table_;
  Buffer<float> masks_;
  Buffer<float> column_weights_;
  float all_column_weights_;
  Buffer<float> places_;
  Buffer<std::uint8_t> has_places_;

  float steps_ = 0;  ///< stops growing long after it has ceased to matter
  Buffer<float> fantasies_;
  int resumed_ = 0;

  Buffer<Batch> batches_;
  Buffer<std::int32_t> tallies_;
  Buffer<std::int64_t> scores_;
  Buffer<float> fields_;
  Buffer<std::int32_t> field_gradients_;
  Buffer<std::int32_t> own_slopes_;
};

}  // namespace mdcrbm::cuda
