#include "queries/masking.h"

#include <algorithm>
#include <cmath>

#include "backend/random.h"

namespace mdcrbm {
namespace {

// States that are less likely than the best by this much are ruled out. A cell that does not fit
// always costs more, so that such states are left only if there is no other.
constexpr float kNegligible = 7;
constexpr double kLeastChance = 1e-9;

float log_of(double chance) { return static_cast<float>(std::log(std::max(chance, kLeastChance))); }

/// Returns the best score, and leaves the others relative to it.
float keep_the_best(List<float>& scores) {
  const float best = *std::max_element(scores.begin(), scores.end());
  for (float& score : scores) score = score < best - kNegligible ? kExcluded : score - best;
  return best;
}

}  // namespace

Masking::Masking(const Logic& logic, const Terms& terms, Deduced& deduced)
    : logic_(logic), terms_(terms), deduced_(deduced), table_(deduced.table), empty_(0, 0, 0) {
  const auto columns = static_cast<int>(logic.model().columns.size());
  for (int column = 0; column < columns; ++column) {
    if (!logic.skips(column)) continue;
    if (empty_.rows() == 0) empty_ = {columns, table_.rows, 0};
    for (std::int64_t row = 0; row < table_.rows; ++row) {
      if (!logic.is_empty(table_, column, row)) continue;
      empty_(column, row) = 1;
      logic.forget(table_, column, row);
    }
  }
}

std::int32_t& Masking::mask_of(int column, std::int64_t row) {
  if (table_.mask_of.empty()) table_.mask_of = {logic_.model().free_columns(), table_.rows, -1};
  return table_.mask_of(column, row);
}

bool Masking::mask_sources() {
  open_misfit_.assign(table_.rows, 0);
  bool settled = false;
  for (int source = 0; source < logic_.model().free_columns(); ++source) {
    if (!logic_.users_of(source).empty()) settled |= mask_source(source);
  }
  return settled;
}

bool Masking::mask_source(int source) {
  List<std::uint64_t> keys = logic_.keys_of(source, table_);
  for (const Lookup* lookup : logic_.users_of(source)) {
    for (std::int64_t row = 0; logic_.skips(lookup->column) && row < table_.rows; ++row)
      keys[row] = scramble(keys[row] + empty_(lookup->column, row));
  }
  Map<std::uint64_t, Finding> findings;
  bool settled = false;
  for (std::int64_t row = 0; row < table_.rows; ++row) {
    if (table_.knows(source, row)) continue;
    const auto [entry, is_new] = findings.try_emplace(keys[row]);
    if (is_new) entry->second = find(source, row);
    settled |= apply(source, entry->second, row);
  }
  return settled;
}

// The rarer a value, the less likely it is to be the one that departs from the table.
void Masking::weigh_filled(const Lookup& lookup, std::int64_t row, List<float>& scores) const {
  const float share = logic_.roles_[lookup.column].listed[table_.states(lookup.column, row)];
  const float cost =
      std::min(log_of(lookup.doubt), -kNegligible - 1) + log_of(share > 0 ? share : 1);
  List<float> costs(scores.size(), lookup.soft ? cost : kExcluded);
  // A column that departs takes those that it fixes along, which is no further evidence.
  const auto excuse = [&](const Lookup& by, bool where_it_fits) {
    const Logic::Fit fit = logic_.fit_of(by, table_, row);
    for (std::size_t state = 0; state < costs.size(); ++state) {
      costs[state] = fit(by.labels[state]) == where_it_fits ? 0 : costs[state];
    }
  };
  excuse(lookup, true);
  for (const Lookup* fixer : logic_.fixers_of(lookup.column)) {
    if (table_.knows(fixer->column, row)) excuse(*fixer, false);
  }
  for (std::size_t state = 0; state < scores.size(); ++state) {
    scores[state] = std::max(scores[state] + costs[state], kExcluded);
  }
}

void Masking::weigh_empty(const Lookup& lookup, std::int64_t row, List<float>& scores) const {
  const int column = lookup.column;
  const bool is_answered = column == terms_.answered;
  if (!is_answered && !(logic_.skips(column) && empty_(column, row) != 0)) return;
  const int wanted = is_answered ? Lookup::kInner : logic_.outcomes(column) - 1;
  const float cost = log_of(is_answered ? 0 : lookup.unanswered);
  for (std::size_t state = 0; state < scores.size(); ++state) {
    if (lookup.labels[state] != wanted) scores[state] += cost;
  }
}

int Masking::agreed_entry(const Lookup& lookup, const List<float>& scores, std::ptrdiff_t best) {
  int agreed = lookup.labels[best];
  bool some_inner = false;
  for (std::size_t state = 0; state < scores.size(); ++state) {
    if (scores[state] == kExcluded) continue;
    some_inner |= lookup.labels[state] == Lookup::kInner;
    if (lookup.labels[state] != agreed) agreed = some_inner ? kSomeInner : kNoneInner;
  }
  return agreed == kNoneInner && some_inner ? kSomeInner : agreed;
}

Masking::Finding Masking::find(int source, std::int64_t row) {
  const auto& users = logic_.users_of(source);
  Finding finding{kUnknown, -1, 0, -1, agreed_.size()};
  List<float> scores(logic_.model().columns[source].states());
  List<float> before;
  for (const Lookup* lookup : users) {
    if (!table_.knows(lookup->column, row)) continue;
    if (!lookup->soft) before = scores;
    weigh_filled(*lookup, row, scores);
    if (lookup->soft || *std::max_element(scores.begin(), scores.end()) > kExcluded) continue;
    if (!terms_.lenient) throw Contradiction(Contradiction::Kind::kLink, lookup->column, row);
    finding.contradicted = lookup->column;
    scores = before;
  }
  finding.misfit = keep_the_best(scores);
  // No number of empty cells outweighs one that is filled.
  for (const Lookup* lookup : users) {
    if (!table_.knows(lookup->column, row)) weigh_empty(*lookup, row, scores);
  }
  keep_the_best(scores);
  const auto best = std::max_element(scores.begin(), scores.end());
  for (const Lookup* lookup : users)
    agreed_.push_back(agreed_entry(*lookup, scores, best - scores.begin()));
  const auto size = static_cast<std::ptrdiff_t>(scores.size());
  const bool is_number = logic_.model().columns[source].numbers.has_value();
  if (std::count(scores.begin(), scores.end(), kExcluded) == size - 1 && !is_number) {
    finding.state = static_cast<State>(best - scores.begin());
  } else if (std::count(scores.begin(), scores.end(), 0.0F) < size) {
    finding.mask = static_cast<std::int32_t>(deduced_.masks.size());
    deduced_.masks.insert(deduced_.masks.end(), scores.begin(), scores.end());
  }
  return finding;
}

bool Masking::apply(int source, const Finding& finding, std::int64_t row) {
  table_.states(source, row) = finding.state;
  if (finding.mask >= 0 || !table_.mask_of.empty()) mask_of(source, row) = finding.mask;
  (finding.state != kUnknown ? deduced_.misfit : open_misfit_)[row] += finding.misfit;
  if (finding.contradicted >= 0) logic_.forget(table_, finding.contradicted, row);
  bool settled = false;
  const int* agreed = &agreed_[finding.agreed];
  for (const Lookup* lookup : logic_.users_of(source)) {
    const int entry = *agreed++;
    if (lookup->neutral && terms_.stand_ins && entry != Lookup::kInner && entry != kSomeInner &&
        !table_.knows(lookup->inner, row)) {
      const auto neutral = static_cast<State>(logic_.outcomes(lookup->inner) - 1);
      table_.states(lookup->inner, row) = neutral;
      if (logic_.tracks(lookup->inner)) {
        logic_.number(table_, lookup->inner, row) = logic_.codec(lookup->inner).decode(neutral, 0);
      }
    }
    const bool is_needed = logic_.roles_[lookup->column].is_part || !lookup->soft;
    if (is_needed && entry >= Lookup::kEqual && !table_.knows(lookup->column, row)) {
      settled |= logic_.fill(*lookup, entry, table_, row) && logic_.roles_[lookup->column].is_part;
    }
  }
  return settled;
}

// A state is allowed if any of its values is. Drawn rows that miss a limit are then drawn again.
List<float> Masking::allowed(int limited) const {
  const Column& column = logic_.model().columns[limited];
  List<float> mask(column.states() + 1, 0);
  for (const Condition& limit : *terms_.limits) {
    if (limit.column != limited) continue;
    List<float> own(mask.size(), kExcluded);
    for (const int label : limit.labels) own[label] = 0;
    for (std::size_t i = 0; column.numbers && i < column.numbers->table().low.size(); ++i) {
      const NumberTable& pieces = column.numbers->table();
      const bool reaches = pieces.high[i] + column.numbers->grid() / 2 >= limit.low;
      const bool starts = pieces.low[i] - column.numbers->grid() / 2 < limit.high;
      if (limit.low <= limit.high ? reaches && starts : reaches || starts) own[pieces.state[i]] = 0;
    }
    for (std::size_t state = 0; state < mask.size(); ++state)
      mask[state] = std::min(mask[state], own[state]);
  }
  return mask;
}

void Masking::add_to_masks(int column, const float* addition) {
  List<float>& masks = deduced_.masks;
  Map<std::int32_t, std::int32_t> made;
  for (std::int64_t row = 0; row < table_.rows; ++row) {
    if (table_.knows(column, row)) continue;
    std::int32_t& mask = mask_of(column, row);
    const auto [entry, is_new] = made.try_emplace(mask, static_cast<std::int32_t>(masks.size()));
    for (int state = 0; is_new && state < logic_.model().columns[column].states(); ++state) {
      masks.push_back(std::max(addition[state] + (mask >= 0 ? masks[mask + state] : 0), kExcluded));
    }
    if (is_new && *std::max_element(masks.begin() + entry->second, masks.end()) == kExcluded) {
      throw Contradiction(Contradiction::Kind::kNoDraw, 0, row);
    }
    mask = entry->second;
  }
}

void Masking::mask_limited(int column) {
  const Model& model = logic_.model();
  const List<float> own = allowed(column);
  const Lookup* lookup = logic_.lookup_of(column);
  if (column < model.free_columns()) add_to_masks(column, own.data());
  if (lookup == nullptr || lookup->source >= model.free_columns()) return;
  bool any_listed = false;
  bool any_other = lookup->equal >= 0;
  for (int state = 0; state < static_cast<int>(own.size()); ++state) {
    if (own[state] == 0) (logic_.is_listed(column, state) ? any_listed : any_other) = true;
  }
  List<float> of_source;
  for (const int entry : lookup->labels) {
    of_source.push_back(entry >= 0 ? own[entry] : (any_other ? 0 : kExcluded));
  }
  add_to_masks(lookup->source, of_source.data());
  if (lookup->inner >= 0 && lookup->inner < model.free_columns() && !any_listed &&
      lookup->equal < 0) {
    add_to_masks(lookup->inner, own.data());
  }
}

void Masking::finish() {
  for (std::int64_t row = 0; row < table_.rows; ++row) deduced_.misfit[row] += open_misfit_[row];
  const Model& model = logic_.model();
  const float* shift = terms_.shift;
  for (int column = 0; shift != nullptr && column < model.free_columns(); ++column) {
    add_to_masks(column, std::exchange(shift, shift + model.columns[column].states()));
  }
  for (std::size_t i = 0; terms_.limits != nullptr && i < terms_.limits->size(); ++i) {
    mask_limited((*terms_.limits)[i].column);
  }
}

}  // namespace mdcrbm
