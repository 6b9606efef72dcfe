// Queries on rows with any set of unknown cells: exact where that is cheap, else from the pool
// and from collapsed Gibbs chains that the pool starts.
#pragma once

#include <array>
#include <string>
#include <unordered_map>
#include <vector>

#include "cpu/enumeration.h"
#include "cpu/weighing.h"

namespace mdcrbm::cpu {

/// One thread's working memory. Each method takes up to `kChains` consecutive rows, and gives a
/// row the same answer whatever the others are. An object that serves several queries must be given
/// each one's first row.
class Posterior {
 public:
  explicit Posterior(const Prepared& model);

  /// Call this before each method. Equal rows and masks share their work, which allocates, unless
  /// the caller keeps scratch so that its calls do not.
  Posterior& under(Execution execution);

  void complete(Cells cells, std::int64_t first, int count, Randomness randomness, State* out);
  void probabilities(Cells cells, std::int64_t first, int count, int column, float* out);
  void activations(Cells cells, std::int64_t first, int count, float* out);

 private:
  [[nodiscard]] bool enumerable(int sweeps) const;
  /// Copies the answer to an equal row, or else notes that `answer` is about to hold it.
  bool recall(const Row& row, float* answer, std::int64_t size);
  void forget();
  /// Sets a column of the selected chains to a draw given the members loaded in `downward_`.
  void start(Chains& chains, int column, const Selection& selection);
  /// Runs chains for the row last weighed, and calls `visit(chain, weight, softmax)` for each state
  /// that counts, with the conditionals of the row's hidden column. The weights sum to `share`.
  template <typename Visit>
  void average(const Row& row, float share, const Visit& visit);

  const Prepared& model_;
  const Network& network_;
  Chains rows_;     ///< one chain per row
  Chains samples_;  ///< all chains for one row
  Enumeration enumeration_;
  Weighing weighing_;
  Downward downward_;
  std::vector<int> unknowns_;
  Vector activations_;
  bool remembers_ = false;
  /// Where the answer to each costly row already stands, since queries on labels repeat rows.
  std::unordered_map<std::string, const float*> answers_;
};

}  // namespace mdcrbm::cpu
