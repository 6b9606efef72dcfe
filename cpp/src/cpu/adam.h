// Adam on centred parameters, with a proximal sparsity penalty.
//
// The network keeps plain biases. A step is taken as if visible and latent units had their means
// subtracted, which is far better conditioned, and is then translated back.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/optimiser.h"

namespace mdcrbm::cpu {

class Adam final : public Optimiser {
 public:
  Adam(Network& network, Basis basis, Descent descent);

  void step(const Parts& parts, Step settings, Team& team) override;
  std::vector<Memory> memory() override;

 private:
  struct Moments {
    Matrix mean;
    Matrix square;
  };

  void gather_column(const Parts& parts, int column);
  void step_coefficients(int row, float* spare);
  void step_biases(int column);
  /// Turns `gradient` into the step to take, and returns each entry's own learning rate.
  Floats adapt(Floats& gradient, float* mean, float* square) const;
  /// Recomputes a column's weights from its coefficients, keeping the centred biases as they are.
  void expand_centred(int column);

  std::vector<int> widest_first_;
  Vector state_shares_;
  Vector penalty_;
  float penalty_taper_;

  Moments coefficient_moments_;
  Moments visible_moments_;  ///< a row per column
  Moments hidden_moments_;
  Vector mean_activations_;
  float steps_ = 0;  ///< stops growing long after it has ceased to matter

  // The step in progress. Each task writes to its own rows.
  maths::AdamStep rule_{};
  float penalty_scale_ = 0;
  Matrix weight_gradient_;
  Matrix visible_gradient_;
  Vector hidden_gradient_;
  Matrix hidden_shift_;
};

}  // namespace mdcrbm::cpu
