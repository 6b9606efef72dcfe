// Python hands these functions one block of rows at a time, from as many threads as it likes.
#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <utility>

#include "bindings.h"
#include "choice/chooser.h"
#include "choice/destinations.h"
#include "choice/likelihood.h"
#include "file/choice_file.h"

namespace mdcrbm::bindings {
namespace choices {
namespace {

using choice::Chooser;
using choice::Structure;
using choice::Tile;
using Doubles = Array<double>;

/// A new matrix, which `fill(tile, out)` writes a few rows at a time and without the GIL.
template <typename Fill>
Doubles by_tile(const std::vector<Doubles>& inputs, py::ssize_t rows, py::ssize_t width,
                const Fill& fill) {
  for (const Doubles& input : inputs) sized(input, rows);
  return filled<double>(rows, width, 1, [&](Execution /*execution*/, double* out) {
    std::vector<double> tile(inputs.size() * Tile::kMostRows);
    for (py::ssize_t first = 0; first < rows; first += Tile::kMostRows) {
      const auto count = static_cast<int>(std::min<py::ssize_t>(Tile::kMostRows, rows - first));
      double* end = tile.data();
      for (const Doubles& input : inputs) end = std::copy_n(input.data() + first, count, end);
      fill(Tile{tile.data(), count}, out + first * width);
    }
  });
}

Doubles values(const std::string& program, const std::vector<Doubles>& inputs, py::ssize_t rows) {
  const auto formula = choice::formula_from_json(program, static_cast<int>(inputs.size()));
  return by_tile(inputs, rows, 1, [&](Tile tile, double* out) { formula.values(tile, out, 1); });
}

/// The inputs of a model of zones: the rows' own, and then the tables.
struct ZoneInputs {
  ZoneInputs(const Structure& structure, const std::vector<Doubles>& inputs, py::ssize_t rows)
      : row(structure.row_inputs()) {
    require(structure.origin >= 0 && inputs.size() == structure.inputs.size(),
            "an input is absent");
    for (int i = 0; i < static_cast<int>(inputs.size()); ++i) {
      if (i < static_cast<int>(row.size())) {
        columns.push_back(sized(inputs[i], rows));
      } else {
        tables.push_back(sized(inputs[i], static_cast<py::ssize_t>(structure.table_size(i))));
      }
    }
  }

  const double* of(py::ssize_t place) {
    for (std::size_t i = 0; i < row.size(); ++i) row[i] = columns[i][place];
    return row.data();
  }

  std::vector<double> row;
  std::vector<const double*> columns, tables;
};

/// The features, or with `varied` their slopes. `see(out, rows)` gets them while they are fresh.
template <typename See>
Doubles features_of(const Structure& structure, const std::vector<Doubles>& inputs,
                    py::ssize_t rows, int varied, const See& see) {
  require(inputs.size() == structure.inputs.size(), "an input is absent");
  const int width = structure.feature_count();
  if (structure.origin < 0) {
    return by_tile(inputs, rows, width, [&](Tile tile, double* out) {
      varied < 0 ? structure.features(tile, out) : structure.feature_slopes(tile, varied, out);
      see(out, tile.rows);
    });
  }
  ZoneInputs zoned(structure, inputs, rows);
  return filled<double>(rows, width, 1, [&](Execution /*execution*/, double* out) {
    choice::ZoneFormulas formulas(structure, zoned.tables, varied);
    for (py::ssize_t row = 0; row < rows; ++row, out += width) {
      formulas.features(zoned.of(row), out);
      see(out, 1);
    }
  });
}

/// Also returns the first row that is not usable, or -1, and what is wrong with it.
py::tuple features(const Structure& structure, const std::vector<Doubles>& inputs,
                   py::ssize_t rows) {
  const int width = structure.feature_count();
  py::ssize_t checked = 0;
  int fault = choice::kUsable;
  const Doubles result = features_of(structure, inputs, rows, -1, [&](double* out, int count) {
    for (int row = 0; row < count && fault == choice::kUsable; ++row, ++checked, out += width) {
      fault = structure.fault(out, width);
    }
  });
  return py::make_tuple(result, fault == choice::kUsable ? -1 : checked - 1, fault);
}

Doubles feature_slopes(const Structure& structure, const std::vector<Doubles>& inputs,
                       py::ssize_t rows, int varied) {
  return features_of(structure, inputs, rows, varied, [](double* /*out*/, int /*rows*/) {});
}

/// The positions of each group of parameters. Python takes their order from here.
py::dict places(const Structure& structure) {
  const choice::Offsets at = structure.offsets();
  const std::array starts{0,          at.biases, at.trait_weights, at.shifts, at.measurement,
                          at.spreads, at.scales, at.gammas,        at.end};
  const std::array names{"coefficients", "biases",  "trait_weights", "shifts",
                         "measurement",  "spreads", "scales",        "gammas"};
  py::dict found;
  for (std::size_t i = 0; i < names.size(); ++i) {
    found[names[i]] = py::module_::import("builtins").attr("range")(starts[i], starts[i + 1]);
  }
  return found;
}

/// A structure with what it needs to answer: the points of `choice::Model`, and the kernels.
struct Engine {
  Engine(Structure model, const Doubles& draws, const Backend& backend)
      : structure(std::move(model)), points(to_vector(draws)), kernels(backend.choice_kernels()) {
    require(kernels != nullptr, "choice models run only on the CPU");
    require(points.size() >= structure.dimensions(), "the draws are absent");
  }

