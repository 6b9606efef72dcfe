#include "queries/predictor.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>
#include <optional>
#include <utility>

#include "queries/back_off.h"
#include "queries/summaries.h"

namespace mdcrbm {
namespace {

// Quantiles of a part through which its distribution is passed to a derived column.
constexpr int kNodes = 200;
// Rows of probabilities are counted as this many particles, to bound their memory alike.
constexpr int kStatesPerParticle = 64;
// Fewer particles serve where each gives an exact conditional, and not one value.
constexpr int kAveragedParticles = 48;
constexpr int kMostRounds = 40;

List<std::int64_t> all_of(const Table& table) {
  return rows_where(table.rows, [](std::int64_t /*row*/) { return true; });
}

/// The one state of a source that has all the row's labels, or else unknown.
State matching_state(const Model& model, int source, const State* row) {
  State found = kUnknown;
  for (int state = 0; state < model.columns[source].states(); ++state) {
    const auto fits = [&](const Lookup& lookup) {
      return lookup.source != source || lookup.labels[state] == row[lookup.column];
    };
    if (!std::all_of(model.links.lookups.begin(), model.links.lookups.end(), fits)) continue;
    if (found != kUnknown) return kUnknown;
    found = static_cast<State>(state);
  }
  return found;
}

/// A lone row's free cells, if all links are look-ups of labels that it settles without `asked`.
/// Otherwise it is empty. `Logic::deduce` would give the same, in more time than the answer takes.
List<State> settled_cells(const Logic& logic, const State* row, int asked) {
  const Model& model = logic.model();
  const int free = model.free_columns();
  if (asked >= free || !model.links.formulas.empty() || !model.links.rules.empty()) return {};
  List<State> cells(row, row + free);
  for (const Lookup& lookup : model.links.lookups) {
    const State label = row[lookup.column];
    if (lookup.inner >= 0 || lookup.source >= free || lookup.source == asked ||
        model.columns[lookup.source].numbers || logic.tracks(lookup.column) ||
        label >= model.columns[lookup.column].states()) {
      return {};
    }
    State& source = cells[lookup.source];
    if (source == kUnknown) source = matching_state(model, lookup.source, row);
    if (source == kUnknown || lookup.labels[source] != label) return {};
  }
  return cells;
}

/// Moves an answer that disregards some formula towards the weighted average of the particles'
/// answers, as far as they differ by more than that average's noise (James and Stein).
void move_towards(const float* each, const double* weights, std::size_t size, float* answer) {
  const double squares = std::inner_product(weights, weights + kAveragedParticles, weights, 0.0);
  if (squares == 0) return;
  List<double> average(size);
  double distance = 0;
  double noise = 0;
  for (std::size_t k = 0; k < size; ++k) {
    double variance = 0;
    for (std::size_t i = 0; i < kAveragedParticles; ++i) {
      average[k] += weights[i] * each[i * size + k];
      variance += std::pow(each[i * size + k] - answer[k], 2) / kAveragedParticles;
    }
    const double scale = (answer[k] + average[k]) / 2 + 1e-6;
    distance += std::pow(average[k] - answer[k], 2) / scale;
    noise += squares * variance / scale;
  }
  const double step = distance > noise ? 1 - noise / distance : 0;
  for (std::size_t k = 0; k < size; ++k)
    answer[k] += static_cast<float>(step * (average[k] - answer[k]));
}

}  // namespace

// Every row has the same keys, so that rows which differ a little get answers that do.
template <typename Use>
void Predictor::with_particles(const Deduced& given, const Rows& rows, int copies,
                               Execution execution, const Use& use) const {
  in_chunks(rows, copies, execution, [&](Rows chunk) {
    // A row none of whose particles counts is given nothing, and has new ones in the next round.
    for (std::uint64_t round = 0; !chunk.empty(); ++round) {
      if (round == kMostRounds) throw Contradiction(Contradiction::Kind::kNoDraw, 0, chunk.front());
      const List<std::uint64_t> keys(chunk.size(), 0);
      Particles particles =
          proposer_.propose(given, chunk, copies, {0, keys.data(), round}, execution);
      particles.prefer_sound();
      logic_.encode_free(particles.table);
      Rows again;
      for (std::size_t i = 0; i < chunk.size(); ++i) {
        double* weights = &particles.weights[i * copies];
        const double total = std::accumulate(weights, weights + copies, 0.0);
        if (!(total > 0)) again.push_back(chunk[i]);
        std::for_each(weights, weights + copies,
                      [&](double& weight) { weight = total > 0 ? weight / total : 0; });
      }
      use(chunk, particles);
      chunk = again;
    }
  });
}

template <typename Query>
List<float> Predictor::expect(const Deduced& given, const Rows& rows, int width,
                              Execution execution, const Query& query) const {
  const std::size_t size = width;
  List<float> out(rows.size() * size);
  if (static_cast<std::int64_t>(rows.size()) == given.table.rows) {
    query(given.cells(given.table), out.data());
  } else if (!rows.empty()) {
    query(given.cells(given.table.take(rows)), out.data());
  }
  Rows open;
  std::copy_if(rows.begin(), rows.end(), std::back_inserter(open),
               [&](std::int64_t row) { return logic_.is_open(given.table, row); });
  with_particles(
      given, open, kAveragedParticles, execution,
      [&](const Rows& chunk, const Particles& particles) {
        List<float> each(particles.table.rows * size);
        query(given.cells(particles.table), each.data());
        for (std::size_t i = 0; i < chunk.size(); ++i) {
          const auto place = std::lower_bound(rows.begin(), rows.end(), chunk[i]) - rows.begin();
          const std::size_t first = i * kAveragedParticles;
          move_towards(&each[first * size], &particles.weights[first], size, &out[place * size]);
        }
      });
  return out;
}

void Predictor::conclude(int column, const Table& table, std::int64_t row,
                         float* probabilities) const {
  const int size = logic_.outcomes(column);
  if (!model_.links.rules.empty()) {
    // The floor leaves something where the model and the rules allow nothing in common.
    for (int state = 0; state < size; ++state) probabilities[state] += 1e-30F;
    logic_.exclude(column, table, row, probabilities);
  }
  const float total = std::accumulate(probabilities, probabilities + size, 0.0F);
  if (total == 0) throw Contradiction(Contradiction::Kind::kNoDraw, 0, row);
  for (int state = 0; state < size; ++state) probabilities[state] /= total;
}

List<float> Predictor::free_probabilities(const Deduced& given, const Rows& rows, int column,
                                          Execution execution) const {
  const int size = logic_.outcomes(column);
  List<float> all = expect(given, rows, size, execution, [&](Cells cells, float* out) {
    engine_.probabilities(cells, column, execution, out);
  });
  for (std::size_t i = 0; i < rows.size() && !model_.links.rules.empty(); ++i) {
    conclude(column, given.table, rows[i], &all[i * size]);
  }
  return all;
}

bool Predictor::needs_particles(int column, const Table& table, std::int64_t row) const {
  if (table.knows(column, row)) return false;
  if (const Formula* own = logic_.formula_of(column)) {
    const auto is_free_or_known = [&](int part) {
      return part < model_.free_columns() || table.knows(part, row);
    };
    return Logic::unknown_parts(*own, table, row) != 1 || logic_.is_open(table, row) ||
           !std::all_of(own->parts.begin(), own->parts.end(), is_free_or_known);
  }
  const Lookup* lookup = logic_.lookup_of(column);
  if (lookup != nullptr && (lookup->equal >= 0 || lookup->source >= model_.free_columns() ||
                            (lookup->inner < 0 && needs_particles(lookup->source, table, row)))) {
    return true;
  }
  // Whether it lies behind a known column that the engine knows nothing of.
  const auto rests_on_it = [&](const auto& self, int other) -> bool {
    if (other == column) return true;
    if (other < 0 || table.knows(other, row)) return false;
    if (const Lookup* its = logic_.lookup_of(other)) return self(self, its->inner);
    const Formula* its = logic_.formula_of(other);
    return its != nullptr && std::any_of(its->parts.begin(), its->parts.end(),
                                         [&](int part) { return self(self, part); });
  };
  const auto& formulas = model_.links.formulas;
  const auto& lookups = model_.links.lookups;
  return std::any_of(formulas.begin(), formulas.end(),
                     [&](const Formula& formula) {
                       return table.knows(formula.column, row) &&
                              std::any_of(formula.parts.begin(), formula.parts.end(),
                                          [&](int part) { return rests_on_it(rests_on_it, part); });
                     }) ||
         std::any_of(lookups.begin(), lookups.end(), [&](const Lookup& other) {
           return other.source >= model_.free_columns() && table.knows(other.column, row) &&
                  rests_on_it(rests_on_it, other.source);
         });
}

bool Predictor::is_dated_by_its_end(int column, const Table& table, std::int64_t row) const {
  const auto& formulas = model_.links.formulas;
  return std::any_of(formulas.begin(), formulas.end(), [&](const Formula& formula) {
    return formula.dated && formula.parts[0] == column && table.knows(formula.column, row);
  });
}

Terms Predictor::terms_for(int column, bool lenient) const {
  Terms terms{lenient};
  // A guess is too rough an answer for the number that it stands for, or for what follows from it.
  const auto& formulas = model_.links.formulas;
  terms.stand_ins =
      !model_.columns[column].numbers ||
      std::none_of(formulas.begin(), formulas.end(), [&](const Formula& formula) {
        return formula.narrow && (formula.parts[0] == column || column >= model_.free_columns());
      });
  return terms;
}

void Predictor::probabilities(TableView given, bool lenient, int column, Execution execution,
                              float* out) const {
  if (!model_.links.bear_on_predictions()) {
    engine_.probabilities({given.rows, given.states, given.leans}, column, execution, out);
    return;
  }
  if (given.rows == 1) {
    if (const List<State> cells = settled_cells(logic_, given.states, column); !cells.empty()) {
      engine_.probabilities({1, cells.data(), given.leans}, column, execution, out);
      return;
    }
  }
  in_parts(engine_, logic_, given, execution, [&](Table table, std::int64_t first, Execution own) {
    probabilities(std::move(table), terms_for(column, lenient), column, own,
                  out + first * logic_.outcomes(column));
  });
}

void Predictor::add_weights(const Particles& particles, const Rows& rows, int column,
                            float* out) const {
  const std::int64_t size = logic_.outcomes(column);
  for (std::int64_t at = 0; at < particles.table.rows; ++at) {
    const State state = particles.table.states(column, at);
    if (state < size)
      out[rows[at / kParticles] * size + state] += static_cast<float>(particles.weights[at]);
  }
}

void Predictor::write_free(const Deduced& given, const Rows& rows, int column, Execution execution,
                           float* out) const {
  const std::int64_t size = logic_.outcomes(column);
  const List<float> all = free_probabilities(given, rows, column, execution);
  for (std::size_t i = 0; i < rows.size(); ++i)
    std::copy_n(&all[i * size], size, out + rows[i] * size);
}

void Predictor::probabilities(Table given, Terms terms, int column, Execution execution,
                              float* out) const {
  const Lookup* lookup = logic_.lookup_of(column);
  const bool has_inner = lookup != nullptr && lookup->inner >= 0;
  const Table asked = given.take(has_inner ? all_of(given) : Rows());
  std::optional<BackOff> back_off;
  if (lookup != nullptr) back_off.emplace(logic_, *lookup, given);
  const Deduced deduced = logic_.deduce(std::move(given), terms);
  const Table& table = deduced.table;
  const std::int64_t size = logic_.outcomes(column);
  std::fill_n(out, table.rows * size, 0.0F);

  Rows drawn;
  Rows computed;
  // A tied column keeps its doubt, even where the others seem to settle it.
  const bool is_tied = lookup != nullptr && lookup->doubt > 0 && !logic_.tracks(column);
  const bool may_draw = !model_.links.formulas.empty() || lookup != nullptr;
  for (std::int64_t row = 0; row < table.rows; ++row) {
    if (table.knows(column, row) && !(is_tied && table.knows(lookup->source, row) && !has_inner)) {
      out[row * size + table.states(column, row)] = 1;
    } else {
      const bool draw =
          logic_.formula_of(column) != nullptr || (may_draw && needs_particles(column, table, row));
      (draw ? drawn : computed).push_back(row);
    }
  }
  with_particles(deduced, drawn, kParticles, execution,
                 [&](const Rows& chunk, const Particles& particles) {
                   add_weights(particles, chunk, column, out);
                 });
  const int source = lookup != nullptr ? lookup->source : column;
  in_chunks(computed, 1 + logic_.outcomes(source) / kStatesPerParticle, execution,
            [&](const Rows& chunk) {
              if (lookup == nullptr) {
                write_free(deduced, chunk, column, execution, out);
                return;
              }
              List<float> shares = add_looked_up(*lookup, deduced, chunk, execution, out);
              for (std::size_t i = 0; back_off && i < chunk.size(); ++i)
                back_off->mix(chunk[i], out + chunk[i] * size, shares[i]);
              if (has_inner) add_inner(*lookup, asked, terms, chunk, shares, execution, out);
              for (const std::int64_t row : chunk) conclude(column, table, row, out + row * size);
            });
}

void Predictor::add_inner(const Lookup& lookup, const Table& asked, Terms terms, const Rows& rows,
                          const List<float>& shares, Execution execution, float* out) const {
  const std::int64_t size = logic_.outcomes(lookup.column);
  const std::size_t states = logic_.outcomes(lookup.inner);
  List<float> inner(rows.size() * states);
  terms.answered = lookup.column;
  terms.lenient = true;
  probabilities(asked.take(rows), terms, lookup.inner, execution, inner.data());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (int state = 0; state < model_.columns[lookup.column].states(); ++state) {
      out[rows[i] * size + state] += shares[i] * inner[i * states + state];
    }
  }
}

