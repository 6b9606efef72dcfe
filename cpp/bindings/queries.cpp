#include "backend/maths/queries.h"

#include <algorithm>
#include <memory>
#include <string>
#include <tuple>
#include <utility>

#include "bindings.h"
#include "file/model_file.h"
#include "queries/predictor.h"
#include "queries/simulator.h"
#include "queries/zoned_engine.h"

namespace mdcrbm::bindings {
namespace {

/// States and leans as columns x rows, and numbers as tracked columns x rows.
using Arrays = std::tuple<Array<State>, Array<float>, Array<double>>;

/// A model's columns and links, which need no parameters.
class BoundLogic {
 public:
  explicit BoundLogic(Model model) : model_(checked(std::move(model))), logic_(model_) {}

  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] const Logic& logic() const { return logic_; }

  [[nodiscard]] TableView view(const Arrays& arrays, const Logic& logic) const {
    const auto& [states, leans, numbers] = arrays;
    const auto columns = static_cast<int>(model_.columns.size());
    require(states.ndim() == 2 && states.shape(0) == columns, "cells must be columns x rows");
    const py::ssize_t rows = states.shape(1);
    for (int column = 0; column < columns; ++column) {
      require(are_states(states.data() + column * rows, rows, logic.outcomes(column), true),
              "a cell is not a state of its column");
    }
    const auto tracked = static_cast<py::ssize_t>(logic.tracked().size());
    return {rows, states.data(), sized(leans, states.size()), sized(numbers, tracked * rows)};
  }
  [[nodiscard]] TableView view(const Arrays& arrays) const { return view(arrays, logic_); }
  [[nodiscard]] Table copy(const Arrays& arrays) const {
    const TableView all = view(arrays);
    return logic_.copy(all, 0, all.rows);
  }

  /// The states and the tracked numbers; and for the free columns, `Cells::mask_of` and its masks.
  [[nodiscard]] py::tuple deduce(const Arrays& given, bool stand_ins) const {
    const Deduced deduced = logic_.deduce(copy(given), {true, stand_ins});
    const Table& table = deduced.table;
    const auto columns = static_cast<py::ssize_t>(model_.columns.size());
    const auto tracked = static_cast<py::ssize_t>(logic_.tracked().size());
    const auto rows = static_cast<py::ssize_t>(table.rows);
    const py::ssize_t masked = deduced.masks.empty() ? 0 : model_.free_columns();
    return py::make_tuple(
        Array<State>({columns, rows}, table.states.data()),
        Array<double>({tracked, rows}, table.numbers.data()),
        Array<std::int32_t>({masked, rows}, table.mask_of.data()),
        Array<float>(static_cast<py::ssize_t>(deduced.masks.size()), deduced.masks.data()));
  }

  /// For each formula and row: 1 if it holds, 0 if not, and -1 if a value is unknown.
  [[nodiscard]] Array<std::int8_t> test_formulas(const Arrays& given) const {
    const Table table = copy(given);
    const auto count = static_cast<py::ssize_t>(model_.links.formulas.size());
    return filled<std::int8_t>(
        count, table.rows, 1, [&](Execution /*execution*/, std::int8_t* out) {
          for (const Formula& formula : model_.links.formulas) {
            for (std::int64_t row = 0; row < table.rows; ++row) {
              const bool known = table.knows(formula.column, row) &&
                                 Logic::unknown_parts(formula, table, row) == 0;
              *out++ = known ? static_cast<std::int8_t>(logic_.holds(formula, table, row))
                             : std::int8_t{-1};
            }
          }
        });
  }

  /// For each row, the first rule that it breaks, or -1.
  [[nodiscard]] Array<int> test_rules(const Arrays& given) const {
    const Table table = copy(given);
    std::vector<int> broken(table.rows);
    for (std::int64_t row = 0; row < table.rows; ++row)
      broken[row] = logic_.broken_rule(table, row);
    return to_array(broken);
  }

 private:
  static Model checked(Model model) {
    model.check_links();
    return model;
  }

  Model model_;
  Logic logic_;
};

class BoundQueries : public BoundLogic {
 public:
  BoundQueries(const Backend& backend, const Model& fitted)
      : BoundLogic(fitted),
        engine_(new_zoned_engine(backend, fitted)),
        simulator_(model(), logic(), *engine_),
        predictor_(model(), logic(), *engine_) {}

  /// Whether free samples have exactly the pool's shares: no row is drawn again, or swept.
  [[nodiscard]] bool follows_pool() const {
    const Links& links = model().links;
    return links.formulas.empty() && links.orders.empty() && links.ceilings.empty() &&
           links.rules.empty() && model().geography.separations.empty() &&
           !maths::is_thin(model().pool());
  }

  [[nodiscard]] py::tuple sample(py::ssize_t rows, std::uint64_t seed, int threads,
                                 const Keys& keys) const {
    const Randomness randomness = randomness_of(seed, keys, rows, 0);
    return drawn(logic(), rows, threads, [&](Execution execution, Drawn out) {
      simulator_.sample(rows, randomness, execution, out);
    });
  }

