#include <array>
#include <string>
#include <utility>

#include "bindings.h"
#include "model/label_codec.h"

namespace mdcrbm::bindings {
namespace {

/// The validity bits, offsets and bytes of an Arrow array of text.
using TextBuffers = std::array<std::optional<py::buffer>, 3>;

py::buffer_info view_of(const std::optional<py::buffer>& buffer) {
  return buffer ? buffer->request() : py::buffer_info();
}

template <typename Offset>
py::tuple encode_texts(const LabelCodec& codec, const TextBuffers& buffers, py::ssize_t first,
                       py::ssize_t rows) {
  const auto& [valid, offsets, bytes] = buffers;
  const py::buffer_info bits = view_of(valid);
  const py::buffer_info ends = view_of(offsets);
  const py::buffer_info text = view_of(bytes);
  require(first >= 0 && rows >= 0 && (!valid || first + rows <= 8 * bits.size) &&
              (rows == 0 || first + rows < ends.size / static_cast<py::ssize_t>(sizeof(Offset))),
          "an array has the wrong size");
  const Texts<Offset> texts{
      rows,
      ends.ptr != nullptr ? static_cast<const Offset*>(ends.ptr) + first : nullptr,
      {static_cast<const char*>(text.ptr), static_cast<std::size_t>(text.size)},
      static_cast<const std::uint8_t*>(bits.ptr),
      first};
  Array<State> states(rows);
  State* out = states.mutable_data();
  std::int64_t strays = 0;
  run_released(1, [&](Execution /*execution*/) { strays = codec.encode(texts, out); });
  return py::make_tuple(states, strays);
}

/// The offsets and bytes of a large string array, in buffers from `allocate(size)`.
py::tuple decode_texts(const LabelCodec& codec, const Array<State>& states,
                       const py::function& allocate) {
  const auto take = [&](py::ssize_t size) {
    const py::buffer buffer = allocate(size);
    const py::buffer_info info = buffer.request(true);
    require(info.size >= size, "an array has the wrong size");
    return std::pair(buffer, info.ptr);
  };
  const State* state = states.data();
  const py::ssize_t rows = states.size();
  const auto offsets = take((rows + 1) * static_cast<py::ssize_t>(sizeof(std::int64_t)));
  auto* ends = static_cast<std::int64_t*>(offsets.second);
  run_released(1, [&](Execution /*execution*/) { codec.measure(state, rows, ends); });
  const auto bytes = take(ends[rows]);
  run_released(1, [&](Execution /*execution*/) {
    codec.decode(state, rows, ends, static_cast<char*>(bytes.second));
  });
  return py::make_tuple(offsets.first, bytes.first);
}

}  // namespace

void bind_labels(py::module_& module) {
  module.attr("STRAY") = kStray;
  py::class_<LabelCodec>(module, "LabelCodec")
      .def(py::init<const std::vector<std::string>&>())
      .def("encode",
           [](const LabelCodec& codec, const TextBuffers& buffers, bool is_large, py::ssize_t first,
              py::ssize_t rows) {
             return (is_large ? encode_texts<std::int64_t>
                              : encode_texts<std::int32_t>)(codec, buffers, first, rows);
           })
      .def("decode", &decode_texts);
}

}  // namespace mdcrbm::bindings
