#include "queries/back_off.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace mdcrbm {
namespace {

// Naive Bayes counts as so many training rows, beside those that had the known cells.
constexpr float kWorth = 0.5F;

}  // namespace

BackOff::BackOff(const Logic& logic, const Lookup& asked, const Table& given)
    : logic_(logic),
      asked_(asked),
      rows_(logic.rows_in(asked.source)),
      size_(logic.outcomes(asked.column) + 1) {
  if (rows_.empty()) return;
  const List<std::uint64_t> keys = logic.keys_of(asked.source, given);
  Map<std::uint64_t, std::size_t> known;
  answer_of_.reserve(given.rows);
  for (std::int64_t row = 0; row < given.rows; ++row) {
    const auto [entry, is_new] = known.try_emplace(keys[row], answers_.size());
    if (is_new) add_answer(given, row);
    answer_of_.push_back(entry->second);
  }
}

void BackOff::add_answer(const Table& given, std::int64_t row) {
  const auto answer_in = [&](std::size_t state) {
    return asked_.labels[state] >= 0 ? static_cast<std::size_t>(asked_.labels[state]) : size_ - 1;
  };
  List<double> all(size_);
  for (std::size_t state = 0; state < rows_.size(); ++state) all[answer_in(state)] += rows_[state];
  const double total = std::accumulate(all.begin(), all.end(), 0.0);
  List<double> chances = all;
  List<float> matching(rows_.begin(), rows_.end());
  for (const Lookup* lookup : logic_.users_of(asked_.source)) {
    if (!given.knows(lookup->column, row)) continue;
    const Logic::Fit fits = logic_.fit_of(*lookup, given, row);
    // An empty cell may also be an answer that is missing.
    const double otherwise = logic_.is_empty(given, lookup->column, row) ? lookup->unanswered : 0;
    List<double> suited(size_);
    for (std::size_t state = 0; state < rows_.size(); ++state) {
      const float fit = fits(lookup->labels[state]) ? 1 : static_cast<float>(otherwise);
      matching[state] *= fit;
      suited[answer_in(state)] += rows_[state] * fit;
    }
    const auto& fixers = logic_.fixers_of(lookup->column);
    const auto is_known = [&](const Lookup* fixer) { return given.knows(fixer->column, row); };
    if (std::any_of(fixers.begin(), fixers.end(), is_known)) continue;
    // Each answer has one more row, whose cell is drawn from all of them.
    const double share = (std::accumulate(suited.begin(), suited.end(), 0.0) + 1) / (total + 1);
    for (std::size_t k = 0; k < size_; ++k) chances[k] *= (suited[k] + share) / (all[k] + 1);
    const double sum = std::accumulate(chances.begin(), chances.end(), 0.0);
    for (double& chance : chances) chance /= sum;
  }
  // With no such row, the nearest combinations count as much as naive Bayes.
  answers_.push_back(kWorth / std::accumulate(matching.begin(), matching.end(), 2 * kWorth));
  const double sum = std::accumulate(chances.begin(), chances.end(), 0.0);
  for (const double chance : chances) answers_.push_back(static_cast<float>(chance / sum));
}

void BackOff::mix(std::int64_t row, float* outcomes, float& inner) const {
  if (rows_.empty()) return;
  const float* answer = &answers_[answer_of_[row]];
  const float weight = *answer++;
  for (std::size_t k = 0; k + 1 < size_; ++k) outcomes[k] += weight * (answer[k] - outcomes[k]);
  inner += weight * (answer[size_ - 1] - inner);
}

}  // namespace mdcrbm
