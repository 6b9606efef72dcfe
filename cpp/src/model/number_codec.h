// Turns a column's numbers into states and back.
#pragma once

#include <cstdint>
#include <vector>

#include "backend/backend.h"

namespace mdcrbm {

/// A numeric column as a mixture of uniform pieces, each of which belongs to one state.
///
/// The first `ladder` states are bins in increasing order. Each later state is a spike: one exact
/// value, much commoner than its neighbours, that is set apart from the bin around it.
struct NumberTable {
  int states = 0;
  int ladder = 0;
  double period = 0;  ///< 0 unless the column is cyclic
  double origin = 0;  ///< a cyclic value lies in [origin, origin + period)
  double scale = 0;   ///< values are whole multiples of step / scale; 0 if they are on no grid
  double step = 0;

  // Pieces, in increasing order. One with low == high is an exact value.
  std::vector<double> low;
  std::vector<double> high;
  std::vector<double> share;  ///< of its state
  std::vector<std::int32_t> state;

  /// Values such as -9 that are no magnitudes. They are further states, after the `states` above.
  std::vector<double> codes;
};

class NumberCodec {
 public:
  /// Throws `std::invalid_argument` if the table is inconsistent.
  explicit NumberCodec(NumberTable table);

  struct Cell {
    State state;
    float lean;
  };
  /// NaN is unknown. A value beyond the table acts like the nearest end.
  [[nodiscard]] Cell encode(double value) const;
  void encode(const double* values, std::int64_t count, State* states, float* leans) const;
  /// The value at position `uniform` in the state's distribution.
  [[nodiscard]] double decode(State state, double uniform) const;
  /// At the first uniform of each row's stream. Throws unless each cell is a state.
  void decode(const State* states, std::int64_t count, Randomness, double* values) const;

  /// These take one probability per state. On a cycle the mean is circular, and quantiles count
  /// from the point opposite it. All are taken over the states that are not codes.
  [[nodiscard]] double mean(const float* probabilities) const;
  void quantiles(const float* probabilities, const std::vector<double>& levels, double* out) const;

  /// Fills `out` with the quantiles at the middles of as many equal steps.
  void even_quantiles(const float* probabilities, std::vector<double>& out) const;

  /// The share of its state that a value on the grid has, or its density if there is no grid.
  [[nodiscard]] double likelihood(double value) const;
  /// Whether a value lies within the fitted range, without wrapping.
  [[nodiscard]] bool covers(double value) const {
    return value >= table_.low.front() && value <= table_.high.back();
  }
  [[nodiscard]] bool is_spike(int state) const { return state >= table_.ladder && !is_code(state); }
  [[nodiscard]] bool is_code(int state) const { return state >= table_.states; }
  [[nodiscard]] int states() const { return table_.states + static_cast<int>(table_.codes.size()); }

  [[nodiscard]] double grid() const { return table_.scale > 0 ? table_.step / table_.scale : 0; }
  [[nodiscard]] double wrap(double value) const;
  [[nodiscard]] double snap(double value) const;
  /// The nearest value on the column's grid and within its cycle.
  [[nodiscard]] double round(double value) const { return wrap(snap(value)); }

  [[nodiscard]] const NumberTable& table() const { return table_; }
  /// The mean of each state.
  [[nodiscard]] const std::vector<double>& centres() const { return centres_; }

 private:
  /// Consecutive pieces of one state, as a range of that state's cumulative share.
  struct Run {
    int state;
    double from;
    double to;
    double middle;
  };

  /// A piece, or a code, as a range of its state's cumulative share.
  struct Span {
    double from;
    double to;  ///< infinite for a state's last
    double share;
    double low;
    double high;
  };
  /// Cuts a state's cumulative share into equal steps, and names the span in which each starts.
  struct Guide {
    std::size_t first;  ///< into `guides_`
    double steps;       ///< a power of two
  };

  void index_pieces();
  void index_spans();
  [[nodiscard]] const Span& span_at(State state, double uniform) const;
  [[nodiscard]] double within(const Span& span, double uniform) const;
  void index_states();
  void trim_spans();
  [[nodiscard]] double magnitude_mass(const float* probabilities) const;
  /// Writes the quantile at `level(i)` to `out[i]`, for increasing levels.
  template <typename Level>
  void quantiles(const float* probabilities, std::size_t count, const Level& level,
                 double* out) const;

  NumberTable table_;
  std::vector<int> first_span_;  ///< by state
  std::vector<Span> spans_;
  std::vector<Guide> guide_of_;
  std::vector<int> guides_;
  std::vector<Run> runs_;
  std::vector<double> centres_;
  std::vector<double> cosines_;
  std::vector<double> sines_;
  std::vector<double> edges_;         ///< between bins
  std::vector<double> spike_floors_;  ///< just below each spike
};

}  // namespace mdcrbm
