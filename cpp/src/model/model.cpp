#include "model/model.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "backend/require.h"

namespace mdcrbm {
namespace {

constexpr float kMaxBias = 1e6F;

bool all_within(const std::vector<float>& values, float low, float high) {
  return std::all_of(values.begin(), values.end(),
                     [&](float value) { return value >= low && value <= high; });
}

Coding coding_of(const Column& column) {
  Coding coding{Family::kFinite, column.states(), 0, 1, {0, 0}, {1, 1}};
  if (!column.units) return coding;
  if (!column.numbers) throw std::invalid_argument("a column of labels has real-valued units");
  const auto& [family, mean, spread] = *column.units;
  const bool circle = family == Family::kCircle;
  require(column.numbers->table().ladder == column.states() && column.states() >= 2 &&
              (column.numbers->table().period > 0) == circle && family != Family::kFinite &&
              mean.size() == (circle ? 2 : 1) && spread.size() == mean.size(),
          "a column does not match its real-valued units");
  const std::vector<double>& centres = column.numbers->centres();
  const double scale = circle ? kTurn / column.numbers->table().period : 1 / spread[0];
  const double first =
      circle ? std::remainder(centres[0] * scale, kTurn) : (centres[0] - mean[0]) * scale;
  const double spacing = (centres.back() - centres[0]) / (column.states() - 1) * scale;
  require(std::abs(first) < kMaxBias && spacing > 1e-12 && spacing < kMaxBias,
          "a real-valued unit is out of range");
  coding = {family, column.states(), static_cast<float>(first), static_cast<float>(spacing),
            {0, 0}, {1, 1}};
  for (std::size_t i = 0; circle && i < 2; ++i) {
    require(std::abs(mean[i]) <= 1 && spread[i] > 1e-6 && spread[i] <= 1,
            "a real-valued unit is out of range");
    coding.mean[i] = static_cast<float>(mean[i]);
    coding.spread[i] = static_cast<float>(spread[i]);
  }
  return coding;
}

}  // namespace

Layout::Layout(const std::vector<Column>& columns, int hidden) : hidden_(hidden), first_state_{0} {
  require(hidden >= 1 && hidden <= kMaxHidden, "the number of latent units is out of range");
  require(!columns.empty() && columns.size() <= kMaxColumnsInAll,
          "the number of columns is out of range");
  for (const Column& column : columns) {
    require(column.states() >= 1 && column.states() <= kMaxLabels,
            "the number of states of a column is out of range");
    codings_.push_back(coding_of(column));
    const int units = column.units ? static_cast<int>(column.units->mean.size()) : column.states();
    first_state_.push_back(first_state_.back() + units);
    ladder_.push_back(column.numbers ? column.numbers->table().ladder : 0);
  }
  require(states() <= kMaxStates, "the columns have too many states in all");
}

bool are_states(const State* cells, std::int64_t count, int states, bool allow_unknown) {
  // Adding one wraps the unknown state to zero.
  const State shift = allow_unknown ? 1 : 0;
  State highest = 0;
  for (std::int64_t i = 0; i < count; ++i)
    highest = std::max(highest, static_cast<State>(cells[i] + shift));
  return highest < states + shift;
}

void Layout::check(Cells cells, bool allow_unknown) const {
  for (int column = 0; column < columns(); ++column) {
    require(are_states(cells.states + column * cells.rows, cells.rows, states_of(column),
                       allow_unknown),
            "a cell is not a state of its column");
  }
}

void Model::check() const {
  check_links();
  const Layout sizes = layout();
  const auto states = static_cast<std::size_t>(sizes.states());
  require(weights.size() == states * hidden_bias.size() && visible_bias.size() == states,
          "the parameters do not match the columns");
  require(all_within(weights, -kMaxWeight, kMaxWeight) &&
              all_within(visible_bias, -kMaxBias, kMaxBias) &&
              all_within(hidden_bias, -kMaxBias, kMaxBias),
          "a parameter is out of range or not a number");

  std::vector<int> free_states(sizes.columns());
  for (int i = 0; i < sizes.columns(); ++i) free_states[i] = sizes.states_of(i);
  geography.check(free_states);

  std::set<std::string> names;
  for (const Column& column : columns) {
    require(names.insert(column.name).second, "two columns share a name");
    const std::set<std::string> labels(column.labels.begin(), column.labels.end());
    require(labels.size() == column.labels.size(), "a column repeats a label");
  }

  const std::size_t bytes = bytes_for(sizes.hidden());
  require(pool_bits.size() == pool_weights.size() * bytes, "the pool does not match the model");
  require(all_within(pool_weights, 1e-30F, 1e30F), "a pool weight is out of range");
  const int used_bits = sizes.hidden() - 8 * static_cast<int>(bytes - 1);
  for (std::size_t last = bytes - 1; last < pool_bits.size(); last += bytes) {
    require(pool_bits[last] >> used_bits == 0, "the pool has more latent units than the model");
  }
}

}  // namespace mdcrbm
