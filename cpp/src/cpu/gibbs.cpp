#include "cpu/gibbs.h"

namespace mdcrbm::cpu {

Gibbs::Gibbs(const Prepared& model)
    : model_(model),
      chains_(model.network),
      downward_(model.network, model.downward),
      states_(kChains, model.network.columns()),
      bits_(bytes_for(model.network.hidden)) {}

void Gibbs::select(std::int64_t first, int count, Randomness randomness) {
  first_ = first;
  selection_ = Selection::first(count);
  for (const int chain : selection_) {
    chains_.random(chain) = Random(randomness.seed, randomness.key(first + chain), randomness.step);
  }
}

void Gibbs::start_from_pool(std::int64_t first, int count, Randomness randomness) {
  select(first, count, randomness);
  const auto members = model_.draw_members(&chains_.random(0), count);
  for (const int chain : selection_) downward_.load(chain, members[chain]);
  draw_columns();
}

void Gibbs::start_from_rows(Cells cells, std::int64_t first, int count, Randomness randomness) {
  select(first, count, randomness);
  for (const int chain : selection_) {
    const Row row = Row::of(cells, first + chain);
    for (int column = 0; column < states_.cols(); ++column) {
      states_(chain, column) = row.state(column);
    }
  }
}

void Gibbs::draw_columns() {
  const int columns = model_.network.columns();
  downward_.condition(0, columns, selection_);
  for (int column = 0; column < columns; ++column) {
    const auto drawn = downward_.draw(column, selection_, chains_);
    for (const int chain : selection_) states_(chain, column) = static_cast<State>(drawn[chain]);
  }
}

void Gibbs::sum_fields() {
  for (const int chain : selection_) chains_.load(chain, {&states_(chain, 0), nullptr, 1});
}

void Gibbs::sweep(Sweep kind) {
  sum_fields();
  if (kind == Sweep::kBlock) {
    for (const int chain : selection_) {
      chains_.draw_latents(chain, bits_.data());
      downward_.load(chain, bits_.data());
    }
    draw_columns();
  } else {
    for (int column = 0; column < states_.cols(); ++column) chains_.redraw(column, selection_);
    for (const int chain : selection_) chains_.write(chain, &states_(chain, 0), 1);
  }
}

void Gibbs::write_states(State* table, std::int64_t rows) const {
  for (int column = 0; column < states_.cols(); ++column) {
    for (const int chain : selection_)
      table[column * rows + first_ + chain] = states_(chain, column);
  }
}

void Gibbs::draw_latents(std::uint8_t* table) {
  sum_fields();
  for (const int chain : selection_) {
    chains_.draw_latents(chain, table + (first_ + chain) * bytes_for(model_.network.hidden));
  }
}

}  // namespace mdcrbm::cpu
