// The safetensors container, as far as model files need it, closed by a CRC-32 of all its bytes.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "file/json.h"

namespace mdcrbm {

#ifdef __BYTE_ORDER__  // which MSVC lacks, as it lacks big-endian targets
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "safetensors is little-endian");
#endif

template <typename T>
inline constexpr const char* kDtype = nullptr;
template <>
inline constexpr const char* kDtype<double> = "F64";
template <>
inline constexpr const char* kDtype<float> = "F32";
template <>
inline constexpr const char* kDtype<std::int32_t> = "I32";
template <>
inline constexpr const char* kDtype<std::uint8_t> = "U8";

/// As in zlib.
std::uint32_t crc32(std::string_view bytes);

/// Parses JSON from a file, refusing nesting deep enough to exhaust the stack later.
nlohmann::json parse_json(std::string_view text);

class TensorWriter {
 public:
  /// A matrix if `columns` is given, else a vector. Add wider types first, to keep them aligned.
  template <typename T>
  void add(const std::string& name, const std::vector<T>& values, std::size_t columns = 0) {
    const auto shape =
        columns == 0 ? std::vector{values.size()} : std::vector{values.size() / columns, columns};
    describe(name, kDtype<T>, shape, values.size() * sizeof(T));
    data_.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
  }

  std::string finish(const std::string& metadata_key, const std::string& metadata);

 private:
  void describe(const std::string& name, const char* dtype, const std::vector<std::size_t>& shape,
                std::size_t bytes);

  nlohmann::json header_;
  std::string data_;
};

/// Throws `std::invalid_argument` or a JSON exception on anything that is not as it should be.
class TensorReader {
 public:
  /// `file` must outlive the reader.
  explicit TensorReader(std::string_view file);

  /// Empty if the key is absent.
  [[nodiscard]] std::string metadata(const std::string& key) const;
  void verify() const;

  template <typename T>
  [[nodiscard]] std::vector<T> read(const std::string& name) const {
    const std::string_view bytes = bytes_of(name, kDtype<T>, sizeof(T));
    std::vector<T> values(bytes.size() / sizeof(T));
    if (!bytes.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
  }

 private:
  [[nodiscard]] std::string_view bytes_of(const std::string& name, const char* dtype,
                                          std::size_t width) const;

  std::string_view file_;
  std::string_view data_;
  nlohmann::json header_;
};

}  // namespace mdcrbm
