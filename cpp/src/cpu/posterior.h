// Queries on rows with any set of unknown cells: exact where that is cheap, else from the pool
// and from collapsed Gibbs chains that the pool starts.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/answers.h"
#include "cpu/enumeration.h"
#include "cpu/weighing.h"

namespace mdcrbm::cpu {

/// One thread's working memory. Each method takes up to `kChains` consecutive rows, unless it says
/// otherwise, and gives a row the same answer whatever the others are. An object that serves
/// several queries must be given each one's first row.
class Posterior {
 public:
  /// Among so many rows, most find others with the same unknown cells to share the lanes with.
  static constexpr int kRowsToComplete = 512;

  explicit Posterior(const Prepared& model);

  /// Takes up to `kRowsToComplete` rows.
  void complete(Cells cells, std::int64_t first, int count, Randomness randomness, State* out);
  void probabilities(Cells cells, std::int64_t first, int count, int column, float* out);
  void activations(Cells cells, std::int64_t first, int count, float* out);

 private:
  /// How a row is to be completed.
  struct Plan {
    std::uint64_t likeness;  ///< sorts it next to rows with the same work
    std::int64_t row;
    Random random;
    int member;  ///< -1 if it needs none
    int sweeps;
  };
  using Starts = std::array<Weighing::Start, kStarts>;

  [[nodiscard]] bool enumerable(int sweeps) const;
  Plan plan(const Row& row, std::int64_t index, Random random);
  void follow(const Plan* plans, int count, Cells cells, State* out);
  /// Draws the unknown cells of the selected chains, given the members loaded in `downward_`. Only
  /// those that have sweeps can go on from there.
  void start(Chains& chains, const Selection& among, const BySlot<int>& sweeps);
  /// Runs `kChains` of the chains for a row. After each sweep that counts, it calls `visit` with
  /// the conditionals of the row's hidden column. Returns the chains' weights.
  template <typename Visit>
  BySlot<float> run(const Row& row, const Starts& starts, int round, int burn_in,
                    const Visit& visit);
  /// Both answer for a row that is not enumerated.
  void estimate_probabilities(const Row& row, float* out);
  void estimate_activations(const Row& row, float* out);

  const Prepared& model_;
  const Network& network_;
  Chains rows_;     ///< one chain per row
  Chains samples_;  ///< all chains for one row
  Enumeration enumeration_;
  Downward downward_;
  Weighing weighing_;
  std::vector<Unknown> unknowns_;
  std::vector<std::uint64_t> column_bits_;  ///< higher for wider columns
  std::vector<Plan> plans_;
  Vector activations_;
  Eigen::Array<float, Eigen::Dynamic, kChains, Eigen::RowMajor> by_chain_;  ///< a row per state
  Vector sums_;
  Vector squares_;
  Answers answers_;
};

}  // namespace mdcrbm::cpu
