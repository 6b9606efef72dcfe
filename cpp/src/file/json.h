// The JSON library, made safe for integers in a file that anyone may have written.
#pragma once

#include <nlohmann/json.hpp>
#include <type_traits>

#include "backend/require.h"

/// The library's own conversion casts any fraction, which is undefined for a large one.
template <typename T>
struct nlohmann::adl_serializer<
    T, std::enable_if_t<std::is_integral_v<T> && !std::is_same_v<T, bool>>> {
  template <typename Json>
  static void from_json(const Json& json, T& value) {
    mdcrbm::require(!json.is_number_float(), "it has a fraction in place of a whole number");
    nlohmann::from_json(json, value);
  }
  template <typename Json>
  static void to_json(Json& json, T value) {
    nlohmann::to_json(json, value);
  }
};
