// Unconditional Gibbs sampling of a few chains at once.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/prepared.h"

namespace mdcrbm::cpu {

/// One thread's working memory. It holds up to `kChains` consecutive rows at a time.
class Gibbs {
 public:
  explicit Gibbs(const Prepared& model);

  void start_from_pool(std::int64_t first, int count, Randomness randomness);
  void start_from_rows(Cells cells, std::int64_t first, int count, Randomness randomness);
  void sweep(Sweep kind);

  /// Both write to the rows that the chains were started for.
  void write_states(State* table, std::int64_t rows) const;
  void draw_latents(std::uint8_t* table);

 private:
  void select(std::int64_t first, int count, Randomness randomness);
  void draw_columns();
  void sum_fields();

  const Prepared& model_;
  Chains chains_;
  Downward downward_;
  std::int64_t first_ = 0;
  Selection selection_;
  Eigen::Array<State, kChains, Eigen::Dynamic, Eigen::RowMajor> states_;
  std::vector<std::uint8_t> bits_;
};

}  // namespace mdcrbm::cpu
