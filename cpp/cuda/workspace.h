// One row in a warp's scratch memory.
#pragma once

#include "backend/maths/finite_units.h"
#include "backend/maths/queries.h"
#include "backend/maths/real_units.h"
#include "network.h"

namespace mdcrbm::cuda {

/// A lane writes every 32nd latent unit, and waits before it reads another. Every lane reads the
/// remaining arrays, so a method that writes them waits for the warp before and after.
struct Workspace {
  MDCRBM_SHARED Workspace(const Network& model, Carver&& carver)
      : network(model),
        field(carver.take<float>(model.width)),
        against(carver.take<float>(model.width)),
        on(carver.take<float>(model.width)),
        off(carver.take<float>(model.width)),
        active(carver.take<int>(model.hidden)),
        inputs(carver.take<float>(model.states)),
        cells(carver.take<int>(model.columns)),
        leans(carver.take<float>(model.columns)),
        masks(carver.take<const float*>(model.columns)),
        free(carver.take<int>(model.columns)),
        values(carver.take<float>(model.reals)),
        starts(carver.take<int>(maths::kStarts)) {}

  static std::size_t bytes(const Network& model) {
    Carver carver(nullptr);
    const Workspace measured(model, static_cast<Carver&&>(carver));
    return carver.used();
  }

  /// Frees the row's unknown cells, among which `hidden_column` counts whatever it holds.
  MDCRBM_DEVICE void load(const Cells& table, std::int64_t row, int hidden_column = -1) {
    sync_warp();
    for (int column = lane(); column < network.columns; column += kLanes) {
      const Span& span = network.spans[column];
      const std::int64_t at = column * table.rows + row;
      const bool shown = table.states != nullptr && column != hidden_column;
      const int state = shown ? table.states[at] : kUnknown;
      const float lean = state != kUnknown && table.leans != nullptr ? table.leans[at] : 0;
      const bool masked = table.masks != nullptr && table.mask_of[at] >= 0;
      cells[column] = state;
      leans[column] = lean;
      masks[column] = masked ? table.masks + table.mask_of[at] : nullptr;
      if (span.finite()) continue;
      const auto units = maths::values_at(span.coding, static_cast<float>(state) + lean);
      values[span.first_real] = state != kUnknown ? units[0] : 0;
      if (span.size == 2) values[span.first_real + 1] = state != kUnknown ? units[1] : 0;
    }
    free_where([&](int column) { return cells[column] == kUnknown; });
  }

  /// Writes one row of a column-major table.
  MDCRBM_DEVICE void write(State* cell, std::int64_t stride) const {
    for (int column = lane(); column < network.columns; column += kLanes) {
      cell[column * stride] = state(column);
    }
  }

  /// A real value that has been drawn is put on its grid only here.
  [[nodiscard]] MDCRBM_DEVICE State state(int column) const {
    const Span& span = network.spans[column];
    if (span.finite() || cells[column] != kUnknown) return static_cast<State>(cells[column]);
    return maths::state_of(span.coding, values[span.first_real],
                           values[span.first_real + span.size - 1]);
  }

  /// Lists the numbers below `size` that pass a test, in order, and returns how many they are.
  template <typename Test>
  MDCRBM_DEVICE static int list_where(int size, int* list, const Test& test) {
    int count = 0;
    for (int first = 0; first < size; first += kLanes) {
      const bool passes = first + lane() < size && test(first + lane());
      const unsigned votes = ballot(passes);
      if (passes) list[count + count_bits(votes & ((1U << lane()) - 1))] = first + lane();
      count += count_bits(votes);
    }
    sync_warp();
    return count;
  }

  template <typename Test>
  MDCRBM_DEVICE void free_where(const Test& test) {
    free_count = list_where(network.columns, free, test);
  }
  MDCRBM_DEVICE void free_all() {
    free_where([](int /*column*/) { return true; });
  }
  template <typename Test>
  MDCRBM_DEVICE void activate_where(const Test& test) {
    active_count = list_where(network.hidden, active, test);
  }

  MDCRBM_DEVICE void swap_free(int a, int b) const {
    const int first = free[a];
    const int second = free[b];
    sync_warp();
    if (lane() == 0) {
      free[a] = second;
      free[b] = first;
    }
    sync_warp();
  }
  [[nodiscard]] MDCRBM_DEVICE const Span& free_span(int i) const { return network.spans[free[i]]; }

  /// Calls `visit(state, amount)` for each visible unit that the row sets.
  template <typename Visit>
  MDCRBM_DEVICE void for_each_unit(const Visit& visit) const {
    for (int column = 0; column < network.columns; ++column) {
      const Span& span = network.spans[column];
      const int own = cells[column];
      if (!span.finite()) {
        for (int i = 0; i < span.size; ++i) visit(span.first + i, values[span.first_real + i]);
      } else if (own != kUnknown) {
        const float share = maths::abs(leans[column]);
        visit(span.first + own, 1 - share);
        if (share != 0)
          visit(span.first + maths::neighbour(own, leans[column], span.ladder), share);
      }
    }
  }

  const Network& network;
  // By latent unit. The last three are (1 - p) / p, p and 1 - p without the column in hand.
  float* field;
  float* against;
  float* on;
  float* off;
  int* active;    ///< the latent units that are on
  float* inputs;  ///< by visible unit
  int* cells;
  float* leans;
  const float** masks;
  int* free;      ///< the columns that sweeps redraw
  float* values;  ///< by real-valued unit
  int* starts;    ///< pool members
  int active_count = 0;
  int free_count = 0;
};

}  // namespace mdcrbm::cuda
