#include "queries/predictor.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <numeric>
#include <utility>

namespace mdcrbm {
namespace {

// Quantiles of a part through which its distribution is passed to a derived column.
constexpr int kNodes = 200;
// Rows of probabilities are counted as this many particles, to bound their memory alike.
constexpr int kStatesPerParticle = 64;

/// Pairs of value and weight.
using Sample = std::vector<std::pair<double, double>>;

void summarise_sample(const NumberCodec& codec, bool may_wrap, Sample& sample,
                      const std::vector<double>& levels, double* out) {
  const auto useless = [](const auto& entry) { return !std::isfinite(entry.first); };
  sample.erase(std::remove_if(sample.begin(), sample.end(), useless), sample.end());
  std::fill_n(out, 1 + levels.size(), std::numeric_limits<double>::quiet_NaN());
  if (sample.empty()) return;
  const double period = may_wrap ? codec.table().period : 0;
  const double turn = period > 0 ? kTurn / period : 0;
  double total = 0;
  double sum = 0;
  double cosine = 0;
  for (const auto& [value, weight] : sample) {
    total += weight;
    sum += weight * (period > 0 ? std::sin(turn * value) : value);
    cosine += period > 0 ? weight * std::cos(turn * value) : 0;
  }
  const double mean = period > 0 ? std::atan2(sum, cosine) / turn : sum / total;
  out[0] = may_wrap ? codec.wrap(mean) : mean;
  if (levels.empty()) return;

  if (period > 0) {
    for (auto& entry : sample) entry.first = mean + std::remainder(entry.first - mean, period);
  }
  std::sort(sample.begin(), sample.end());
  for (std::size_t i = 0; i < levels.size(); ++i) {
    double left = levels[i] * total;
    auto entry = sample.begin();
    while (entry + 1 != sample.end() && (left -= entry->second) > 0) ++entry;
    out[1 + i] = may_wrap ? codec.round(entry->first) : codec.snap(entry->first);
  }
}

void summarise_states(const NumberCodec& codec, const float* probabilities,
                      const std::vector<double>& levels, double* out) {
  out[0] = codec.mean(probabilities);
  codec.quantiles(probabilities, levels, out + 1);
}

}  // namespace

// Every row has the same keys, so that rows which differ a little get answers that do.
template <typename Use>
void Predictor::with_particles(const Deduced& given, const Rows& rows, Execution execution,
                               const Use& use) const {
  in_chunks(rows, kParticles, execution, [&](const Rows& chunk) {
    const List<std::uint64_t> keys(chunk.size(), 0);
    Particles particles =
        proposer_.propose(given, chunk, kParticles, {0, keys.data(), 0}, execution);
    logic_.encode_free(particles.table);
    for (std::size_t i = 0; i < chunk.size(); ++i) {
      double* weights = &particles.weights[i * kParticles];
      const double total = std::accumulate(weights, weights + kParticles, 0.0);
      if (!(total > 0)) throw Contradiction(Contradiction::Kind::kNoDraw, 0, chunk[i]);
      std::for_each(weights, weights + kParticles, [&](double& weight) { weight /= total; });
    }
    use(chunk, particles);
  });
}

template <typename Query>
List<float> Predictor::expect(const Deduced& given, const Rows& rows, int width,
                              Execution execution, const Query& query) const {
  const std::size_t size = width;
  List<float> out(rows.size() * size);
  const Table plain = given.table.take(rows);
  query(given.cells(plain), out.data());

  Rows open;
  std::copy_if(rows.begin(), rows.end(), std::back_inserter(open),
               [&](std::int64_t row) { return logic_.is_open(given.table, row); });
  with_particles(given, open, execution, [&](const Rows& chunk, const Particles& particles) {
    const Table& table = particles.table;
    List<float> each(table.rows * size);
    query(Cells{table.rows, table.states.data(), table.leans.data()}, each.data());
    for (std::size_t i = 0; i < chunk.size(); ++i) {
      float* sum =
          &out[(std::lower_bound(rows.begin(), rows.end(), chunk[i]) - rows.begin()) * size];
      std::fill_n(sum, size, 0.0F);
      for (std::size_t at = i * kParticles; at < (i + 1) * kParticles; ++at) {
        const auto weight = static_cast<float>(particles.weights[at]);
        for (std::size_t k = 0; k < size; ++k) sum[k] += weight * each[at * size + k];
      }
    }
  });
  return out;
}

List<float> Predictor::free_probabilities(const Deduced& given, const Rows& rows, int column,
                                          Execution execution) const {
  const int size = model_.columns[column].states();
  List<float> all = expect(given, rows, size, execution, [&](Cells cells, float* out) {
    engine_.probabilities(cells, column, execution, out);
  });
  for (std::size_t i = 0; i < rows.size(); ++i) {
    float* probabilities = &all[i * size];
    // The floor leaves something where the model and the rules allow nothing in common.
    for (int state = 0; state < size; ++state) probabilities[state] += 1e-30F;
    logic_.exclude(column, given.table, rows[i], probabilities);
    const float total = std::accumulate(probabilities, probabilities + size, 0.0F);
    if (total == 0) throw Contradiction(Contradiction::Kind::kNoDraw, 0, rows[i]);
    for (int state = 0; state < size; ++state) probabilities[state] /= total;
  }
  return all;
}

const Formula* Predictor::formula_of(int column) const {
  for (const Formula& formula : model_.links.formulas) {
    if (formula.column == column) return &formula;
  }
  return nullptr;
}

bool Predictor::needs_particles(int column, const Table& table, std::int64_t row) const {
  if (table.knows(column, row)) return false;
  if (const Formula* own = formula_of(column)) {
    return Logic::unknown_parts(*own, table, row) != 1 || logic_.is_open(table, row);
  }
  const auto& formulas = model_.links.formulas;
  return std::any_of(formulas.begin(), formulas.end(), [&](const Formula& formula) {
    return table.knows(formula.column, row) &&
           std::count(formula.parts.begin(), formula.parts.end(), column) > 0;
  });
}

bool Predictor::is_dated_by_its_end(int column, const Table& table, std::int64_t row) const {
  const auto& formulas = model_.links.formulas;
  return std::any_of(formulas.begin(), formulas.end(), [&](const Formula& formula) {
    return formula.dated && formula.parts[0] == column && table.knows(formula.column, row);
  });
}

void Predictor::probabilities(TableView given, bool lenient, int column, Execution execution,
                              float* out) const {
  if (model_.links.empty()) {
    engine_.probabilities({given.rows, given.states, given.leans}, column, execution, out);
    return;
  }
  Deduced deduced = logic_.deduce(given, lenient);
  logic_.encode(deduced.table, column);
  const Table& table = deduced.table;
  const std::int64_t size = model_.columns[column].states();
  std::fill_n(out, given.rows * size, 0.0F);
  Rows drawn;
  Rows computed;
  for (std::int64_t row = 0; row < given.rows; ++row) {
    if (table.knows(column, row)) {
      out[row * size + table.states(column, row)] = 1;
    } else {
      const bool draw = formula_of(column) != nullptr || needs_particles(column, table, row);
      (draw ? drawn : computed).push_back(row);
    }
  }
  with_particles(deduced, drawn, execution, [&](const Rows& chunk, Particles& particles) {
    logic_.encode(particles.table, column);
    for (std::int64_t at = 0; at < particles.table.rows; ++at) {
      if (!particles.table.knows(column, at)) continue;
      out[chunk[at / kParticles] * size + particles.table.states(column, at)] +=
          static_cast<float>(particles.weights[at]);
    }
  });
  add_computed(deduced, computed, column, execution, out);
}

void Predictor::add_computed(const Deduced& given, const Rows& rows, int column,
                             Execution execution, float* out) const {
  const std::int64_t size = model_.columns[column].states();
  const Lookup* from = nullptr;
  for (const Lookup& lookup : model_.links.lookups) {
    if (lookup.column == column) from = &lookup;
  }
  const int source = from != nullptr ? from->source : column;
  const std::size_t sources = model_.columns[source].states();
  const int cost = 1 + static_cast<int>(sources) / kStatesPerParticle;
  in_chunks(rows, cost, execution, [&](const Rows& chunk) {
    const List<float> all = free_probabilities(given, chunk, source, execution);
    for (std::size_t i = 0; i < chunk.size(); ++i) {
      float* row = out + chunk[i] * size;
      for (std::size_t k = 0; k < sources; ++k)
        row[from != nullptr ? from->labels[k] : k] += all[i * sources + k];
    }
  });
}

void Predictor::summarise_by_part(const Formula& formula, int part, const Deduced& given,
                                  const Rows& rows, const std::vector<double>& levels,
                                  Execution execution, double* out) const {
  const List<float> all = free_probabilities(given, rows, part, execution);
  const std::size_t size = model_.columns[part].states();
  Table table = given.table.take(rows);
  std::vector<double> nodes(kNodes);
  Sample sample;
  for (std::int64_t i = 0; i < table.rows; ++i) {
    logic_.codec(part).even_quantiles(&all[i * size], nodes);
    sample.clear();
    for (const double node : nodes) {
      logic_.number(table, part, i) = node;
      sample.emplace_back(logic_.evaluate(formula, table, i), 1);
    }
    summarise_sample(logic_.codec(formula.column), true, sample, levels,
                     out + rows[i] * (1 + levels.size()));
  }
}

void Predictor::summarise(TableView given, bool lenient, int column,
                          const std::vector<double>& levels, Execution execution,
                          double* out) const {
  const NumberCodec& codec = logic_.codec(column);
  const std::size_t width = 1 + levels.size();
  Deduced deduced = logic_.deduce(given, lenient);
  logic_.encode(deduced.table, column);
  const Table& table = deduced.table;
  Rows drawn;
  Rows computed;
  for (std::int64_t row = 0; row < given.rows; ++row) {
    if (table.knows(column, row)) {
      std::fill_n(out + row * width, width, logic_.number(table, column, row));
    } else {
      (needs_particles(column, table, row) ? drawn : computed).push_back(row);
    }
  }
  with_particles(deduced, drawn, execution, [&](const Rows& chunk, const Particles& particles) {
    for (std::size_t i = 0; i < chunk.size(); ++i) {
      Sample sample;
      for (auto at = static_cast<std::int64_t>(i) * kParticles; sample.size() < kParticles; ++at) {
        sample.emplace_back(logic_.number(particles.table, column, at), particles.weights[at]);
      }
      summarise_sample(codec, !is_dated_by_its_end(column, table, chunk[i]), sample, levels,
                       out + chunk[i] * width);
    }
  });

  const Formula* formula = formula_of(column);
  in_chunks(computed, 2, execution, [&](const Rows& chunk) {
    if (formula == nullptr) {
      const List<float> all = free_probabilities(deduced, chunk, column, execution);
      const std::size_t size = model_.columns[column].states();
      for (std::size_t i = 0; i < chunk.size(); ++i) {
        summarise_states(codec, &all[i * size], levels, out + chunk[i] * width);
      }
      return;
    }
    for (const int part : formula->parts) {
      Rows lacking;
      std::copy_if(chunk.begin(), chunk.end(), std::back_inserter(lacking),
                   [&](std::int64_t row) { return !table.knows(part, row); });
      summarise_by_part(*formula, part, deduced, lacking, levels, execution, out);
    }
  });
}

void Predictor::activations(TableView given, bool lenient, Execution execution, float* out) const {
  const auto query = [&](Cells cells, float* to) { engine_.activations(cells, execution, to); };
  if (model_.links.empty()) {
    query({given.rows, given.states, given.leans}, out);
    return;
  }
  const Deduced deduced = logic_.deduce(given, lenient);
  const auto hidden = static_cast<int>(model_.hidden_bias.size());
  const Rows all = rows_where(given.rows, [](std::int64_t /*row*/) { return true; });
  in_chunks(all, 2, execution, [&](const Rows& chunk) {
    const List<float> values = expect(deduced, chunk, hidden, execution, query);
    std::copy(values.begin(), values.end(), out + chunk.front() * hidden);
  });
}

}  // namespace mdcrbm
