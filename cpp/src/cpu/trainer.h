#pragma once

#include <memory>
#include <vector>

#include "backend/backend.h"
#include "cpu/contrastive.h"
#include "cpu/optimiser.h"

namespace mdcrbm::cpu {

/// Spreads the rows of each minibatch over threads.
class CpuTrainer final : public Trainer {
 public:
  CpuTrainer(Shape shape, Basis basis, Objective objective, Descent descent, Cells cells,
             Variables start);

  void train(Rows, int batch, const Step* steps, Randomness, Execution, double* scores) override;
  void score(Rows, Randomness, Execution, double* scores) override;
  void gradient(Rows, Randomness, Execution, Variables out) override;
  void read(Variables out, float* weights) const override;
  void write(Variables from) override { optimiser_->write(from); }
  void read_table(State* out) const override;
  void write_table(Cells cells, const float* row_weights, const State* drawn) override {
    table_.load(network_, cells, row_weights, drawn);
  }
  bool write_offsets(const float* offsets) override {
    table_.offsets = Matrix::Map(offsets, table_.states.rows(), network_.spans.back().size);
    return true;
  }
  std::int64_t read_memory(float* out) override;
  void write_memory(const float* memory, std::int64_t size) override;

 private:
  std::unique_ptr<Accumulator> new_accumulator();
  Parts accumulate(Rows rows, Randomness randomness, bool with_gradient, Team& team);
  /// Calls `use(parts, index)` for each batch, and sums the scores.
  template <typename Use>
  void for_batches(Rows rows, int batch, Randomness randomness, bool with_gradient, Team& team,
                   double* scores, const Use& use);

  Network network_;
  TrainingTable table_;
  Method method_;
  int gibbs_steps_;
  Fantasies fantasies_;
  std::unique_ptr<Optimiser> optimiser_;
  std::vector<std::unique_ptr<Accumulator>> accumulators_;  ///< by thread
};

}  // namespace mdcrbm::cpu
