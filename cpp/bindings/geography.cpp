#include "model/geography.h"

#include <string>
#include <utility>

#include "bindings.h"

namespace mdcrbm::bindings {
namespace {

using namespace py::literals;

Geography make_geography(std::vector<std::string> ids, const Array<float>& points,
                         const Array<float>& size, const Array<float>& skim, std::string measure,
                         std::vector<ZoneColumn> columns, std::vector<Separation> separations,
                         int roots) {
  Geography geography{std::move(ids),
                      to_vector(points),
                      to_vector(size),
                      to_vector(skim),
                      std::move(measure),
                      {},
                      {},
                      roots};
  geography.check({});
  geography.columns = std::move(columns);
  geography.separations = std::move(separations);
  return geography;
}

/// The separation's state for each pair of places.
Array<State> states_of(const Geography& geography, const Separation& separation,
                       const Array<std::int32_t>& from, const Array<std::int32_t>& to) {
  const std::int32_t* ends = sized(to, from.size());
  const auto is_place = [&](std::int32_t place) {
    return place >= kNowhere && place < static_cast<std::int32_t>(geography.ids.size());
  };
  Array<State> states(from.size());
  State* out = states.mutable_data();
  for (py::ssize_t row = 0; row < from.size(); ++row) {
    require(is_place(from.data()[row]) && is_place(ends[row]), "there is no such place");
    out[row] = geography.state_of(separation, from.data()[row], ends[row]);
  }
  return states;
}

/// A read-only view, since a skim may be large.
auto viewing(std::vector<float> Geography::* member) {
  return [member](const py::object& self) {
    const std::vector<float>& values = self.cast<const Geography&>().*member;
    Array<float> view(static_cast<py::ssize_t>(values.size()), values.data(), self);
    view.attr("setflags")("write"_a = false);
    return view;
  };
}

}  // namespace

void bind_geography(py::module_& module) {
  module.attr("MAX_ZONE_COLUMNS") = kMaxZoneColumns;
  py::class_<ZoneColumn>(module, "ZoneColumn")
      .def(py::init([](int column, const Array<std::int32_t>& places, const Array<float>& pull) {
             return ZoneColumn{column, to_vector(places), to_vector(pull)};
           }),
           "column"_a, "places"_a, "pull"_a)
      .def_readonly("column", &ZoneColumn::column)
      .def_property_readonly("places", [](const ZoneColumn& own) { return to_array(own.places); })
      .def_property_readonly("pull", [](const ZoneColumn& own) { return to_array(own.pull); });
  py::class_<Separation>(module, "Separation")
      .def(py::init<int, int, int, std::vector<float>>(), "column"_a, "start"_a, "end"_a, "edges"_a)
      .def_readonly("column", &Separation::column)
      .def_readonly("start", &Separation::from)
      .def_readonly("end", &Separation::to)
      .def_readonly("edges", &Separation::edges);
  py::class_<Geography>(module, "Geography")
      .def(py::init(&make_geography), "ids"_a = py::list(), "points"_a = py::list(),
           "size"_a = py::list(), "skim"_a = py::list(), "measure"_a = "", "columns"_a = py::list(),
           "separations"_a = py::list(), "roots"_a = 0)
      .def_readonly("ids", &Geography::ids)
      .def_property_readonly("points", viewing(&Geography::points))
      .def_property_readonly("size", viewing(&Geography::size))
      .def_readonly("measure", &Geography::measure)
      .def_property_readonly("skim", viewing(&Geography::skim))
      .def_readonly("columns", &Geography::columns)
      .def_readonly("separations", &Geography::separations)
      .def_readonly("roots", &Geography::roots)
      .def("states_of", &states_of);
}

}  // namespace mdcrbm::bindings
