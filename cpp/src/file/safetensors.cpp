#include "file/safetensors.h"

#include <array>
#include <utility>

#include "backend/require.h"

namespace mdcrbm {
namespace {

constexpr std::size_t kPrefix = sizeof(std::uint64_t);
constexpr std::size_t kChecksumBytes = sizeof(std::uint32_t);
constexpr int kDeepest = 32;
constexpr const char* kCutShort = "it is cut short";

template <typename T>
std::string bytes_from(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace

std::uint32_t crc32(std::string_view bytes) {
  // Table k gives what a byte adds with k more bytes after it, so that eight are taken at once.
  static const auto tables = [] {
    std::array<std::array<std::uint32_t, 256>, 8> made{};
    for (std::uint32_t byte = 0; byte < 256; ++byte) {
      std::uint32_t crc = byte;
      for (auto& table : made) {
        for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) * 0xEDB88320U);
        table[byte] = crc;
      }
    }
    return made;
  }();
  std::uint32_t crc = ~0U;
  for (std::uint64_t word = 0; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    word ^= std::exchange(crc, 0);
    for (std::size_t k = 0; k < sizeof word; ++k) crc ^= tables[7 - k][(word >> (8 * k)) & 0xFFU];
  }
  for (const char byte : bytes) crc = tables[0][(crc ^ byte) & 0xFFU] ^ (crc >> 8U);
  return ~crc;
}

nlohmann::json parse_json(std::string_view text) {
  return nlohmann::json::parse(text, [](int depth, auto /*event*/, auto& /*value*/) {
    require(depth <= kDeepest, "its header is nested too deeply");
    return true;
  });
}

void TensorWriter::describe(const std::string& name, const char* dtype,
                            const std::vector<std::size_t>& shape, std::size_t bytes) {
  header_[name] = {
      {"dtype", dtype}, {"shape", shape}, {"data_offsets", {data_.size(), data_.size() + bytes}}};
}

std::string TensorWriter::finish(const std::string& metadata_key, const std::string& metadata) {
  describe("checksum", kDtype<std::uint8_t>, {kChecksumBytes}, kChecksumBytes);
  header_["__metadata__"][metadata_key] = metadata;
  std::string header = header_.dump();
  header.append((kPrefix - header.size() % kPrefix) % kPrefix, ' ');
  const std::string file = bytes_from<std::uint64_t>(header.size()) + header + data_;
  return file + bytes_from(crc32(file));
}

TensorReader::TensorReader(std::string_view file) : file_(file) {
  require(file.size() > kPrefix, kCutShort);
  require(file[kPrefix] == '{', "it is not a safetensors file");
  std::uint64_t header_size = 0;
  std::memcpy(&header_size, file.data(), kPrefix);
  require(header_size <= file.size() - kPrefix, kCutShort);
  header_ = parse_json(file.substr(kPrefix, header_size));
  data_ = file.substr(kPrefix + header_size);
}

std::string TensorReader::metadata(const std::string& key) const {
  return header_.value("__metadata__", nlohmann::json::object()).value(key, "");
}

void TensorReader::verify() const {
  const std::string_view stored = bytes_of("checksum", kDtype<std::uint8_t>, 1);
  require(stored == bytes_from(crc32(file_.substr(0, file_.size() - kChecksumBytes))),
          "it is damaged: its checksum does not match");
}

std::string_view TensorReader::bytes_of(const std::string& name, const char* dtype,
                                        std::size_t width) const {
  const nlohmann::json& entry = header_.at(name);
  const auto [begin, end] = entry.at("data_offsets").get<std::array<std::uint64_t, 2>>();
  require(end <= data_.size(), kCutShort);
  require(entry.at("dtype") == dtype && begin <= end && (end - begin) % width == 0,
          "a tensor has the wrong type or size");
  return data_.substr(begin, end - begin);
}

}  // namespace mdcrbm
