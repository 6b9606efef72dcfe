// Damaged model files whose length and checksum are right, so that they reach the deeper checks.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "exercise.h"
#include "households.h"

namespace mdcrbm::tests {

struct Pieces {
  static Pieces of(std::string_view file) {
    std::uint64_t size = 0;
    if (file.size() < sizeof size) return {};
    std::memcpy(&size, file.data(), sizeof size);
    file.remove_prefix(sizeof size);
    size = std::min<std::uint64_t>(size, file.size());
    return {std::string(file.substr(0, size)), std::string(file.substr(size))};
  }

  [[nodiscard]] std::string sealed() const {
    const std::uint64_t size = header.size();
    std::string file =
        std::string(reinterpret_cast<const char*>(&size), sizeof size) + header + data;
    std::uint32_t crc = ~0U;
    for (std::size_t i = 0; i + sizeof crc < file.size(); ++i) {
      crc ^= static_cast<unsigned char>(file[i]);
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) * 0xEDB88320U);
    }
    crc = ~crc;
    std::memcpy(&file[file.size() - sizeof crc], &crc, sizeof crc);
    return file;
  }

  std::string header;
  std::string data;
};

enum class Outcome : std::uint8_t { kRefused, kServed, kWronglyRefused };

/// A damaged file must be refused as such, or else be a model whose queries answer or refuse.
template <typename Kind, typename Use>
Outcome try_as(std::string_view file, const Use& use) {
  bool loaded = false;
  try {
    const Kind model = Kind::from_bytes(file);
    loaded = true;
    use(model);
  } catch (const Error& error) {
    if (!loaded)
      return error.status() == MDCRBM_BAD_FILE ? Outcome::kRefused : Outcome::kWronglyRefused;
  }
  return Outcome::kServed;
}

inline Outcome try_file(std::string_view file) {
  const int key = static_cast<int>(file.size() / 2);
  const Outcome as_trips = try_as<Model>(file, [&](const Model& model) {
    // One agent's memory comes from an arena, where sanitizers are blind, and that of two does not.
    Exercise exercise(model, 1 + static_cast<int>(file.size() % 2));
    exercise.run(key, [](std::int64_t /*row*/, double /*value*/) {});
    exercise.run_within_limits(key);
  });
  if (as_trips != Outcome::kRefused) return as_trips;
  return try_as<PopulationModel>(file, [&](const PopulationModel& model) {
    Household household(model);
    for (int i = 0; i < 3; ++i) draw_household(model, household, key + i);
  });
}

}  // namespace mdcrbm::tests
