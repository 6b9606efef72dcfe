// The pool's members that conditional queries weigh, and how well each suits each state.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "backend/maths/queries.h"
#include "cpu/downward.h"
#include "cpu/halves.h"

namespace mdcrbm::cpu {

using maths::kCandidateChunk;

/// `std::call_once` is too slow to ask for every cell, and in libc++ it synchronises where the
/// thread sanitiser cannot see.
class Once {
 public:
  template <typename Work>
  void run(const Work& work) {
    if (done_.load(std::memory_order_acquire)) return;
    const std::scoped_lock lock(lock_);
    if (!done_.load(std::memory_order_relaxed)) work();
    done_.store(true, std::memory_order_release);
  }

 private:
  std::atomic<bool> done_{false};
  std::mutex lock_;
};

/// Each part is built on first use, since a query seldom needs more than a few columns. All memory
/// is set aside at the start. It is safe to share.
class Candidates {
 public:
  /// What a state's row of fits comes to.
  struct Summary {
    double scale;  ///< turns a fit into P(state | member)
    float peak;
    float mean;     ///< by the members' weights, as a share of the peak
    float members;  ///< their effective number, given the state
  };
  /// Each member comes as often as it is likely given the state.
  struct List {
    const std::uint16_t* members;
    int size;
  };

  /// The network and the pool must outlive this.
  Candidates(const Network& network, Pool pool);

  /// How many members a query weighs at most, in whole chunks. Lists reach beyond them.
  static int weighed(const Network& network, std::int64_t pool_size);

  /// Must precede any use of the column's states. It may overwrite what `spare` holds.
  void prepare(int column, Downward& spare) const;
  /// States are counted over all columns.
  [[nodiscard]] const Halves* fits(int state) const { return row_of(fits_, state); }
  [[nodiscard]] const Summary& summary(int state) const { return summaries_[state]; }
  [[nodiscard]] List list(int state) const;

  /// At most 1, and 0 where there is no member.
  [[nodiscard]] const Halves* weights() const { return row_of(fits_, network_.states); }
  /// One over a fixed uniform number, for each member that is weighed.
  [[nodiscard]] const Vector& luck() const { return luck_; }

 private:
  void fill_fits(int first_column, int end_column, Downward& pass) const;
  void summarise(int state) const;
  void fill_list(int state) const;
  [[nodiscard]] int list_size(int state) const;

  const Network& network_;
  Pool pool_;
  int count_;
  int padded_;
  Vector luck_;
  float total_weight_ = 0;
  /// Narrow columns are built together. By column, the first of its section.
  std::vector<int> section_;
  mutable std::vector<Once> prepared_;
  mutable std::vector<Once> listed_;
  mutable HalvesMatrix fits_;
  mutable std::vector<Summary> summaries_;
  mutable Eigen::Array<std::uint16_t, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> lists_;
};

}  // namespace mdcrbm::cpu