  /// The numbers, given and drawn, are those of `tracked_with(limits)`.
  [[nodiscard]] py::tuple complete(const Arrays& given, bool lenient, std::uint64_t seed,
                                   const Keys& keys, int threads,
                                   const std::vector<Condition>& limits,
                                   const std::optional<Array<float>>& shift) const {
    const std::optional<Logic> limited =
        limits.empty() ? std::nullopt : std::make_optional<Logic>(model(), limits);
    const Logic& own = limited ? *limited : logic();
    const TableView table = view(given, own);
    const Randomness randomness = randomness_of(seed, keys, table.rows, 0);
    const auto states = static_cast<py::ssize_t>(model().visible_bias.size());
    const Terms terms{lenient, true, limited ? &limits : nullptr,
                      shift ? sized(*shift, states) : nullptr};
    require(!shift || std::none_of(model().columns.begin(), model().columns.end(),
                                   [](const Column& column) { return column.units; }),
            "a shift needs finite columns");
    return drawn(own, table.rows, threads, [&](Execution execution, Drawn out) {
      Simulator(model(), own, *engine_).complete(table, terms, randomness, execution, out);
    });
  }

  [[nodiscard]] Array<double> masked_evidence(const Arrays& given, int threads) const {
    const TableView table = view(given);
    return filled<double>(table.rows, 1, threads, [&](Execution execution, double* out) {
      in_parts(*engine_, logic(), table, execution,
               [&](Table part, std::int64_t first, Execution own) {
                 predictor_.masked_evidence(logic().deduce(std::move(part), {true, false}), own,
                                            out + first);
               });
    });
  }

  [[nodiscard]] Array<float> probabilities(const Arrays& given, bool lenient, int column,
                                           int threads) const {
    const TableView table = view(given);
    require(column >= 0 && column < static_cast<int>(model().columns.size()),
            "there is no such column");
    const int states = logic().outcomes(column);
    return filled<float>(table.rows, states, threads, [&](Execution execution, float* out) {
      predictor_.probabilities(table, lenient, column, execution, out);
    });
  }

  [[nodiscard]] Array<double> summarise(const Arrays& given, bool lenient, int column,
                                        const std::vector<double>& levels, int threads) const {
    const TableView table = view(given);
    require(model().columns.at(column).numbers.has_value(), "the column is not numeric");
    const State* cells = table.states + column * table.rows;
    require(std::count(cells, cells + table.rows, kUnknown) == table.rows, "the column is known");
    const auto width = static_cast<py::ssize_t>(1 + levels.size());
    return filled<double>(table.rows, width, threads, [&](Execution execution, double* out) {
      predictor_.summarise(table, lenient, column, levels, execution, out);
    });
  }

  [[nodiscard]] Array<float> activations(const Arrays& given, bool lenient, int threads) const {
    const TableView table = view(given);
    const auto hidden = static_cast<py::ssize_t>(model().hidden_bias.size());
    return filled<float>(table.rows, hidden, threads, [&](Execution execution, float* out) {
      predictor_.activations(table, lenient, execution, out);
    });
  }

 private:
  template <typename Draw>
  [[nodiscard]] py::tuple drawn(const Logic& own, py::ssize_t rows, int threads,
                                const Draw& draw) const {
    Array<double> numbers({static_cast<py::ssize_t>(own.tracked().size()), rows});
    double* values = numbers.mutable_data();
    const auto columns = static_cast<py::ssize_t>(model().columns.size());
    const auto states = filled<State>(columns, rows, threads, [&](Execution execution, State* out) {
      draw(execution, Drawn{out, values});
    });
    return py::make_tuple(states, numbers);
  }

  std::unique_ptr<const Engine> engine_;
  Simulator simulator_;
  Predictor predictor_;
};

void bind_contradiction(py::module_& module) {
  // The module keeps the type alive.
  static const py::handle type = py::exception<Contradiction>(module, "Contradiction");
  py::register_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const Contradiction& error) {
      const auto details = py::make_tuple(static_cast<int>(error.kind), error.index, error.row);
      PyErr_SetObject(type.ptr(), details.ptr());
    }
  });
}

}  // namespace

void bind_queries(py::module_& module) {
  bind_contradiction(module);
  py::class_<Condition>(module, "Condition").def(py::init<int, std::vector<int>, double, double>());

  py::class_<BoundLogic>(module, "Logic")
      .def(py::init([](std::vector<Column> columns, const std::string& links) {
        Model model;
        model.columns = std::move(columns);
        model.links = links_from_json(links);
        return std::make_unique<BoundLogic>(std::move(model));
      }))
      .def_property_readonly("tracked",
                             [](const BoundLogic& self) { return self.logic().tracked(); })
      .def("tracked_with",
           [](const BoundLogic& self, const std::vector<Condition>& limits) {
             return Logic(self.model(), limits).tracked();
           })
      .def("deduce", &BoundLogic::deduce)
      .def("test_formulas", &BoundLogic::test_formulas)
      .def("test_rules", &BoundLogic::test_rules);
  py::class_<BoundQueries, BoundLogic>(module, "Queries")
      .def(py::init<const Backend&, const Model&>())
      .def_property_readonly("follows_pool", &BoundQueries::follows_pool)
      .def("sample", &BoundQueries::sample, py::arg("rows"), py::arg("seed"), py::arg("threads"),
           py::arg("keys") = py::none())
      .def("complete", &BoundQueries::complete, py::arg("given"), py::arg("lenient"),
           py::arg("seed"), py::arg("keys"), py::arg("threads"), py::arg("limits") = py::list(),
           py::arg("shift") = py::none())
      .def("masked_evidence", &BoundQueries::masked_evidence)
      .def("probabilities", &BoundQueries::probabilities)
      .def("summarise", &BoundQueries::summarise)
      .def("activations", &BoundQueries::activations);
}

}  // namespace mdcrbm::bindings
