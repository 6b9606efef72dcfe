// Tells the engine what known columns say of the unknown ones that they are looked up from.
#pragma once

#include <cstdint>
#include <utility>

#include "queries/constraints.h"

namespace mdcrbm {

/// A known district leaves its zone only the zones within it, and known tied columns leave only
/// the joint states that have them. If no joint state has them all, the nearest ones are left.
class Masking {
 public:
  /// All three must outlive this.
  Masking(const Logic& logic, const Terms& terms, Deduced& deduced);

  /// Returns whether that settled a part of some formula.
  bool mask_sources();
  /// Adds the limits and the shift.
  void finish();

 private:
  /// What a set of known cells leaves of a source.
  struct Finding {
    State state;        ///< unknown if several are left
    std::int32_t mask;  ///< -1 if one is left, or all are
    float misfit;
    int contradicted;    ///< a column that had to be disregarded, or -1
    std::size_t agreed;  ///< into `agreed_`
  };
  /// Stand for the entries of the states that are left, if those differ.
  static constexpr int kSomeInner = -3;
  static constexpr int kNoneInner = -4;

  bool mask_source(int source);
  /// What a lookup gives for all the states that are left, or how they differ.
  static int agreed_entry(const Lookup& lookup, const List<float>& scores, std::ptrdiff_t best);
  Finding find(int source, std::int64_t row);
  /// Both add what the row's cell says of each state of the source.
  void weigh_filled(const Lookup& lookup, std::int64_t row, List<float>& scores) const;
  void weigh_empty(const Lookup& lookup, std::int64_t row, List<float>& scores) const;
  /// Applies a finding to a row, and returns whether that settled a part.
  bool apply(int source, const Finding& finding, std::int64_t row);
  /// 0 for the states of a column that can meet the limits on `limited`, which it holds or is.
  [[nodiscard]] List<float> allowed(int limited) const;
  void mask_limited(int column);
  void add_to_masks(int column, const float* addition);
  std::int32_t& mask_of(int column, std::int64_t row);

  const Logic& logic_;
  const Terms& terms_;
  Deduced& deduced_;
  Table& table_;
  /// 1 where a cell of a column with skips was empty. The table then has it as unknown.
  Grid<State> empty_;
  List<int> agreed_;
  List<float> open_misfit_;  ///< of the sources that stay unknown, and may be looked at again
};

}  // namespace mdcrbm
