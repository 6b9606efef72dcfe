#include "queries/soundness.h"

#include <algorithm>

namespace mdcrbm {

bool Soundness::is_within_range(int column) const {
  return was_given(column) || logic_.codec(column).covers(logic_.number(drawn_, column, row_));
}

bool Soundness::shows(int column) const {
  const auto& lookups = logic_.model().links.lookups;
  return std::none_of(lookups.begin(), lookups.end(), [&](const Lookup& lookup) {
    return lookup.inner == column && logic_.entry(lookup, drawn_, row_) != Lookup::kInner;
  });
}

bool Soundness::in_range() {
  bool sound = true;
  const auto fail = [&](int column) {
    blame(column);
    sound = false;
  };
  for (const Formula& formula : logic_.model().links.formulas) {
    const bool has_range = !(formula.dated && was_given(formula.parts[0]));
    if (has_range && !is_within_range(formula.column) && shows(formula.column))
      fail(formula.column);
  }
  for (const Lookup& lookup : logic_.model().links.lookups) {
    if (lookup.equal >= 0 && !was_given(lookup.equal) &&
        logic_.entry(lookup, drawn_, row_) == Lookup::kEqual && !is_within_range(lookup.column)) {
      fail(lookup.column);
    }
  }
  for (const auto& [column, by, label, top] : logic_.model().links.ceilings) {
    if (drawn_.states(by, row_) == label && logic_.number(drawn_, column, row_) > top &&
        !was_given(column) && !logic_.codec(column).is_code(drawn_.states(column, row_))) {
      fail(column);
    }
  }
  return sound;
}

bool Soundness::in_order() {
  const auto is_magnitude = [&](int column) {
    return !logic_.codec(column).is_code(drawn_.states(column, row_));
  };
  bool sound = true;
  for (const auto [lower, upper] : logic_.model().links.orders) {
    if (logic_.number(drawn_, lower, row_) > logic_.number(drawn_, upper, row_) &&
        is_magnitude(lower) && is_magnitude(upper) && !(was_given(lower) && was_given(upper))) {
      blame(lower);
      blame(upper);
      sound = false;
    }
  }
  return sound;
}

bool Soundness::blame(int column) {
  if (was_given(column)) return false;
  if (const Formula* formula = logic_.formula_of(column)) {
    return std::any_of(formula->parts.rbegin(), formula->parts.rend(),
                       [&](int part) { return blame(part); });
  }
  if (const Lookup* lookup = logic_.lookup_of(column)) {
    const int entry = logic_.entry(*lookup, drawn_, row_);
    return entry < 0 && blame(entry == Lookup::kInner ? lookup->inner : lookup->equal);
  }
  blamed_.push_back(column);
  return true;
}

bool Soundness::blames(int column) const {
  return std::find(blamed_.begin(), blamed_.end(), column) != blamed_.end();
}

bool Soundness::is_bound() const {
  const Links& links = logic_.model().links;
  const auto rests_on_drawn = [&](const Formula& formula) {
    return was_given(formula.column) && Logic::unknown_parts(formula, *given_, given_row_) > 0;
  };
  return std::any_of(links.formulas.begin(), links.formulas.end(), rests_on_drawn) ||
         (given_ != nullptr && logic_.is_open(*given_, given_row_));
}

}  // namespace mdcrbm
