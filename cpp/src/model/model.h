// A fitted model: everything that a model file holds.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "model/geography.h"
#include "model/links.h"
#include "model/number_codec.h"

namespace mdcrbm {

inline constexpr int kMaxColumns = 1000;
/// With the hidden and the derived ones.
inline constexpr int kMaxColumnsInAll = 4 * kMaxColumns;
inline constexpr int kMaxLabels = 20000;
inline constexpr int kMaxHidden = 2048;
inline constexpr int kMaxStates = 200000;

/// The real-valued units of a numeric column, whose codec is then an even grid.
struct RealUnits {
  Family family = Family::kGaussian;
  /// For each unit. The number, or its sine and its cosine, are `mean + spread * value`.
  std::vector<double> mean;
  std::vector<double> spread;
};

/// Either labels or numbers.
struct Column {
  std::string name;
  std::vector<std::string> labels;
  std::optional<NumberCodec> numbers;
  std::optional<RealUnits> units = std::nullopt;

  [[nodiscard]] int states() const {
    return numbers ? numbers->states() : static_cast<int>(labels.size());
  }
  /// For a column that is known to hold numbers.
  [[nodiscard]] const NumberCodec& codec() const {
    if (!numbers) throw std::invalid_argument("the column is not numeric");
    return *numbers;
  }
};

bool are_states(const State* cells, std::int64_t count, int states, bool allow_unknown);

/// Owns the arrays that a `Shape` points to.
class Layout {
 public:
  /// Throws `std::invalid_argument` past the limits above.
  Layout(const std::vector<Column>& columns, int hidden);

  [[nodiscard]] Shape shape() const {
    return {columns(), hidden_, first_state_.data(), ladder_.data(), codings_.data()};
  }
  [[nodiscard]] int columns() const { return static_cast<int>(ladder_.size()); }
  [[nodiscard]] int hidden() const { return hidden_; }
  /// The visible units, which have a row of weights each.
  [[nodiscard]] int states() const { return first_state_.back(); }
  [[nodiscard]] int states_of(int column) const { return codings_[column].states; }

  /// Throws unless every cell is a state of its column, or unknown where that is allowed.
  void check(Cells cells, bool allow_unknown) const;

 private:
  int hidden_;
  std::vector<std::int32_t> first_state_;
  std::vector<std::int32_t> ladder_;
  std::vector<Coding> codings_;
};

struct Model {
  std::vector<Column> columns;  ///< the free ones first; only they have parameters
  Links links;
  std::vector<float> weights;
  std::vector<float> visible_bias;
  std::vector<float> hidden_bias;
  std::vector<std::uint8_t> pool_bits;
  std::vector<float> pool_weights;
  /// A JSON object that belongs to the Python layer: data types, settings and history.
  std::string notes = "{}";
  Geography geography{};

  [[nodiscard]] int free_columns() const {
    return static_cast<int>(columns.size()) - links.derived();
  }
  [[nodiscard]] Layout layout() const {
    return {{columns.begin(), columns.begin() + free_columns()},
            static_cast<int>(hidden_bias.size())};
  }
  [[nodiscard]] Parameters parameters() const {
    return {weights.data(), visible_bias.data(), hidden_bias.data()};
  }
  [[nodiscard]] Pool pool() const {
    return {static_cast<std::int64_t>(pool_weights.size()), pool_bits.data(), pool_weights.data()};
  }

  /// Throws `std::invalid_argument` unless the parts fit together. The pool may be empty.
  void check() const;
  /// The part of `check` that needs no parameters.
  void check_links() const;
  void check(const Condition& condition) const;
};

}  // namespace mdcrbm
