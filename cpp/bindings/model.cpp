#include <string>
#include <utility>

#include "bindings.h"
#include "file/loading.h"

namespace mdcrbm::bindings {
namespace {

using namespace py::literals;

Model make_model(std::vector<Column> columns, const Array<float>& weights,
                 const Array<float>& visible_bias, const Array<float>& hidden_bias,
                 const Array<std::uint8_t>& pool_bits, const Array<float>& pool_weights,
                 std::string notes, const std::optional<std::string>& links, Geography geography) {
  Model model{std::move(columns),      links ? links_from_json(*links) : Links{},
              to_vector(weights),      to_vector(visible_bias),
              to_vector(hidden_bias),  to_vector(pool_bits),
              to_vector(pool_weights), std::move(notes),
              std::move(geography)};
  model.check();
  return model;
}

}  // namespace

void bind_model(py::module_& module) {
  py::register_exception<ModelFileError>(module, "ModelFileError", PyExc_ValueError);

  module.def("deserialise", &deserialise);

  py::enum_<Family>(module, "Family")
      .value("gaussian", Family::kGaussian)
      .value("softplus", Family::kSoftplus)
      .value("circle", Family::kCircle);
  py::class_<RealUnits>(module, "RealUnits")
      .def(py::init<Family, std::vector<double>, std::vector<double>>())
      .def_readonly("family", &RealUnits::family)
      .def_readonly("mean", &RealUnits::mean)
      .def_readonly("spread", &RealUnits::spread);
  py::class_<Column>(module, "Column")
      .def(py::init<std::string, std::vector<std::string>, std::optional<NumberCodec>,
                    std::optional<RealUnits>>(),
           "name"_a, "labels"_a = std::vector<std::string>(), "numbers"_a = py::none(),
           "units"_a = py::none())
      .def_readonly("units", &Column::units)
      .def_readonly("name", &Column::name)
      .def_readonly("labels", &Column::labels)
      .def_readonly("numbers", &Column::numbers)
      .def_property_readonly("states", &Column::states);

  const auto flat = [](auto member) {
    return [member](const Model& model) { return to_array(model.*member); };
  };
  py::class_<Model>(module, "Model")
      .def(py::init(&make_model), "columns"_a, "weights"_a, "visible_bias"_a, "hidden_bias"_a,
           "pool_bits"_a, "pool_weights"_a, "notes"_a = "{}", "links"_a = py::none(),
           "geography"_a = Geography())
      .def_readonly("columns", &Model::columns)
      .def_property_readonly("links", [](const Model& model) { return links_to_json(model.links); })
      .def_property_readonly("free_columns", &Model::free_columns)
      .def_readonly("geography", &Model::geography)
      .def_readonly("notes", &Model::notes)
      .def_property_readonly("weights", flat(&Model::weights))
      .def_property_readonly("visible_bias", flat(&Model::visible_bias))
      .def_property_readonly("hidden_bias", flat(&Model::hidden_bias))
      .def_property_readonly("pool_weights", flat(&Model::pool_weights))
      .def_property_readonly("pool_bits", flat(&Model::pool_bits))
      .def("serialise", [](const Model& model) { return py::bytes(serialise(model)); });
}

}  // namespace mdcrbm::bindings
