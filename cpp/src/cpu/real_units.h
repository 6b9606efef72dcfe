// The distribution of a real-valued column's states, for chains across the lanes.
#pragma once

#include <vector>

#include "backend/maths/grid.h"
#include "cpu/network.h"
#include "cpu/packets.h"
#include "cpu/softmax.h"

namespace mdcrbm::cpu {

/// Averages the distribution of a column's states over latent states.
class GridMasses {
 public:
  explicit GridMasses(const Coding& coding);

  void clear() { sums_.setZero(); }
  /// `inputs` has a row of `kChains` for each of the column's units.
  void add(const float* inputs);
  void write(float* probabilities) const;

 private:
  void add_line(const float* inputs, int slot);
  void add_circle(const float* inputs, int slot);

  Coding coding_;
  std::vector<float> edges_;  ///< on the scale of the unit's input
  std::vector<maths::Ray> rays_;
  Matrix sums_;
};

}  // namespace mdcrbm::cpu
