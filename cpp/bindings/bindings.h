// The bindings only check and convert. Each file binds one part of the core.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>
#include <vector>

#include "backend/backend.h"
#include "backend/require.h"
#include "model/model.h"

namespace mdcrbm::bindings {

namespace py = pybind11;

template <typename T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;
using Keys = std::optional<Array<std::uint64_t>>;
using Leans = std::optional<Array<float>>;

template <typename T>
std::vector<T> to_vector(const Array<T>& array) {
  return {array.data(), array.data() + array.size()};
}

template <typename T>
Array<T> to_array(const std::vector<T>& values) {
  return Array<T>(static_cast<py::ssize_t>(values.size()), values.data());
}

template <typename T>
const T* sized(const Array<T>& array, py::ssize_t size) {
  require(array.size() == size, "an array has the wrong size");
  return array.data();
}

inline Cells cells_of(const Layout& layout, const Array<State>& states, const Leans& leans,
                      bool allow_unknown) {
  require(states.ndim() == 2 && states.shape(0) == layout.columns(),
          "cells must be columns x rows");
  const Cells cells{states.shape(1), states.data(), leans ? sized(*leans, states.size()) : nullptr};
  layout.check(cells, allow_unknown);
  return cells;
}

inline Randomness randomness_of(std::uint64_t seed, const Keys& keys, py::ssize_t rows,
                                std::uint64_t step) {
  return {seed, keys ? sized(*keys, rows) : nullptr, step};
}

/// Runs `work(execution)` without the GIL. Ctrl-C cancels it.
template <typename Work>
void run_released(int threads, const Work& work) {
  const py::gil_scoped_release release;
  work(Execution{threads, [] {
                   const py::gil_scoped_acquire acquire;
                   if (PyErr_CheckSignals() != 0) throw py::error_already_set();
                 }});
}

/// A new matrix, which `fill(execution, out)` writes without the GIL.
template <typename T, typename Fill>
Array<T> filled(py::ssize_t rows, py::ssize_t columns, int threads, const Fill& fill) {
  Array<T> result({rows, columns});
  T* out = result.mutable_data();
  run_released(threads, [&](Execution execution) { fill(execution, out); });
  return result;
}

void bind_choice(py::module_& module);
void bind_codec(py::module_& module);
void bind_geography(py::module_& module);
void bind_labels(py::module_& module);
void bind_model(py::module_& module);
void bind_engine(py::module_& module);
void bind_population(py::module_& module);
void bind_queries(py::module_& module);
void bind_selection(py::module_& module);
void bind_trainer(py::module_& module);

}  // namespace mdcrbm::bindings