List<float> Predictor::add_looked_up(const Lookup& lookup, const Deduced& given, const Rows& rows,
                                     Execution execution, float* out) const {
  const std::int64_t size = logic_.outcomes(lookup.column);
  const std::size_t sources = lookup.labels.size();
  Rows unknown;
  std::copy_if(rows.begin(), rows.end(), std::back_inserter(unknown),
               [&](std::int64_t row) { return !given.table.knows(lookup.source, row); });
  const List<float> all = free_probabilities(given, unknown, lookup.source, execution);
  const float* next = all.data();
  const auto doubt = static_cast<float>(lookup.doubt / static_cast<double>(sources));
  List<float> inner(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const bool known = given.table.knows(lookup.source, rows[i]);
    for (std::size_t state = 0; state < sources; ++state) {
      const int entry = lookup.labels[state];
      const float chance =
          known ? static_cast<float>(state == given.table.states(lookup.source, rows[i])) : *next++;
      (entry >= 0 ? out[rows[i] * size + entry] : inner[i]) += chance + doubt;
    }
  }
  return inner;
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
  in_parts(engine_, logic_, given, execution, [&](Table table, std::int64_t first, Execution own) {
    summarise(std::move(table), terms_for(column, lenient), column, levels, own,
              out + first * (1 + levels.size()));
  });
}

