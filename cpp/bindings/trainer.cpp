#include <algorithm>
#include <memory>
#include <tuple>

#include "bindings.h"

namespace mdcrbm::bindings {
namespace {

using namespace py::literals;

using Indices = Array<std::int32_t>;
using BasisArrays = std::tuple<int, Indices, Indices, Array<float>>;
using VariableArrays = std::tuple<Array<float>, Array<float>, Array<float>>;

Basis basis_of(const Layout& layout, const BasisArrays& arrays) {
  const auto& [coefficients, first_term, coefficient, factor] = arrays;
  const std::int32_t* terms = sized(first_term, layout.states() + 1);
  return {coefficients, terms, sized(coefficient, terms[layout.states()]),
          sized(factor, terms[layout.states()])};
}

/// A cell of the table may say only that its state is one of a set. Such a cell counts on from its
/// column's last state, through the column's masks.
class Sets {
 public:
  Sets(const Layout& layout, const std::vector<Array<float>>& masks) : layout_(layout) {
    require(masks.empty() || static_cast<int>(masks.size()) == layout.columns(),
            "an array has the wrong size");
    for (const Array<float>& own : masks) {
      masks_.insert(masks_.end(), own.data(), own.data() + own.size());
      first_.push_back(static_cast<std::int32_t>(masks_.size()));
    }
    require(masks_.size() <= kMostMaskFloats, "the masks are too many");
  }

  [[nodiscard]] const std::vector<float>& masks() const { return masks_; }

  /// The result holds until the next call.
  Cells read(const Array<State>& states, const Leans& leans) {
    if (masks_.empty()) return cells_of(layout_, states, leans, true);
    require(states.ndim() == 2 && states.shape(0) == layout_.columns(),
            "cells must be columns x rows");
    states_ = Array<State>({states.shape(0), states.shape(1)}, states.data());
    mask_of_.assign(states.size(), -1);
    State* cells = states_.mutable_data();
    for (py::ssize_t at = 0; at < states.size(); ++at) {
      const auto column = static_cast<int>(at / states.shape(1));
      const int size = layout_.states_of(column);
      const std::int64_t start = first_[column] + std::int64_t{cells[at] - size} * size;
      if (cells[at] < size || cells[at] == kUnknown || start + size > first_[column + 1]) continue;
      mask_of_[at] = static_cast<std::int32_t>(start);
      cells[at] = kUnknown;
    }
    Cells found = cells_of(layout_, states_, leans, true);
    found.mask_of = mask_of_.data();
    return found;
  }

 private:
  const Layout& layout_;
  std::vector<float> masks_;
  std::vector<std::int32_t> first_{0};
  Array<State> states_;
  std::vector<std::int32_t> mask_of_;
};

class BoundTrainer {
 public:
  BoundTrainer(const Backend& backend, const std::vector<Column>& columns, int hidden,
               const BasisArrays& basis_arrays, const Array<State>& states, const Leans& leans,
               Method method, int gibbs_steps, int contrasts, const Array<float>& row_weights,
               const Array<float>& column_weights, const Array<float>& places,
               std::optional<float> momentum, const Array<float>& state_shares,
               const Array<float>& penalty, float penalty_taper, VariableArrays start,
               const std::vector<Array<float>>& masks)
      : layout_(columns, hidden), sets_(layout_, masks) {
    require(method == Method::kPseudoLikelihood || sets_.masks().empty(),
            "masks need pseudo-likelihood");
    require(contrasts >= 1 && gibbs_steps >= 1 && penalty_taper > 0,
            "a training setting is out of range");
    require(method != Method::kPseudoLikelihood ||
                std::none_of(columns.begin(), columns.end(),
                             [](const Column& column) { return column.units; }),
            "pseudo-likelihood needs finite columns");
    const Basis basis = basis_of(layout_, basis_arrays);
    require(!momentum || basis.first_term[layout_.states()] == layout_.states(),
            "plain steps need one term per state");
    const Cells cells = sets_.read(states, leans);
    rows_ = cells.rows;
    coefficients_ = basis.coefficients;
    const Objective objective{method,
                              gibbs_steps,
                              contrasts,
                              sized(row_weights, rows_),
                              sized(column_weights, layout_.columns()),
                              sized(places, py::ssize_t{3} * layout_.states()),
                              sets_.masks().data(),
                              static_cast<std::int64_t>(sets_.masks().size())};
    const Descent descent{momentum.has_value(), momentum.value_or(0),
                          sized(state_shares, layout_.states()), sized(penalty, coefficients_),
                          penalty_taper};
    trainer_.reset(
        backend.new_trainer(layout_.shape(), basis, objective, descent, cells, view(start)));
  }

  Array<double> train(const Array<std::int64_t>& index, int batch, const Array<float>& rates,
                      const Array<float>& penalties, std::uint64_t seed, std::uint64_t step,
                      int threads) {
    require(batch >= 1, "a batch needs a row");
    const Rows rows = rows_of(index);
    const py::ssize_t count = (rows.count + batch - 1) / batch;
    const float* rate = sized(rates, count);
    const float* penalty = sized(penalties, count);
    std::vector<Step> steps(count);
    for (py::ssize_t i = 0; i < count; ++i) steps[i] = {rate[i], penalty[i]};
    return filled<double>(
        kScores, layout_.columns(), threads, [&](Execution execution, double* out) {
          trainer_->train(rows, batch, steps.data(), {seed, nullptr, step}, execution, out);
        });
  }

