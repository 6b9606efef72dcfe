// The parameters in the layout that the kernels read.
#pragma once

#include <vector>

#include "backend/backend.h"
#include "cpu/simd.h"

namespace mdcrbm::cpu {

/// `Span::run` is a multiple of this, unless the weights are very large.
inline constexpr int kLongRun = 32;

struct Span {
  int first;   ///< the column's first state in the overall sequence
  int size;    ///< its number of states
  int ladder;  ///< see `Shape::ladder`
  Coding coding;
  int first_real;  ///< into `Network::real_units`
  int run;  ///< an even number of latent units whose factors can be multiplied before the exponent
            ///< is split off

  [[nodiscard]] bool finite() const { return coding.family == Family::kFinite; }
};

/// Rows after the last state, which a kernel may overrun into.
inline constexpr int kSpareStates = 12;

/// Latent units are padded to whole packets with zero weights, which change no probability.
struct Network {
  /// All parameters start at zero.
  explicit Network(Shape shape);
  Network(Shape shape, Parameters parameters);

  /// Updates what is derived from a column's weights, which must lie within `kMaxWeight`.
  void refresh(int column);

  [[nodiscard]] bool finite() const { return real_units.empty(); }
  [[nodiscard]] int columns() const { return static_cast<int>(spans.size()); }
  [[nodiscard]] const float* weights_of(int column, int state) const {
    return row_of(weights, spans[column].first + state);
  }

  int hidden;
  int width;  ///< `hidden`, padded
  int states;
  int most_states = 0;  ///< of any one column
  std::vector<Span> spans;
  std::vector<int> finite_columns;
  std::vector<int> real_units;  ///< their places in the overall sequence
  bool keeps_odds = true;       ///< block sweeps need none
  Matrix weights;
  Matrix odds;          ///< exp(weights), and ones in the spare rows
  Matrix odds_by_unit;  ///< the same transposed, where the parameters are fixed, and else empty
  Vector visible_bias;
  Vector hidden_bias;
};

}  // namespace mdcrbm::cpu