void Predictor::summarise_looked_up(const Lookup& lookup, const Table& given, Terms terms,
                                    const std::vector<double>& levels, Execution execution,
                                    double* out) const {
  const int column = lookup.column;
  const NumberCodec& codec = logic_.codec(column);
  const std::size_t width = 1 + levels.size();
  const std::size_t size = logic_.outcomes(column);
  List<float> all(given.rows * size);
  probabilities(given, terms, column, execution, all.data());
  // The states of a formula's column are coarser than what its parts say.
  const bool is_computed = lookup.inner >= model_.free_columns();
  terms.answered = column;
  if (is_computed) summarise(given, terms, lookup.inner, levels, execution, out);
  for (std::int64_t row = 0; row < given.rows; ++row) {
    if (!is_computed) summarise_states(codec, &all[row * size], levels, out + row * width);
    if (logic_.skips(column) && all[(row + 1) * size - 1] > 0.5F)
      std::fill_n(out + row * width, width, kNoNumber);
  }
}

void Predictor::summarise_particles(const Particles& particles, const Table& table,
                                    const Rows& rows, int column, const std::vector<double>& levels,
                                    double* out) const {
  const NumberCodec& codec = logic_.codec(column);
  const std::size_t width = 1 + levels.size();
  for (std::size_t i = 0; i < rows.size(); ++i) {
    Sample magnitudes;
    Sample all;
    for (auto at = static_cast<std::int64_t>(i) * kParticles; all.size() < kParticles; ++at) {
      all.emplace_back(logic_.number(particles.table, column, at), particles.weights[at]);
      if (all.back().second > 0 && !codec.is_code(particles.table.states(column, at)))
        magnitudes.push_back(all.back());
    }
    summarise_sample(codec, !is_dated_by_its_end(column, table, rows[i]),
                     magnitudes.empty() ? all : magnitudes, levels, out + rows[i] * width);
  }
}

