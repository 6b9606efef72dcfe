#include "library/notation.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include "backend/require.h"
#include "file/model_file.h"
#include "file/safetensors.h"

namespace mdcrbm::library {
namespace {

using nlohmann::json;

bool among(const std::vector<double>& codes, double number) {
  return std::find(codes.begin(), codes.end(), number) != codes.end();
}

bool is_temporal(const std::string& arrow_type) {
  return arrow_type.rfind("time", 0) == 0 || arrow_type.rfind("date", 0) == 0 ||
         arrow_type.rfind("duration", 0) == 0;
}

Notation notation_of(const Column& column, int position, const json& type, const json& storage) {
  Notation notation;
  notation.column = position;
  if (!column.numbers) return notation;
  notation.digits = storage.at("clock") == "HHMM";
  const bool seconds = !storage.at("clock").is_null() || is_temporal(storage.at("arrow"));
  notation.kind = seconds && !notation.digits ? MDCRBM_SECONDS : MDCRBM_NUMBERS;
  notation.codes = column.numbers->table().codes;
  for (const json& code : type.value("missing", json::array())) {
    const json number =
        code.is_string() ? json::parse(code.get<std::string>(), nullptr, false) : code;
    if (number.is_number()) notation.missing.push_back(number);
  }
  return notation;
}

}  // namespace

double Notation::read(double number) const {
  if (among(missing, number)) return std::numeric_limits<double>::quiet_NaN();
  if (!digits || std::isnan(number) || among(codes, number)) return number;
  const double hours = std::floor(number / 100);
  const double minutes = number - 100 * hours;
  require(hours >= 0 && minutes < 60, "the column holds times such as 730 for 07:30");
  return 3600 * hours + 60 * minutes;
}

double Notation::write(double value) const {
  if (!digits || among(codes, value)) return value;
  const double minutes = std::floor(std::rint(value) / 60);
  return minutes + 40 * std::floor(minutes / 60);
}

std::vector<Notation> notations_of(const Model& model) try {
  const json notes = parse_json(model.notes);
  std::vector<Notation> notations;
  for (const json& entry : notes.at("schema")) {
    const auto& name = entry.at(0).get_ref<const std::string&>();
    for (int i = 0; i < static_cast<int>(model.columns.size()); ++i) {
      if (model.columns[i].name != name) continue;
      notations.push_back(notation_of(model.columns[i], i, entry.at(1), notes.at("storage").at(i)));
    }
  }
  return notations;
} catch (const json::exception&) {
  throw ModelFileError("its notes are damaged");
}

}  // namespace mdcrbm::library
