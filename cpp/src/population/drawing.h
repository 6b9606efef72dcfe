// Whole households: recorded for training, or with all that is not known of them drawn.
#pragma once

#include <cstdint>
#include <vector>

#include "population/day.h"

namespace mdcrbm::population {

/// Whether the column can hold it.
bool is_cell(const Model& model, int column, double cell);

/// Throws `std::invalid_argument` unless the household has the model's shape and labels.
void check(const Model& model, const Household& household);

class Recording {
 public:
  /// No step keeps more than `most_rows`.
  Recording(const Context& context, std::size_t most_rows)
      : recorder_(context.layout, most_rows), walk_(context, recorder_), days_(walk_) {}

  void add(Household household, std::int64_t number);
  std::vector<Examples>& examples() { return recorder_.examples; }

 private:
  Recorder recorder_;
  Walk walk_;
  Days days_;
};

/// It belongs to one thread. A draw depends on the seed, the key and the household's cells alone.
class Drawing {
 public:
  Drawing(const Context& context, const Engines& engines)
      : drawer_(engines), walk_(context, drawer_), days_(walk_) {}

  void members(Household& household, std::uint64_t seed, std::uint64_t key);
  /// Draws whole days, or the cells that the given ones lack. The members must be complete.
  void days(Household& household, std::uint64_t seed, std::uint64_t key);

 private:
  /// The logarithm of the chance that an attempt gives the known cells.
  template <typename Attempt>
  double weigh(const Attempt& attempt, int number);

  Drawer drawer_;
  Walk walk_;
  Days days_;
  Household trial_;
};

}  // namespace mdcrbm::population