void Predictor::summarise(Table given, Terms terms, int column, const std::vector<double>& levels,
                          Execution execution, double* out) const {
  const NumberCodec& codec = logic_.codec(column);
  const std::size_t width = 1 + levels.size();
  const std::size_t size = logic_.outcomes(column);
  if (const Lookup* lookup = logic_.lookup_of(column); lookup != nullptr && lookup->equal < 0) {
    summarise_looked_up(*lookup, given, terms, levels, execution, out);
    return;
  }
  const Deduced deduced = logic_.deduce(std::move(given), terms);
  const Table& table = deduced.table;
  Rows drawn;
  Rows computed;
  for (std::int64_t row = 0; row < table.rows; ++row) {
    if (table.knows(column, row)) {
      std::fill_n(out + row * width, width, logic_.number(table, column, row));
    } else {
      (needs_particles(column, table, row) ? drawn : computed).push_back(row);
    }
  }
  with_particles(deduced, drawn, kParticles, execution,
                 [&](const Rows& chunk, const Particles& particles) {
                   summarise_particles(particles, table, chunk, column, levels, out);
                 });
  const Formula* formula = logic_.formula_of(column);
  in_chunks(computed, 2, execution, [&](const Rows& chunk) {
    if (formula == nullptr) {
      const List<float> all = free_probabilities(deduced, chunk, column, execution);
      for (std::size_t i = 0; i < chunk.size(); ++i) {
        summarise_states(codec, &all[i * size], levels, out + chunk[i] * width);
      }
      return;
    }
    for (const int part : formula->parts) {
      Rows lacking;
      std::copy_if(chunk.begin(), chunk.end(), std::back_inserter(lacking),
                   [&](std::int64_t row) { return !table.knows(part, row); });
      if (!lacking.empty())
        summarise_by_part(*formula, part, deduced, lacking, levels, execution, out);
    }
  });
}

