// Python hands these functions one block of rows at a time, from as many threads as it likes.
#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "bindings.h"
#include "choice/likelihood.h"
#include "file/choice_file.h"

namespace mdcrbm::bindings {
namespace choices {
namespace {

using choice::Evaluation;
using choice::Logit;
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

/// Also returns the first row that is not usable, or -1, and what is wrong with it.
py::tuple features(const Structure& structure, const std::vector<Doubles>& inputs,
                   py::ssize_t rows) {
  require(inputs.size() == structure.inputs.size(), "an input is absent");
  const int width = structure.feature_count();
  py::ssize_t checked = 0;
  int fault = choice::kUsable;
  const Doubles result = by_tile(inputs, rows, width, [&](Tile tile, double* out) {
    structure.features(tile, out);
    for (int row = 0; row < tile.rows && fault == choice::kUsable; ++row, ++checked, out += width) {
      fault = structure.fault(out, width);
    }
  });
  return py::make_tuple(result, fault == choice::kUsable ? -1 : checked - 1, fault);
}

Doubles feature_slopes(const Structure& structure, const std::vector<Doubles>& inputs,
                       py::ssize_t rows, int varied) {
  require(inputs.size() == structure.inputs.size(), "an input is absent");
  return by_tile(inputs, rows, structure.feature_count(),
                 [&](Tile tile, double* out) { structure.feature_slopes(tile, varied, out); });
}

/// Checked parameters, and the features of some rows.
struct Block {
  Block(const Structure& model, const Doubles& estimates, const Doubles& matrix)
      : structure(model),
        count(model.offsets().end),
        width(model.feature_count()),
        rows(matrix.size() / width),
        alternatives(static_cast<int>(model.alternatives.size())),
        parameters(sized(estimates, count)),
        features(sized(matrix, rows * width)) {}

  /// A matrix with a row from each `fill(logit, evaluation, row, out)`.
  template <typename T, typename Fill>
  [[nodiscard]] Array<T> answers(py::ssize_t size, const Fill& fill) const {
    const Logit logit(structure, parameters);
    Evaluation evaluation(structure);
    return filled<T>(rows, size, 1, [&](Execution /*execution*/, T* out) {
      for (py::ssize_t row = 0; row < rows; ++row) {
        logit.evaluate(features + row * width, evaluation);
        fill(logit, evaluation, row, out + row * size);
      }
    });
  }

