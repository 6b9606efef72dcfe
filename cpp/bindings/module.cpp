#include <string>
#include <utility>

#include "backend/dispatch.h"
#include "backend/platform.h"
#include "bindings.h"
#include "file/model_file.h"

namespace py = pybind11;
using namespace mdcrbm;

namespace {

/// The back end in a CUDA module, and its GPU's name. It throws if that GPU cannot be used.
std::pair<const Backend*, std::string> load_cuda(const std::string& path) {
  const auto find = [&](const char* name) { return platform::find_in_module(path, name); };
  const std::string name = reinterpret_cast<const char* (*)()>(find("mdcrbm_device_name"))();
  return {reinterpret_cast<decltype(&mdcrbm_backend)>(find("mdcrbm_backend"))(), name};
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  module.attr("UNKNOWN") = kUnknown;
  module.attr("FORMAT_VERSION") = kFormatVersion;
  module.attr("MAX_COLUMNS") = kMaxColumns;
  module.attr("MAX_LABELS") = kMaxLabels;
  module.attr("MAX_MASK_FLOATS") = kMostMaskFloats;
  module.attr("MAX_HIDDEN") = kMaxHidden;
  module.attr("MAX_STATES") = kMaxStates;

  py::class_<Backend>(module, "Backend")
      .def("threads", &Backend::threads)
      .def_property_readonly("has_openmp", &Backend::has_openmp);
  module.def("usable_instruction_sets", &usable_instruction_sets);
  module.def("chosen_instruction_set", &chosen_instruction_set);
  module.def("load_backend", &load_backend, py::return_value_policy::reference);
  module.def("load_cuda", &load_cuda, py::return_value_policy::reference);

  bindings::bind_codec(module);
  bindings::bind_labels(module);
  bindings::bind_geography(module);
  bindings::bind_model(module);
  bindings::bind_engine(module);
  bindings::bind_queries(module);
  bindings::bind_trainer(module);
  bindings::bind_choice(module);
  bindings::bind_population(module);
  bindings::bind_selection(module);
}