  Array<double> score(const Array<std::int64_t>& index, std::uint64_t seed, std::uint64_t step,
                      int threads) {
    const Rows rows = rows_of(index);
    return filled<double>(kScores, layout_.columns(), threads,
                          [&](Execution execution, double* out) {
                            trainer_->score(rows, {seed, nullptr, step}, execution, out);
                          });
  }

  VariableArrays gradient(const Array<std::int64_t>& index, std::uint64_t seed, int threads) {
    const Rows rows = rows_of(index);
    VariableArrays arrays = allocate();
    const Variables out = view(arrays);
    run_released(threads, [&](Execution execution) {
      trainer_->gradient(rows, {seed, nullptr, 0}, execution, out);
    });
    return arrays;
  }

  [[nodiscard]] std::tuple<VariableArrays, Array<float>> read() const {
    VariableArrays arrays = allocate();
    Array<float> weights({layout_.states(), layout_.hidden()});
    trainer_->read(view(arrays), weights.mutable_data());
    return {arrays, weights};
  }

  void write(VariableArrays arrays) { trainer_->write(view(arrays)); }

  [[nodiscard]] Array<State> table() const {
    Array<State> states({static_cast<py::ssize_t>(layout_.columns()), rows_});
    trainer_->read_table(states.mutable_data());
    return states;
  }

  void write_table(const Array<State>& states, const Leans& leans, const Array<float>& row_weights,
                   const std::optional<Array<State>>& drawn) {
    const Cells cells = sets_.read(states, leans);
    require(!drawn || cells_of(layout_, *drawn, leans, true).rows == cells.rows,
            "an array has the wrong size");
    trainer_->write_table(cells, sized(row_weights, cells.rows), drawn ? drawn->data() : nullptr);
    rows_ = cells.rows;
  }

  void write_offsets(const Array<float>& offsets) {
    const py::ssize_t size = rows_ * layout_.states_of(layout_.columns() - 1);
    require(trainer_->write_offsets(sized(offsets, size)), "this back end takes no offsets");
  }

  [[nodiscard]] Array<float> read_memory() {
    Array<float> memory(trainer_->read_memory(nullptr));
    trainer_->read_memory(memory.mutable_data());
    return memory;
  }

  void write_memory(const Array<float>& memory) {
    trainer_->write_memory(memory.data(), memory.size());
  }

 private:
  [[nodiscard]] Rows rows_of(const Array<std::int64_t>& index) const {
    require(std::all_of(index.data(), index.data() + index.size(),
                        [&](std::int64_t row) { return row >= 0 && row < rows_; }),
            "there is no such row");
    return {index.size(), index.data()};
  }

  [[nodiscard]] VariableArrays allocate() const {
    return {Array<float>({coefficients_, layout_.hidden()}), Array<float>(layout_.states()),
            Array<float>(layout_.hidden())};
  }

  [[nodiscard]] Variables view(VariableArrays& arrays) const {
    auto& [coefficients, visible_bias, hidden_bias] = arrays;
    sized(coefficients, static_cast<py::ssize_t>(coefficients_) * layout_.hidden());
    sized(visible_bias, layout_.states());
    sized(hidden_bias, layout_.hidden());
    return {coefficients.mutable_data(), visible_bias.mutable_data(), hidden_bias.mutable_data()};
  }

  Layout layout_;
  Sets sets_;
  py::ssize_t rows_ = 0;
  int coefficients_ = 0;
  std::unique_ptr<Trainer> trainer_;
};

}  // namespace

void bind_trainer(py::module_& module) {
  py::enum_<Method>(module, "Method")
      .value("pseudo", Method::kPseudoLikelihood)
      .value("cd", Method::kContrastive)
      .value("pcd", Method::kPersistent);
  py::class_<BoundTrainer>(module, "Trainer")
      .def(py::init<const Backend&, const std::vector<Column>&, int, const BasisArrays&,
                    const Array<State>&, const Leans&, Method, int, int, const Array<float>&,
                    const Array<float>&, const Array<float>&, std::optional<float>,
                    const Array<float>&, const Array<float>&, float, VariableArrays,
                    const std::vector<Array<float>>&>(),
           "backend"_a, "columns"_a, py::kw_only(), "hidden"_a, "basis"_a, "states"_a, "leans"_a,
           "method"_a, "gibbs_steps"_a, "contrasts"_a, "row_weights"_a, "column_weights"_a,
           "places"_a, "momentum"_a, "state_shares"_a, "penalty"_a, "penalty_taper"_a, "start"_a,
           "masks"_a = py::list())
      .def("train", &BoundTrainer::train)
      .def("score", &BoundTrainer::score)
      .def("gradient", &BoundTrainer::gradient)
      .def("read", &BoundTrainer::read)
      .def("write", &BoundTrainer::write)
      .def("write_table", &BoundTrainer::write_table)
      .def("write_offsets", &BoundTrainer::write_offsets)
      .def("read_memory", &BoundTrainer::read_memory)
      .def("write_memory", &BoundTrainer::write_memory)
      .def("table", &BoundTrainer::table);
}

}  // namespace mdcrbm::bindings