void Predictor::activations(TableView given, bool lenient, Execution execution, float* out) const {
  if (!model_.links.bear_on_predictions()) {
    engine_.activations({given.rows, given.states, given.leans}, execution, out);
    return;
  }
  const auto hidden = static_cast<int>(model_.hidden_bias.size());
  in_parts(engine_, logic_, given, execution, [&](Table table, std::int64_t first, Execution own) {
    const Deduced deduced = logic_.deduce(std::move(table), {lenient});
    const auto query = [&](Cells cells, float* to) { engine_.activations(cells, own, to); };
    const List<float> values = expect(deduced, all_of(deduced.table), hidden, own, query);
    std::copy(values.begin(), values.end(), out + first * hidden);
  });
}

// By the chain rule: each mask is weighed given those after it.
void Predictor::masked_evidence(const Deduced& given, Execution execution, double* out) const {
  std::copy(given.misfit.begin(), given.misfit.end(), out);
  Table table = given.table;
  for (int column = 0; !given.masks.empty() && column < model_.free_columns(); ++column) {
    const auto masked =
        rows_where(table.rows, [&](auto row) { return table.mask_of(column, row) >= 0; });
    const std::size_t size = logic_.outcomes(column);
    for (const std::int64_t row : masked) table.mask_of(column, row) = -1;
    in_chunks(
        masked, 1 + static_cast<int>(size) / kStatesPerParticle, execution, [&](const Rows& chunk) {
          List<float> all(chunk.size() * size);
          engine_.probabilities(given.cells(table.take(chunk)), column, execution, all.data());
          for (std::size_t i = 0; i < chunk.size(); ++i) {
            const float* mask = &given.masks[given.table.mask_of(column, chunk[i])];
            double chance = 1e-30;
            for (std::size_t k = 0; k < size; ++k) chance += all[i * size + k] * std::exp(mask[k]);
            out[chunk[i]] += std::log(chance);
          }
        });
  }
}

}  // namespace mdcrbm
