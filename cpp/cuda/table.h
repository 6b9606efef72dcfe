// The trainer's table. It stays on the device if it fits, and else each launch is sent its rows.
#pragma once

#include <cstdlib>

#include "backend/maths/training.h"
#include "workspace.h"

namespace mdcrbm::cuda {

/// An empty cell keeps this bit beside the state that was last drawn for it. `kUnknown` has it too.
inline constexpr int kEmptyBit = 0x8000;

/// The rows of one launch. Both matrices are row-major, because rows come in random order.
struct TrainingRows {
  /// A row's numbers: its weight, the largest value that it may add to a sum, and its real values.
  /// If there are masks, each cell's `Cells::mask_of` follows.
  enum Number : std::uint8_t { kWeight, kReach, kValues };

  State* states;
  float* numbers;
  const std::int64_t* keys;  ///< by position, the row's place in the whole table
  bool resident;
  int stride;  ///< of `numbers`
  const float* masks;

  struct Row {
    State* states;
    float* numbers;
    std::uint64_t key;
    const float* mask_of;
    const float* masks;

    [[nodiscard]] MDCRBM_DEVICE bool empty(int column) const {
      return (states[column] & kEmptyBit) != 0;
    }

    [[nodiscard]] MDCRBM_DEVICE const float* mask(int column) const {
      if (masks == nullptr || mask_of[column] < 0) return nullptr;
      return masks + static_cast<int>(mask_of[column]);
    }

    /// Frees the empty cells.
    MDCRBM_DEVICE void load(Workspace& to) const {
      sync_warp();
      for (int column = lane(); column < to.network.columns; column += kLanes) {
        to.cells[column] = states[column] == kUnknown ? kUnknown : states[column] & ~kEmptyBit;
        to.leans[column] = 0;
        to.masks[column] = mask(column);
      }
      for (int i = lane(); i < to.network.reals; i += kLanes) to.values[i] = numbers[kValues + i];
      to.free_where([&](int column) { return empty(column); });
    }

    MDCRBM_DEVICE void keep_draws(const Workspace& from) const {
      if (from.free_count == 0) return;
      for (int i = lane(); i < from.free_count; i += kLanes) {
        states[from.free[i]] = from.state(from.free[i]) | kEmptyBit;
      }
      for (int i = lane(); i < from.network.reals; i += kLanes) {
        numbers[kValues + i] = from.values[i];
      }
    }
  };

  [[nodiscard]] MDCRBM_DEVICE Row at(const Network& network, std::int64_t position) const {
    const std::int64_t row = resident ? keys[position] : position;
    float* own = numbers + row * stride;
    return {states + row * network.columns, own, static_cast<std::uint64_t>(keys[position]),
            own + kValues + network.reals, masks};
  }
};

class TrainingTable {
 public:
  /// See `Trainer::write_table`.
  TrainingTable(const DeviceNetwork& network, Cells cells, const float* weights, const State* drawn)
      : rows_(cells.rows),
        columns_(network.view.columns),
        masked_(cells.mask_of != nullptr),
        stride_(TrainingRows::kValues + network.view.reals + (masked_ ? columns_ : 0)),
        states_(rows_ * columns_),
        numbers_(rows_ * stride_) {
    for (std::int64_t row = 0; row < rows_; ++row) {
      float* numbers = &numbers_[row * stride_];
      numbers[TrainingRows::kWeight] = weights[row];
      numbers[TrainingRows::kReach] = network.view.reals > 0 ? maths::kLeastReach : 1;
      for (int column = 0; column < columns_; ++column) {
        const std::int64_t at = column * rows_ + row;
        const bool empty = cells.states[at] == kUnknown;
        const State state = (drawn != nullptr ? drawn : cells.states)[at];
        any_empty_ = any_empty_ || empty;
        states_[row * columns_ + column] = empty ? state | kEmptyBit : state;
        if (masked_) numbers[stride_ - columns_ + column] = static_cast<float>(cells.mask_of[at]);
        if (network.spans[column].finite() || state == kUnknown) continue;
        const float lean = cells.leans != nullptr ? cells.leans[at] : 0;
        set_values(network.spans[column], static_cast<float>(state) + lean, numbers);
      }
    }
    resident_ = states_.size() * sizeof(State) + numbers_.size() * sizeof(float) <= budget();
    if (!resident_) return;
    device_states_.assign(states_);
    device_numbers_.assign(numbers_);
    states_ = std::vector<State>();
  }

  [[nodiscard]] const float* numbers(std::int64_t row) const { return &numbers_[row * stride_]; }

  /// Keeps a launch's rows within a few hundred megabytes.
  [[nodiscard]] std::int64_t most_rows() const { return (1 << 26) / (columns_ + stride_); }

  TrainingRows send(Rows rows, const float* masks) {
    keys_.assign(rows.index, rows.count);
    if (!resident_) {
      device_states_.assign(gather(states_, columns_, rows));
      device_numbers_.assign(gather(numbers_, stride_, rows));
    }
    return {device_states_.data(),    device_numbers_.data(), keys_.data(), resident_, stride_,
            masked_ ? masks : nullptr};
  }

  /// Takes back the empty cells that were drawn for the rows last sent.
  void receive(Rows rows) {
    if (resident_ || !any_empty_) return;
    scatter(device_states_.read(), columns_, rows, states_);
    scatter(device_numbers_.read(), stride_, rows, numbers_);
  }

  void read(State* out) const {
    const std::vector<State> fetched = resident_ ? device_states_.read() : std::vector<State>();
    const State* cell = (resident_ ? fetched : states_).data();
    for (std::int64_t row = 0; row < rows_; ++row) {
      for (int column = 0; column < columns_; ++column, ++cell) {
        out[column * rows_ + row] = *cell == kUnknown ? kUnknown : *cell & ~kEmptyBit;
      }
    }
  }

 private:
  static std::size_t budget() {
    const char* megabytes = std::getenv("MDCRBM_CUDA_TABLE_MB");
    return megabytes != nullptr ? std::strtoull(megabytes, nullptr, 10) << 20U : free_bytes() / 2;
  }

  static void set_values(const Span& span, float position, float* numbers) {
    const std::array<float, 2> values = maths::values_at(span.coding, position);
    for (int i = 0; i < span.size; ++i) {
      numbers[TrainingRows::kValues + span.first_real + i] = values[i];
      numbers[TrainingRows::kReach] = std::max(numbers[TrainingRows::kReach], std::abs(values[i]));
    }
  }

  template <typename T>
  static std::vector<T> gather(const std::vector<T>& matrix, int width, Rows rows) {
    std::vector<T> taken(rows.count * width);
    for (std::int64_t i = 0; i < rows.count; ++i) {
      std::copy_n(&matrix[rows.index[i] * width], width, &taken[i * width]);
    }
    return taken;
  }

  template <typename T>
  static void scatter(const std::vector<T>& taken, int width, Rows rows, std::vector<T>& matrix) {
    for (std::int64_t i = 0; i < rows.count; ++i) {
      std::copy_n(&taken[i * width], width, &matrix[rows.index[i] * width]);
    }
  }

  std::int64_t rows_;
  int columns_;
  bool masked_;
  int stride_;
  std::vector<State> states_;
  std::vector<float> numbers_;
  bool any_empty_ = false;
  bool resident_ = false;
  Buffer<State> device_states_;
  Buffer<float> device_numbers_;
  Buffer<std::int64_t> keys_;
};

}  // namespace mdcrbm::cuda
