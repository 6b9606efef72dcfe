#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <numeric>

#include "backend/backend.h"
#include "backend/maths/finite_units.h"
#include "backend/random.h"
#include "cpu/network.h"
#include "cpu/softmax.h"

namespace mdcrbm::cpu {

/// How many of a column's states a mask leaves. One that is null, or would leave none, leaves all.
inline int count_open(const float* mask, int size) {
  if (mask == nullptr) return size;
  int count = 0;
  for (int state = 0; state < size; ++state) count += static_cast<int>(mask[state] > kExcluded);
  return count > 0 ? count : size;
}

/// Lists those states, and returns their number. `out` must have room for all.
inline int list_open(const float* mask, int size, int* out) {
  int count = 0;
  for (int state = 0; mask != nullptr && state < size; ++state) {
    out[count] = state;
    count += static_cast<int>(mask[state] > kExcluded);
  }
  if (count > 0) return count;
  std::iota(out, out + size, 0);
  return size;
}

inline std::uint64_t hash_of(const float* mask, int size) {
  std::uint64_t hash = 0;
  for (std::uint64_t state = 0; state < static_cast<std::uint64_t>(size); ++state) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, mask + state, sizeof bits);
    hash += scramble((state + 1) << 32U | bits);
  }
  return hash;
}

/// One row of a table.
struct Row {
  const State* states;
  const float* leans;
  std::int64_t stride;
  int hidden_column = -1;  ///< counts as unknown, whatever its cell holds
  const std::int32_t* mask_of = nullptr;
  const float* masks = nullptr;

  static Row of(Cells cells, std::int64_t row, int hidden_column = -1) {
    const auto at_row = [row](const auto* column) {
      return column != nullptr ? column + row : nullptr;
    };
    return {cells.states + row, at_row(cells.leans),   cells.rows,
            hidden_column,      at_row(cells.mask_of), cells.masks};
  }

  /// Null if the cell is not limited.
  [[nodiscard]] const float* mask(int column) const {
    if (masks == nullptr || mask_of == nullptr) return nullptr;
    if (mask_of[column * stride] < 0) return nullptr;
    return masks + mask_of[column * stride];
  }
  [[nodiscard]] State state(int column) const {
    return column == hidden_column ? kUnknown : states[column * stride];
  }
  [[nodiscard]] float lean(int column) const {
    return leans != nullptr && state(column) != kUnknown ? leans[column * stride] : 0.0F;
  }

  /// Adds the cell's mask, if it has one, to one slot of its column's logits.
  void restrict(int column, int size, Softmax& logits, int slot) const {
    const float* limits = mask(column);
    for (int state = 0; limits != nullptr && state < size; ++state) {
      logits.values(state)[slot] += limits[state];
    }
  }

  /// The state that a cell leans towards.
  [[nodiscard]] int neighbour(const Network& network, int column) const {
    return maths::neighbour(state(column), lean(column), network.spans[column].ladder);
  }

  /// Calls `visit(column, state, share)` for the one or two states of each known cell.
  template <typename Visit>
  void for_each_known(const Network& network, const Visit& visit) const {
    for (int column = 0; column < network.columns(); ++column) {
      const int own = state(column);
      if (own == kUnknown) continue;
      const float share = std::abs(lean(column));
      visit(column, own, 1 - share);
      if (share != 0) visit(column, neighbour(network, column), share);
    }
  }
};

}  // namespace mdcrbm::cpu
