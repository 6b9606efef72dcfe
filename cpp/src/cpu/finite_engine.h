#pragma once

#include "backend/backend.h"
#include "cpu/calibrator.h"
#include "cpu/prepared.h"

namespace mdcrbm::cpu {

/// For a model of finite columns. Spreads the rows of each query over threads.
class CpuEngine final : public Engine {
 public:
  CpuEngine(Shape shape, Parameters parameters, Pool pool) : model_(shape, parameters, pool) {}

  void sample(std::int64_t rows, Randomness, Execution, State* out) const override;
  void complete(Cells, Randomness, Execution, State* out) const override;
  void probabilities(Cells, int column, Execution, float* out) const override;
  void activations(Cells, Execution, float* out) const override;
  void sweep(Cells, Sweep, int sweeps, Randomness, Execution, State* out) const override;
  void draw_latents(Cells, Sweep, int sweeps, Randomness, Execution,
                    std::uint8_t* out) const override;
  void in_parts(std::int64_t rows, Execution, const RowWork&) const override;
  [[nodiscard]] const Calibrator* calibrator() const override { return &calibrator_; }

 private:
  Prepared model_;
  CpuCalibrator calibrator_{model_};
};

}  // namespace mdcrbm::cpu