  Structure structure;
  std::vector<double> points;
  const choice::Kernels* kernels;
};

/// Checked parameters, and the features of some rows.
struct Block {
  Block(const Engine& owner, const Doubles& estimates, const Doubles& matrix)
      : engine(owner),
        structure(owner.structure),
        count(structure.offsets().end),
        width(structure.feature_count()),
        rows(matrix.size() / width),
        alternatives(static_cast<int>(structure.alternatives.size())),
        parameters(sized(estimates, count)),
        features(sized(matrix, rows * width)) {}

  /// A matrix with a row from each `fill(chooser, features, row, out)`.
  template <typename T, typename Fill>
  [[nodiscard]] Array<T> answers(py::ssize_t size, const Fill& fill) const {
    return filled<T>(rows, size, 1, [&](Execution /*execution*/, T* out) {
      Chooser chooser(structure, parameters, engine.points, *engine.kernels);
      for (py::ssize_t row = 0; row < rows; ++row) {
        fill(chooser, features + row * width, row, out + row * size);
      }
    });
  }

  const Engine& engine;
  const Structure& structure;
  py::ssize_t count, width, rows;
  int alternatives;
  const double* parameters;
  const double* features;
};

template <void (Chooser::*kAnswer)(const double*, double*)>
Doubles by_alternative(const Engine& engine, const Doubles& parameters, const Doubles& matrix) {
  const Block block(engine, parameters, matrix);
  return block.answers<double>(block.alternatives, [](auto& chooser, auto row, auto, double* out) {
    (chooser.*kAnswer)(row, out);
  });
}

Doubles activations(const Engine& engine, const Doubles& parameters, const Doubles& matrix) {
  return Block(engine, parameters, matrix)
      .answers<double>(engine.structure.units, [](auto& chooser, auto row, auto, double* out) {
        chooser.activations(row, out);
      });
}

Doubles logsums(const Engine& engine, const Doubles& parameters, const Doubles& matrix, int money) {
  const auto& tastes = engine.structure.tastes;
  require(money < 0 || (money < static_cast<int>(tastes.size()) && tastes[money].lognormal),
          "money is no lognormal taste");
  return Block(engine, parameters, matrix)
      .answers<double>(1, [&](auto& chooser, auto row, auto, double* out) {
        *out = chooser.logsum(row, money);
      });
}

/// For each row the position of an alternative, or with a budget the amounts.
Doubles draws(const Engine& engine, const Doubles& parameters, const Doubles& matrix,
              std::uint64_t seed, const Array<std::uint64_t>& keys,
              const Array<std::uint64_t>& groups) {
  const Block block(engine, parameters, matrix);
  const std::uint64_t* key = sized(keys, block.rows);
  const std::uint64_t* group = sized(groups, block.rows);
  const bool amounts = engine.structure.budget.has_value();
  const auto draw = [&](Chooser& chooser, const double* row, py::ssize_t place, double* out) {
    const choice::Keys own{seed, key[place], group[place]};
    if (amounts) {
      chooser.draw_amounts(row, own, out);
    } else {
      *out = chooser.draw(row, own);
    }
  };
  return block.answers<double>(amounts ? block.alternatives : 1, draw);
}

/// The gradient of each alternative's log-probability, as rows x (alternatives x parameters).
/// If `weights` are given, each is multiplied by the root of its weight times its probability.
Doubles log_gradients(const Engine& engine, const Doubles& parameters, const Doubles& matrix,
                      const std::optional<Doubles>& weights) {
  const Block block(engine, parameters, matrix);
  require(!block.structure.is_mixture() && !block.structure.budget, "the model is no logit");
  const double* weight = weights ? sized(*weights, block.rows) : nullptr;
  const py::ssize_t size = block.alternatives * block.count;
  return filled<double>(block.rows, size, 1, [&](Execution /*execution*/, double* out) {
    const choice::Logit logit(block.structure, block.parameters);
    choice::Evaluation found(block.structure);
    for (py::ssize_t row = 0; row < block.rows; ++row) {
      const double* own = block.features + row * block.width;
      double* gradient = out + row * size;
      logit.evaluate(own, found);
      logit.log_gradients(own, found, gradient);
      if (weight == nullptr) continue;
      for (const double probability : found.probability) {
        const double factor = std::sqrt(weight[row] * probability);
        for (py::ssize_t i = 0; i < block.count; ++i) *gradient++ *= factor;
      }
    }
  });
}

const int* checked_choices(const Structure& structure, const Array<int>& choices,
                           py::ssize_t rows) {
  const int* chosen = sized(choices, rows);
  const auto count = static_cast<int>(structure.alternatives.size());
  require(std::all_of(chosen, chosen + rows, [&](int k) { return k >= 0 && k < count; }),
          "a choice is out of range");
  return chosen;
}

void check_answers(const Block& block, const double* answers) {
  for (py::ssize_t row = 0; row < block.rows; ++row) {
    for (const choice::Indicator& indicator : block.structure.indicators) {
      const double answer = *answers++;
      require(indicator.levels == 0 || !(answer < 0 || answer >= indicator.levels),
              "an answer is out of range");
    }
  }
}

/// The weighted sum of the log-likelihoods that `add(unit, weight, gradient)` returns, and its
/// gradient: in one row, or else in one for each unit.
template <typename Add>
py::tuple summed(const Doubles& weights, py::ssize_t count, bool each, const Add& add) {
  const py::ssize_t units = weights.size();
  const double* weight = weights.data();
  const py::ssize_t rows = each ? units : 1;
  double sum = 0;
  const auto gradient = filled<double>(rows, count, 1, [&](Execution /*execution*/, double* out) {
    std::fill_n(out, rows * count, 0);
    for (py::ssize_t unit = 0; unit < units; ++unit) {
      sum += weight[unit] * add(unit, weight[unit], out + (each ? unit * count : 0));
    }
  });
  return py::make_tuple(sum, gradient);
}

py::tuple likelihood(const Engine& engine, const Doubles& parameters, const Doubles& matrix,
                     const Array<int>& choices, const Doubles& answers, const Doubles& weights,
                     bool each) {
  const Block block(engine, parameters, matrix);
  const Structure& structure = engine.structure;
  const py::ssize_t items =
      structure.budget ? block.alternatives : static_cast<int>(structure.indicators.size());
  const int* chosen = checked_choices(structure, choices, block.rows);
  const double* answer = sized(answers, block.rows * items);
  sized(weights, block.rows);
  check_answers(block, answer);
  choice::Likelihood observed(structure, block.parameters);
  return summed(weights, block.count, each, [&](py::ssize_t row, double weight, double* out) {
    return observed.add(block.features + row * block.width, chosen[row], answer + row * items,
                        weight, out);
  });
}

/// Group g has the rows from `starts[g]` to the next start, and the set `first + g` of `normals`,
/// which are sets x tastes x draws and are used in turn.
py::tuple group_likelihood(const Engine& engine, const Doubles& parameters, const Doubles& matrix,
                           const Array<int>& choices, const Array<std::int64_t>& starts,
                           const Doubles& normals, py::ssize_t first, const Doubles& weights,
                           bool each) {
  const Block block(engine, parameters, matrix);
  const int* chosen = checked_choices(engine.structure, choices, block.rows);
  const std::int64_t* start = sized(starts, weights.size() + 1);
  require(std::is_sorted(start, start + starts.size()) && start[0] == 0 &&
              start[weights.size()] == block.rows && first >= 0,
          "the groups are not those of the rows");
  require(normals.ndim() == 3 && normals.shape(0) > 0 && normals.shape(2) > 0 &&
              normals.shape(1) == static_cast<py::ssize_t>(engine.structure.tastes.size()),
          "the draws have the wrong shape");
  const py::ssize_t sets = normals.shape(0);
  const py::ssize_t size = normals.size() / sets;
  const choice::Points pool{normals.data(), static_cast<int>(normals.shape(2))};
  choice::Mixture mixture(engine.structure, block.parameters, *engine.kernels);
  return summed(weights, block.count, each, [&](py::ssize_t g, double weight, double* out) {
    const choice::Points own{pool.values + (first + g) % sets * size, pool.count};
    return mixture.add(block.features + start[g] * block.width, chosen + start[g],
                       static_cast<int>(start[g + 1] - start[g]), own, weight, out);
  });
}

/// It takes the inputs of usable rows, and adds to `information` if that is given.
py::tuple zone_likelihood(const Engine& engine, const Doubles& parameters,
                          const std::vector<Doubles>& inputs, const Array<int>& choices,
                          const Doubles& weights, bool each,
                          std::optional<py::array_t<double, py::array::c_style>> information) {
  const Structure& structure = engine.structure;
  const py::ssize_t count = structure.coefficients;
  ZoneInputs zoned(structure, inputs, weights.size());
  const int* chosen = checked_choices(structure, choices, weights.size());
  require(!information || information->size() == count * count, "an array has the wrong size");
  double* curvature = information ? information->mutable_data() : nullptr;
  choice::ZoneLikelihood observed(structure, zoned.tables, sized(parameters, count),
                                  *engine.kernels);
  return summed(weights, count, each, [&](py::ssize_t row, double weight, double* out) {
    return observed.add(zoned.of(row), chosen[row], weight, out, curvature);
  });
}

void bind(py::module_ module) {
  module.attr("MAX_ALTERNATIVES") = choice::kMaxAlternatives;
  module.attr("MAX_UNITS") = choice::kMaxUnits;
  module.attr("MAX_ATTITUDES") = choice::kMaxAttitudes;
  module.attr("MAX_LEVELS") = choice::kMaxLevels;
  module.attr("MAX_PARAMETERS") = choice::kMaxParameters;
  module.attr("MAX_DRAWS") = choice::kMaxDraws;
  module.attr("NOTHING_AVAILABLE") = choice::kNothingAvailable;
  module.def("values", &values);

  py::class_<Structure>(module, "Structure")
      .def(py::init(&choice::structure_from_json))
      .def_property_readonly("alternatives",
                             [](const Structure& self) { return self.alternatives.size(); })
      .def_property_readonly("places", &places)
      .def("to_json", &choice::structure_to_json)
      .def("features", &features)
      .def("feature_slopes", &feature_slopes);

  py::class_<Engine>(module, "Engine")
      .def(py::init<Structure, const Doubles&, const Backend&>())
      .def_readonly("structure", &Engine::structure)
      .def("probabilities", &by_alternative<&Chooser::probabilities>)
      .def("log_probabilities", &by_alternative<&Chooser::log_probabilities>)
      .def("demands", &by_alternative<&Chooser::demands>)
      .def("activations", &activations)
      .def("logsums", &logsums)
      .def("draws", &draws)
      .def("log_gradients", &log_gradients)
      .def("likelihood", &likelihood)
      .def("group_likelihood", &group_likelihood)
      .def("zone_likelihood", &zone_likelihood);

  py::class_<choice::Model>(module, "Model")
      .def(py::init([](Structure structure, const Doubles& parameters, const Doubles& covariance,
                       std::string notes, const Doubles& points, const Doubles& tables) {
        choice::Model model{std::move(structure), to_vector(parameters), to_vector(covariance),
                            std::move(notes),     to_vector(points),     to_vector(tables)};
        model.check();
        return model;
      }))
      .def_readonly("structure", &choice::Model::structure)
      .def_readonly("notes", &choice::Model::notes)
      .def_property_readonly("parameters",
                             [](const choice::Model& model) { return to_array(model.parameters); })
      .def_property_readonly("covariance",
                             [](const choice::Model& model) { return to_array(model.covariance); })
      .def_property_readonly("points",
                             [](const choice::Model& model) { return to_array(model.points); })
      .def_property_readonly("tables",
                             [](const choice::Model& model) { return to_array(model.tables); })
      .def("serialise",
           [](const choice::Model& model) { return py::bytes(choice::serialise(model)); });
}

}  // namespace
}  // namespace choices

void bind_choice(py::module_& module) { choices::bind(module.def_submodule("choice")); }

}  // namespace mdcrbm::bindings
