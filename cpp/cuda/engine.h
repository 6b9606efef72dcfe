// Chooses the kernel for each query.
#pragma once

#include <mutex>
#include <numeric>

#include "block_estimate.h"

namespace mdcrbm::cuda {

class CudaEngine final : public Engine, public Calibrator {
 public:
  CudaEngine(Shape shape, Parameters parameters, Pool pool)
      : network_(shape, true, true),
        bits_(pool.bits, pool.size * bytes_for(shape.hidden)),
        weights_(pool.weights, pool.size),
        aliases_(maths::aliases_of(pool)),
        pool_{static_cast<int>(pool.size),
              bytes_for(shape.hidden),
              bits_.data(),
              weights_.data(),
              aliases_.data(),
              maths::candidate_count(pool.size, network_.view.states),
              nullptr},
        thin_pool_(maths::is_thin(pool)) {
    network_.write(parameters);
  }

  void sample(std::int64_t rows, Randomness randomness, Execution execution,
              State* out) const override {
    const int sweeps = finite() ? static_cast<int>(thin_pool_) : maths::kFreeSweeps;
    stream(network_, SampleFromPool{pool_, sweeps}, unknown(rows), randomness, execution, table(),
           out);
  }

  void complete(Cells cells, Randomness randomness, Execution execution,
                State* out) const override {
    if (finite()) {
      stream(network_, Complete{weighable(cells, -1)}, cells, randomness, execution,
             table(maths::kCandidateChunk), out);
    } else {
      stream(network_, SampleFromPool{pool_, maths::kClampedSweeps}, cells, randomness, execution,
             table(), out);
    }
  }

  void probabilities(Cells cells, int column, Execution execution, float* out) const override {
    estimate(cells, column, network_.spans[column].coding.states, execution, out);
  }

  void activations(Cells cells, Execution execution, float* out) const override {
    estimate(cells, -1, network_.view.hidden, execution, out);
  }

  void sweep(Cells cells, Sweep kind, int sweeps, Randomness randomness, Execution execution,
             State* out) const override {
    stream(network_, Advance{finite() ? kind : Sweep::kBlock, sweeps},
           {cells.rows, cells.states, nullptr}, randomness, execution, table(), out);
  }

  void draw_latents(Cells cells, Sweep kind, int sweeps, Randomness randomness, Execution execution,
                    std::uint8_t* out) const override {
    stream(network_, Advance{finite() ? kind : Sweep::kBlock, sweeps},
           {cells.rows, cells.states, nullptr}, randomness, execution, {pool_.bytes}, out);
  }

  [[nodiscard]] const Calibrator* calibrator() const override { return finite() ? this : nullptr; }

  void expect(Statistics statistics, Execution execution, float* out) const override {
    const Buffer<std::int32_t> column(statistics.column, statistics.count);
    const Buffer<std::int32_t> source(statistics.source, statistics.count);
    const Buffer<float> scores(statistics.scores, statistics.all_scores);
    const Statistics on_device{statistics.count, column.data(), source.data(), scores.data(),
                               statistics.all_scores};
    stream(network_, Expect{pool_, on_device}, unknown(pool_.size), {}, execution,
           {1, statistics.count}, out);
  }

  // Sums over fixed blocks, added in order, do not depend on the grid.
  void shift_pool(const float* shift, Execution execution, double* weights,
                  double* totals) const override {
    constexpr std::int64_t kMostPartialSums = 1 << 20;
    const std::int64_t states = network_.view.states;
    const auto block = static_cast<int>(pool_.size * states / kMostPartialSums + 1);
    const std::int64_t blocks = (pool_.size + block - 1) / block;
    const Buffer<float> shifts(shift, states);
    std::vector<double> results(blocks * (states + block));
    stream(network_, ShiftPool{pool_, shifts.data(), block}, unknown(blocks), {}, execution,
           {states + block}, results.data());
    std::fill_n(totals, states, 0);
    for (std::int64_t i = 0; i < blocks; ++i) {
      const double* own = &results[i * (states + block)];
      std::transform(own, own + states, totals, totals, std::plus<>());
      std::copy_n(own + states, std::min<std::int64_t>(block, pool_.size - i * block),
                  weights + i * block);
    }
  }

 private:
  static Cells unknown(std::int64_t rows) { return {rows, nullptr, nullptr}; }
  [[nodiscard]] bool finite() const { return network_.view.reals == 0; }
  [[nodiscard]] Plan table(std::size_t far_floats = 0) const {
    return {1, network_.view.columns, 1, far_floats};
  }

  void estimate(Cells cells, int column, int size, Execution execution, float* out) const {
    if (finite()) {
      const Members pool = weighable(cells, column);
      const std::size_t scores = pool.log_likelihoods != nullptr ? pool.candidates : 0;
      stream(network_, Estimate{pool, column}, cells, {}, execution, {size, 1, 1, scores}, out);
      return;
    }
    Buffer<float> edges;
    Buffer<maths::Ray> rays;
    std::vector<int> first_ray(size + 1);
    if (column >= 0 && !network_.spans[column].finite()) {
      const std::vector<maths::Ray> all = maths::rays_of(network_.spans[column].coding);
      for (const maths::Ray& ray : all) ++first_ray[ray.state + 1];
      std::partial_sum(first_ray.begin(), first_ray.end(), first_ray.begin());
      edges.assign(maths::edges_of(network_.spans[column].coding));
      rays.assign(all);
    }
    const Buffer<int> offsets(first_ray);
    stream(network_, BlockEstimate{pool_, column, edges.data(), rays.data(), offsets.data()}, cells,
           {}, execution, {size}, out);
  }

  /// The pool, with its candidates scored if some row could have several unknown cells.
  Members weighable(Cells cells, int hidden_column) const {
    int incomplete = 0;
    for (int column = 0; column < network_.view.columns && incomplete < 2; ++column) {
      const State* end = cells.states + (column + 1) * cells.rows;
      incomplete += static_cast<int>(column == hidden_column ||
                                     std::find(end - cells.rows, end, kUnknown) != end);
    }
    Members pool = pool_;
    if (incomplete < 2) return pool;
    const std::lock_guard lock(scoring_);
    if (log_likelihoods_.size() == 0) {
      Buffer<float> table;
      table.resize(static_cast<std::size_t>(pool.candidates) * network_.view.states);
      Launcher<ScoreCandidates> launch(Workspace::bytes(network_.view));
      launch({network_.view, pool, table.data()}, pool.candidates);
      finish();
      log_likelihoods_ = std::move(table);
    }
    pool.log_likelihoods = log_likelihoods_.data();
    return pool;
  }

  DeviceNetwork network_;
  Buffer<std::uint8_t> bits_;
  Buffer<float> weights_;
  Buffer<maths::Alias> aliases_;
  Members pool_;
  bool thin_pool_;
  mutable std::mutex scoring_;
  mutable Buffer<float> log_likelihoods_;
};

}  // namespace mdcrbm::cuda
