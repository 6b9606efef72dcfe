#pragma once

#include "backend/backend.h"
#include "cpu/prepared.h"

namespace mdcrbm::cpu {

/// For a model with real-valued units, which only block Gibbs chains can serve.
class BlockEngine final : public Engine {
 public:
  BlockEngine(Shape shape, Parameters parameters, Pool pool) : model_(shape, parameters, pool) {}

  void sample(std::int64_t rows, Randomness, Execution, State* out) const override;
  void complete(Cells, Randomness, Execution, State* out) const override;
  void probabilities(Cells, int column, Execution, float* out) const override;
  void activations(Cells, Execution, float* out) const override;
  void sweep(Cells, Sweep, int sweeps, Randomness, Execution, State* out) const override;
  void draw_latents(Cells, Sweep, int sweeps, Randomness, Execution,
                    std::uint8_t* out) const override;

 private:
  Prepared model_;
};

}  // namespace mdcrbm::cpu
