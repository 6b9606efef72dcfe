#include <string_view>

#include "backend/random.h"
#include "bindings.h"

namespace mdcrbm::bindings {
namespace {

using namespace py::literals;

/// An array of `value(i)` for i below `size`, computed without the GIL.
template <typename T, typename Value>
Array<T> tabulate(py::ssize_t size, const Value& value) {
  Array<T> result(size);
  T* out = result.mutable_data();
  {
    const py::gil_scoped_release release;
    for (py::ssize_t i = 0; i < size; ++i) out[i] = value(i);
  }
  return result;
}

NumberCodec make_codec(int states, int ladder, double period, double origin, double scale,
                       double step, const Array<double>& low, const Array<double>& high,
                       const Array<double>& share, const Array<std::int32_t>& state,
                       const Array<double>& codes) {
  return NumberCodec({states, ladder, period, origin, scale, step, to_vector(low), to_vector(high),
                      to_vector(share), to_vector(state), to_vector(codes)});
}

py::tuple encode(const NumberCodec& codec, const Array<double>& values) {
  Array<State> states(values.size());
  Array<float> leans(values.size());
  State* state = states.mutable_data();
  float* lean = leans.mutable_data();
  const double* value = values.data();
  const py::ssize_t count = values.size();
  run_released(1, [&](Execution /*execution*/) { codec.encode(value, count, state, lean); });
  return py::make_tuple(states, leans);
}

Array<double> decode(const NumberCodec& codec, const Array<State>& states, std::uint64_t seed,
                     const Keys& keys, std::uint64_t step) {
  const Randomness randomness = randomness_of(seed, keys, states.size(), step);
  const State* state = states.data();
  const py::ssize_t count = states.size();
  Array<double> values(count);
  double* out = values.mutable_data();
  run_released(1, [&](Execution /*execution*/) { codec.decode(state, count, randomness, out); });
  return values;
}

/// SplitMix64's output at each position of the stream that starts at `seed`.
Array<std::uint64_t> split_mix(const Array<std::uint64_t>& positions, std::uint64_t seed) {
  const std::uint64_t* position = positions.data();
  return tabulate<std::uint64_t>(
      positions.size(), [&](py::ssize_t i) { return scramble(seed + position[i] * kGoldenGamma); });
}

Array<std::uint64_t> keys_of(const Array<std::int64_t>& offsets, const Array<std::uint8_t>& text) {
  const std::string_view all(reinterpret_cast<const char*>(text.data()), text.size());
  const std::int64_t* offset = offsets.data();
  return tabulate<std::uint64_t>(offsets.size() - 1, [&](py::ssize_t row) {
    return key_of(all.substr(offset[row], offset[row + 1] - offset[row]));
  });
}

}  // namespace

void bind_codec(py::module_& module) {
  const auto field = [](auto member) {
    return [member](const NumberCodec& codec) { return codec.table().*member; };
  };
  const auto pieces = [](auto member) {
    return [member](const NumberCodec& codec) { return to_array(codec.table().*member); };
  };
  py::class_<NumberCodec>(module, "NumberCodec")
      .def(py::init(&make_codec), py::kw_only(), "states"_a, "ladder"_a, "period"_a, "origin"_a,
           "scale"_a, "step"_a, "low"_a, "high"_a, "share"_a, "state"_a,
           "codes"_a = std::vector<double>())
      .def_property_readonly("codes", pieces(&NumberTable::codes))
      .def_property_readonly("grid", &NumberCodec::grid)
      .def_property_readonly("ladder", field(&NumberTable::ladder))
      .def_property_readonly("period", field(&NumberTable::period))
      .def_property_readonly("origin", field(&NumberTable::origin))
      .def_property_readonly("scale", field(&NumberTable::scale))
      .def_property_readonly("step", field(&NumberTable::step))
      .def_property_readonly("low", pieces(&NumberTable::low))
      .def_property_readonly("high", pieces(&NumberTable::high))
      .def_property_readonly("states", field(&NumberTable::states))
      .def_property_readonly("share", pieces(&NumberTable::share))
      .def_property_readonly("state", pieces(&NumberTable::state))
      .def_property_readonly("centres",
                             [](const NumberCodec& codec) { return to_array(codec.centres()); })
      .def("encode", &encode)
      .def("decode", &decode)
      .def("likelihood", py::vectorize(&NumberCodec::likelihood))
      .def("round", py::vectorize(&NumberCodec::round));
  module.def("keys_of", &keys_of);
  module.def("scramble", &split_mix);
}

}  // namespace mdcrbm::bindings
