// What every training method shares: the table, and the sums over a minibatch.
#pragma once

#include <cstdint>
#include <vector>

#include "backend/maths/training.h"
#include "cpu/network.h"
#include "cpu/packets.h"
#include "cpu/softmax.h"

namespace mdcrbm::cpu {

/// The trainer's copy of the table, row-major because rows are visited in random order.
struct TrainingTable {
  TrainingTable(const Network& network, Cells cells, Objective objective);

  /// See `Trainer::write_table`.
  void load(const Network& network, Cells cells, const float* weights, const State* drawn);

  [[nodiscard]] const std::int32_t* masks_of(std::int64_t row) const {
    return mask_of.size() > 0 ? &mask_of(row, 0) : nullptr;
  }
  /// Whether the table says anything of the cell.
  [[nodiscard]] bool observes(std::int64_t row, int column) const {
    return !empty(row, column) || (mask_of.size() > 0 && mask_of(row, column) >= 0);
  }
  [[nodiscard]] double weight_of(Rows rows) const;
  /// The finest scale at which no sum over `rows` can overflow.
  [[nodiscard]] float scale_for(Rows rows) const;

  Eigen::Array<State, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> states;
  Matrix values;  ///< of `Network::real_units`
  Eigen::Array<bool, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> empty;
  bool any_empty = false;
  /// As in `Cells`. It has no columns unless some cell has a mask.
  Eigen::Array<std::int32_t, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> mask_of;
  std::vector<float> masks;
  Vector row_weights;
  Vector reach;  ///< by row, the largest value that its units may add to a sum
  Vector column_weights;
  Matrix places;
  std::vector<bool> has_places;  ///< by column
  int contrasts;
  Matrix offsets;  ///< see `Trainer::write_offsets`; may be empty
};

/// Weighted sums over rows. They are kept in fixed point, so that they do not depend on which
/// thread took which rows.
struct Sums {
  static constexpr double kScoreScale = maths::kScoreScale;

  Tallies weights;
  Tallies visible_bias;
  Tallies hidden_bias;
  Tallies activations;
  Eigen::Array<std::int64_t, kScores, Eigen::Dynamic, Eigen::RowMajor> scores;
};

/// One thread's sums, and a method of adding to them.
class Accumulator {
 public:
  Accumulator(const Network& network, TrainingTable& table) : network_(network), table_(table) {}
  virtual ~Accumulator() = default;

  /// Gradients will be summed in units of 1 / `scale`, or not at all if it is zero.
  void reset(float scale);
  /// Adds up to `kChains` rows from `position` in their minibatch. It redraws their empty cells.
  virtual void add(Rows rows, std::int64_t position, Randomness randomness) = 0;
  [[nodiscard]] const Sums& sums() const { return sums_; }

 protected:
  /// `own` has each slot's state in the table. Slots that do not count have no weight.
  void normalise_and_score(int column, Softmax& logits, int slots, const BySlot<int>& own,
                           const BySlot<float>& weights);
  void add_score(Score score, int column, Floats weighted) {
    sums_.scores(score, column) += static_cast<std::int64_t>(sum_of(weighted) * Sums::kScoreScale);
  }

  const Network& network_;
  TrainingTable& table_;
  float scale_ = 0;
  Sums sums_;

 private:
  void score_places(int column, const Softmax& softmax, int slots, const BySlot<int>& own,
                    const BySlot<float>& weights);
};

}  // namespace mdcrbm::cpu