  const Structure& structure;
  py::ssize_t count, width, rows;
  int alternatives;
  const double* parameters;
  const double* features;
};

Doubles probabilities(const Structure& structure, const Doubles& parameters,
                      const Doubles& matrix) {
  const Block block(structure, parameters, matrix);
  return block.answers<double>(block.alternatives, [](auto&, auto& found, auto, double* out) {
    std::copy(found.probability.begin(), found.probability.end(), out);
  });
}

Doubles log_probabilities(const Structure& structure, const Doubles& parameters,
                          const Doubles& matrix) {
  const Block block(structure, parameters, matrix);
  return block.answers<double>(block.alternatives, [&](auto&, auto& found, auto, double* out) {
    for (int k = 0; k < block.alternatives; ++k) out[k] = found.log_probability(k);
  });
}

Doubles activations(const Structure& structure, const Doubles& parameters, const Doubles& matrix) {
  return Block(structure, parameters, matrix)
      .answers<double>(structure.units, [](auto& logit, auto& found, auto, double* out) {
        logit.activations(found, out);
      });
}

Array<int> draws(const Structure& structure, const Doubles& parameters, const Doubles& matrix,
                 std::uint64_t seed, const Array<std::uint64_t>& keys) {
  const Block block(structure, parameters, matrix);
  const std::uint64_t* key = sized(keys, block.rows);
  return block.answers<int>(1, [&](auto& logit, auto& found, auto row, int* out) {
    *out = logit.draw(found, seed, key[row]);
  });
}

/// The gradient of each alternative's log-probability, as rows x (alternatives x parameters).
/// If `weights` are given, each is multiplied by the root of its weight times its probability.
Doubles log_gradients(const Structure& structure, const Doubles& parameters, const Doubles& matrix,
                      const std::optional<Doubles>& weights) {
  const Block block(structure, parameters, matrix);
  const double* weight = weights ? sized(*weights, block.rows) : nullptr;
  const py::ssize_t size = block.alternatives * block.count;
  return block.answers<double>(size, [&](auto& logit, auto& found, auto row, double* out) {
    logit.log_gradients(block.features + row * block.width, found, out);
    if (weight == nullptr) return;
    for (const double probability : found.probability) {
      const double factor = std::sqrt(weight[row] * probability);
      for (py::ssize_t i = 0; i < block.count; ++i) *out++ *= factor;
    }
  });
}

void check_observed(const Block& block, const int* chosen, const double* answers) {
  for (py::ssize_t row = 0; row < block.rows; ++row) {
    require(chosen[row] >= 0 && chosen[row] < block.alternatives, "a choice is out of range");
    for (const choice::Indicator& indicator : block.structure.indicators) {
      const double answer = *answers++;
      require(indicator.levels == 0 || !(answer < 0 || answer >= indicator.levels),
              "an answer is out of range");
    }
  }
}

/// The weighted sum of log-likelihoods, and its gradient: in one row, or else for each row.
py::tuple likelihood(const Structure& structure, const Doubles& parameters, const Doubles& matrix,
                     const Array<int>& choices, const Doubles& indicators, const Doubles& weights,
                     bool each_row) {
  const Block block(structure, parameters, matrix);
  const auto items = static_cast<py::ssize_t>(structure.indicators.size());
  const int* chosen = sized(choices, block.rows);
  const double* answers = sized(indicators, block.rows * items);
  const double* weight = sized(weights, block.rows);
  const py::ssize_t rows = each_row ? block.rows : 1;
  double sum = 0;
  const auto gradient = filled<double>(rows, block.count, 1, [&](Execution, double* out) {
    check_observed(block, chosen, answers);
    choice::Likelihood observed(structure, block.parameters);
    std::fill_n(out, rows * block.count, 0);
    for (py::ssize_t row = 0; row < block.rows; ++row) {
      sum += weight[row] * observed.add(block.features + row * block.width, chosen[row],
                                        answers + row * items, weight[row],
                                        out + (each_row ? row * block.count : 0));
    }
  });
  return py::make_tuple(sum, gradient);
}

void bind(py::module_ module) {
  module.attr("MAX_ALTERNATIVES") = choice::kMaxAlternatives;
  module.attr("MAX_UNITS") = choice::kMaxUnits;
  module.attr("MAX_ATTITUDES") = choice::kMaxAttitudes;
  module.attr("MAX_LEVELS") = choice::kMaxLevels;
  module.attr("MAX_PARAMETERS") = choice::kMaxParameters;
  module.attr("NOTHING_AVAILABLE") = choice::kNothingAvailable;
  module.def("values", &values);

  py::class_<Structure>(module, "Structure")
      .def(py::init(&choice::structure_from_json))
      .def_property_readonly("alternatives",
                             [](const Structure& self) { return self.alternatives.size(); })
      .def("to_json", &choice::structure_to_json)
      .def("features", &features)
      .def("feature_slopes", &feature_slopes)
      .def("probabilities", &probabilities)
      .def("log_probabilities", &log_probabilities)
      .def("activations", &activations)
      .def("draws", &draws)
      .def("log_gradients", &log_gradients)
      .def("likelihood", &likelihood);

  py::class_<choice::Model>(module, "Model")
      .def(py::init([](Structure structure, const Doubles& parameters, const Doubles& covariance,
                       std::string notes) {
        choice::Model model{std::move(structure), to_vector(parameters), to_vector(covariance),
                            std::move(notes)};
        model.check();
        return model;
      }))
      .def_readonly("structure", &choice::Model::structure)
      .def_readonly("notes", &choice::Model::notes)
      .def_property_readonly("parameters",
                             [](const choice::Model& model) { return to_array(model.parameters); })
      .def_property_readonly("covariance",
                             [](const choice::Model& model) { return to_array(model.covariance); })
      .def("serialise",
           [](const choice::Model& model) { return py::bytes(choice::serialise(model)); });
}

}  // namespace
}  // namespace choices

void bind_choice(py::module_& module) { choices::bind(module.def_submodule("choice")); }

}  // namespace mdcrbm::bindings
