#include "cpu/posterior.h"

#include <algorithm>

#include "backend/maths/queries.h"

namespace mdcrbm::cpu {
namespace {

constexpr std::size_t kMostRemembered = 1 << 16;

}  // namespace

Posterior::Posterior(const Prepared& model)
    : model_(model),
      network_(model.network),
      rows_(network_),
      samples_(network_),
      enumeration_(network_),
      weighing_(model),
      downward_(network_, model.downward),
      activations_(network_.width) {
  unknowns_.reserve(network_.columns());
}

bool Posterior::enumerable(int sweeps) const {
  return enumeration_cost(network_, unknowns_) <=
         maths::kWorthOfExactness * sweeps * sweep_cost(network_, unknowns_);
}

Posterior& Posterior::under(Execution execution) {
  remembers_ = execution.scratch == nullptr;
  weighing_.set_remembering(remembers_);
  return *this;
}

void Posterior::forget() {
  answers_.clear();
  weighing_.forget();
}

bool Posterior::recall(const Row& row, float* answer, std::int64_t size) {
  if (!remembers_ || row.stride == 1) return false;
  std::string key;
  for (int column = 0; column < network_.columns(); ++column) {
    const std::array<float, 2> cell{static_cast<float>(row.state(column)), row.lean(column)};
    key.append(reinterpret_cast<const char*>(cell.data()), sizeof cell);
    if (const float* mask = row.mask(column)) key += std::to_string(mask - row.masks) + ";";
  }
  if (answers_.size() == kMostRemembered) answers_.clear();
  const auto [entry, is_new] = answers_.try_emplace(std::move(key), answer);
  if (!is_new) std::copy_n(entry->second, size, answer);
  return !is_new;
}

void Posterior::start(Chains& chains, int column, const Selection& selection) {
  if (selection.empty()) return;
  downward_.condition(column, column + 1, selection);
  Softmax& softmax = downward_.logits(column, selection);
  chains.restrict(softmax, column, selection);
  softmax.normalise(network_.spans[column].size, selection.size());
  const BySlot<int> states = chains.draw(softmax, selection);
  for (int slot = 0; slot < selection.size(); ++slot) {
    chains.set(selection[slot], column, static_cast<State>(states[slot]));
  }
}

void Posterior::complete(Cells cells, std::int64_t first, int count, Randomness randomness,
                         State* out) {
  if (first == 0) forget();
  std::array<int, kChains> sweeps{};
  Selection from_pool;
  for (int chain = 0; chain < count; ++chain) {
    const Row row = Row::of(cells, first + chain);
    rows_.load(chain, row);
    rows_.random(chain) = Random(randomness.seed, randomness.key(first + chain), randomness.step);
    find_unknowns(network_, row, unknowns_);
    if (unknowns_.size() <= 1) {
      sweeps[chain] = 1;  // draws a lone unknown exactly
    } else if (enumerable(maths::kSweepsOfDraw)) {
      enumeration_.solve(row, unknowns_);
      enumeration_.draw(rows_, chain);
    } else {
      const Weighing::Choice choice = weighing_.choose_one(row, rows_.random(chain));
      downward_.load(chain, model_.member(choice.member));
      from_pool.add(chain);
      sweeps[chain] = maths::sweeps_after_choice(choice.among);
    }
  }

  const auto unknown_in = [&](int column, const Selection& among, int sweep) {
    const State* given = cells.states + column * cells.rows + first;
    Selection selection;
    for (const int chain : among) {
      if (sweeps[chain] > sweep && given[chain] == kUnknown) selection.add(chain);
    }
    return selection;
  };
  for (int column = 0; column < network_.columns(); ++column) {
    start(rows_, column, unknown_in(column, from_pool, 0));
  }
  const Selection all = Selection::first(count);
  const int most_sweeps = *std::max_element(sweeps.begin(), sweeps.end());
  for (int sweep = 0; sweep < most_sweeps; ++sweep) {
    for (int column = 0; column < network_.columns(); ++column) {
      rows_.redraw(column, unknown_in(column, all, sweep));
    }
  }
  for (int chain = 0; chain < count; ++chain) rows_.write(chain, out + first + chain, cells.rows);
}

// The random numbers depend on the starts alone, so that rows which differ a little share them.
template <typename Visit>
void Posterior::average(const Row& row, float share, const Visit& visit) {
  if (share == 0) return;
  const auto starts = weighing_.choose_starts();
  const Selection all = Selection::first(kChains);
  // The column that was asked about goes last, so that `visit` finds its conditionals.
  const auto asked = std::find(unknowns_.begin(), unknowns_.end(), row.hidden_column);
  if (asked != unknowns_.end()) std::swap(*asked, unknowns_.back());
  for (int first = 0; first < kStarts; first += kChains) {
    for (const int chain : all) {
      const Weighing::Start& from = starts[first + chain];
      samples_.load(chain, row);
      samples_.random(chain) = Random(0, from.member, from.copy);
      downward_.load(chain, model_.member(from.member));
    }
    for (const int column : unknowns_) start(samples_, column, all);
    for (int sweep = 0; sweep < maths::kBurnIn + maths::kAveraged; ++sweep) {
      const Softmax* last = nullptr;
      for (const int column : unknowns_) last = &samples_.redraw(column, all);
      if (sweep < maths::kBurnIn) continue;
      for (const int chain : all)
        visit(chain, share * starts[first + chain].weight / maths::kAveraged, last);
    }
  }
}

void Posterior::probabilities(Cells cells, std::int64_t first, int count, int column, float* out) {
  const std::int64_t size = network_.spans[column].size;
  std::fill_n(out + first * size, count * size, 0.0F);
  if (first == 0) forget();
  Selection otherwise_known;
  for (int chain = 0; chain < count; ++chain) {
    const std::int64_t index = first + chain;
    const Row row = Row::of(cells, index, column);
    find_unknowns(network_, row, unknowns_);
    if (unknowns_.size() == 1) {
      rows_.load(chain, row);
      otherwise_known.add(chain);
    } else if (recall(row, out + index * size, size)) {
      continue;
    } else if (enumerable(kStarts * (maths::kBurnIn + maths::kAveraged))) {
      enumeration_.solve(row, unknowns_);
      enumeration_.add_probabilities(column, out + index * size);
    } else {
      const float trust = maths::trust_in(weighing_.weigh(row));
      weighing_.add_probabilities(row, trust, out + index * size);
      average(row, 1 - trust, [&](int sample, float weight, const Softmax* conditionals) {
        conditionals->add_to(out + index * size, sample, weight);
      });
    }
  }
  Softmax& exact = rows_.condition(column, otherwise_known);
  exact.normalise(static_cast<int>(size), otherwise_known.size());
  for (int slot = 0; slot < otherwise_known.size(); ++slot) {
    exact.add_to(out + (first + otherwise_known[slot]) * size, slot, 1);
  }
}

void Posterior::activations(Cells cells, std::int64_t first, int count, float* out) {
  if (first == 0) forget();
  for (std::int64_t index = first; index < first + count; ++index) {
    const Row row = Row::of(cells, index);
    float* sum = activations_.setZero().data();
    find_unknowns(network_, row, unknowns_);
    if (unknowns_.empty()) {
      rows_.load(0, row);
      rows_.add_activations(0, 1, sum);
    } else if (recall(row, out + index * network_.hidden, network_.hidden)) {
      continue;
    } else if (enumerable(maths::kSweepsOfActivation)) {
      enumeration_.solve(row, unknowns_);
      enumeration_.add_activations(sum);
    } else {
      const float trust = maths::trust_in(weighing_.weigh(row));
      weighing_.add_activations(trust, sum);
      average(row, 1 - trust, [&](int sample, float weight, const Softmax* /*conditionals*/) {
        samples_.add_activations(sample, weight, sum);
      });
    }
    Eigen::Map<Vector>(out + index * network_.hidden, network_.hidden) =
        activations_.head(network_.hidden).min(1.0F);
  }
}

}  // namespace mdcrbm::cpu
