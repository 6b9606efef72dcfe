// Rows of a model with links, as they pass through a query.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "backend/backend.h"
#include "queries/arena.h"

namespace mdcrbm {

/// The cells of all columns, free ones first, and the values of the `Logic::tracked` ones.
struct TableView {
  std::int64_t rows;
  const State* states;
  const float* leans;
  const double* numbers;  ///< NaN where unknown
};

/// A column-major matrix.
template <typename T>
class Grid {
 public:
  Grid(int columns, std::int64_t rows, T fill) : rows_(rows), values_(columns * rows, fill) {}

  T& operator()(int column, std::int64_t row) { return values_[column * rows_ + row]; }
  T operator()(int column, std::int64_t row) const { return values_[column * rows_ + row]; }
  [[nodiscard]] std::int64_t rows() const { return rows_; }
  [[nodiscard]] bool empty() const { return values_.empty(); }
  T* data() { return values_.data(); }
  [[nodiscard]] const T* data() const { return values_.data(); }

  [[nodiscard]] Grid take(const List<std::int64_t>& rows) const {
    const auto count = static_cast<std::int64_t>(rows.size());
    Grid taken(rows_ > 0 ? static_cast<int>(values_.size() / rows_) : 0, count, T{});
    T* out = taken.data();
    for (std::size_t first = 0; first < values_.size(); first += rows_) {
      for (const std::int64_t row : rows) *out++ = values_[first + row];
    }
    return taken;
  }

  /// From a column-major matrix of `rows` rows.
  void read(const T* from, std::int64_t rows) {
    for (std::size_t first = 0; first < values_.size(); first += rows_, from += rows) {
      std::copy_n(from, rows_, &values_[first]);
    }
  }
  void write(T* to, std::int64_t rows) const {
    for (std::size_t first = 0; first < values_.size(); first += rows_, to += rows) {
      std::copy_n(&values_[first], rows_, to);
    }
  }

  /// Copies one row into a column-major matrix of `rows` rows.
  void write(std::int64_t row, T* cell, std::int64_t rows) const {
    for (std::size_t at = row; at < values_.size(); at += rows_, cell += rows) *cell = values_[at];
  }

 private:
  std::int64_t rows_;
  List<T> values_;
};

struct Table {
  std::int64_t rows;
  Grid<State> states;
  Grid<float> leans;
  Grid<double> numbers;
  Grid<std::int32_t> mask_of;  ///< see `Cells`; no columns if nothing is masked

  [[nodiscard]] bool knows(int column, std::int64_t row) const {
    return states(column, row) != kUnknown;
  }
  [[nodiscard]] Table take(const List<std::int64_t>& which) const {
    return {static_cast<std::int64_t>(which.size()), states.take(which), leans.take(which),
            numbers.take(which), mask_of.take(which)};
  }
};

template <typename Test>
List<std::int64_t> rows_where(std::int64_t rows, const Test& test) {
  List<std::int64_t> found;
  found.reserve(rows);
  for (std::int64_t row = 0; row < rows; ++row) {
    if (test(row)) found.push_back(row);
  }
  return found;
}

/// Calls `work` on runs of `rows` that stay small when each row becomes `copies` of them.
template <typename Work>
void in_chunks(const List<std::int64_t>& rows, int copies, Execution execution, const Work& work) {
  const std::ptrdiff_t size = std::max<std::ptrdiff_t>(kRowsAtOnce / copies, 1);
  for (auto first = rows.begin(); first != rows.end();) {
    const auto end = first + std::min(size, rows.end() - first);
    work(List<std::int64_t>(first, end));
    if (execution.poll != nullptr) execution.poll();
    first = end;
  }
}

}  // namespace mdcrbm
