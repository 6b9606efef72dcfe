#include <algorithm>
#include <cmath>
#include <set>

#include "backend/require.h"
#include "model/model.h"

namespace mdcrbm {
namespace {

using Columns = std::vector<Column>;

bool is_number(const Columns& columns, int column, int end) {
  return column >= 0 && column < end && columns[column].numbers;
}

bool all_within(const std::vector<int>& values, int first, int end) {
  return std::all_of(values.begin(), values.end(), [&](int x) { return x >= first && x < end; });
}

void check(const Columns& columns, const Formula& formula) {
  const std::size_t parts = formula.parts.size();
  const bool is_sum = !formula.is_ratio && !formula.is_product;
  require(columns[formula.column].numbers && !(formula.is_ratio && formula.is_product) &&
              (is_sum ? parts >= (formula.narrow ? 2 : 1) : parts == 2) &&
              formula.factors.size() == parts && formula.slack.size() == parts &&
              std::set<int>(formula.parts.begin(), formula.parts.end()).size() == parts &&
              std::isfinite(formula.constant + formula.typical),
          "a formula does not match the columns");
  for (std::size_t i = 0; i < parts; ++i) {
    require(is_number(columns, formula.parts[i], formula.column) && formula.factors[i] != 0 &&
                formula.slack[i] >= 0 && std::isfinite(formula.factors[i] + formula.slack[i]),
            "a formula has an impossible part");
  }
}

void check(const Columns& columns, const Lookup& lookup) {
  const Column& column = columns[lookup.column];
  const auto uses = [&](int label) {
    return std::count(lookup.labels.begin(), lookup.labels.end(), label) > 0;
  };
  require(lookup.source >= 0 && lookup.source < lookup.column &&
              static_cast<int>(lookup.labels.size()) == columns[lookup.source].states() &&
              all_within(lookup.labels, Lookup::kEqual, column.states() + 1) && lookup.doubt >= 0 &&
              lookup.doubt < 1 && lookup.unanswered >= 0 && lookup.unanswered <= 1,
          "a lookup does not match the columns");
  require(lookup.equal == -1 ? !uses(Lookup::kEqual)
                             : column.numbers && is_number(columns, lookup.equal, lookup.column),
          "a lookup equals no column");
  require(lookup.inner == -1
              ? !uses(Lookup::kInner) && !lookup.neutral
              : lookup.inner >= 0 && lookup.inner < lookup.column &&
                    columns[lookup.inner].states() == column.states() + (lookup.neutral ? 1 : 0) &&
                    columns[lookup.inner].numbers.has_value() == column.numbers.has_value(),
          "a lookup does not match its inner column");
}

}  // namespace

void Model::check_links() const {
  const auto count = static_cast<int>(columns.size());
  require(free_columns() >= 1 && count <= kMaxColumnsInAll,
          "the number of columns is out of range");
  std::set<int> derived;
  const auto check_derived = [&](const auto& link) {
    require(
        link.column >= free_columns() && link.column < count && derived.insert(link.column).second,
        "a link does not match the columns");
    mdcrbm::check(columns, link);
  };
  std::for_each(links.formulas.begin(), links.formulas.end(), check_derived);
  std::for_each(links.lookups.begin(), links.lookups.end(), check_derived);
  for (const Joint& joint : links.joints) {
    require(joint.column >= 0 && joint.column < free_columns() &&
                static_cast<int>(joint.rows.size()) == columns[joint.column].states() &&
                std::all_of(
                    joint.rows.begin(), joint.rows.end(),
                    [](float rows) { return rows >= 1 && rows < 1e18F; }),
            "a joint column does not match its rows");
  }
  for (const Order& order : links.orders) {
    require(is_number(columns, order.lower, count) && is_number(columns, order.upper, count),
            "an order does not match the columns");
  }
  for (const Ceiling& ceiling : links.ceilings) {
    require(is_number(columns, ceiling.column, count) && std::isfinite(ceiling.top),
            "a ceiling does not match the columns");
    check(Condition{ceiling.by, {ceiling.label}});
  }
  for (const Rule& rule : links.rules) {
    check(rule.first);
    check(rule.second);
  }
}

void Model::check(const Condition& condition) const {
  require(condition.column >= 0 && condition.column < static_cast<int>(columns.size()) &&
              all_within(condition.labels, 0, columns[condition.column].states()),
          "a condition does not match the columns");
}

}  // namespace mdcrbm
