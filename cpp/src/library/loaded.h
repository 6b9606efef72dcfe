// What the C interface needs of a model, whichever its kind.
#pragma once

#include <mdcrbm/mdcrbm.h>

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "backend/backend.h"
#include "file/loading.h"

namespace mdcrbm::library {

/// A column as users know it.
struct Field {
  std::string name;
  mdcrbm_kind kind = MDCRBM_LABELS;
  const std::vector<std::string>* labels = nullptr;
  std::unordered_map<std::string_view, int> by_text;  ///< filled by `Loaded::add`

  [[nodiscard]] int label_count() const { return static_cast<int>(by_text.size()); }
};

/// A row that cannot be, with a message for users.
class ImpossibleRow : public std::runtime_error {
 public:
  ImpossibleRow(std::int64_t row, const std::string& why)
      : std::runtime_error("row " + std::to_string(row) + " " + why) {}
};

/// A query's rows. A cell is a label's position or a number, and NaN where it is unknown. The C
/// interface has checked every argument.
class Rows {
 public:
  virtual ~Rows() = default;

  virtual void set(std::int64_t row, int field, double cell) = 0;
  /// Only random coefficients depend on a row's group.
  virtual void set_group(std::int64_t /*row*/, std::uint64_t /*key*/) {}
  /// Replaces the field's limit. The condition's own column is not read.
  virtual void limit(int /*field*/, Condition&& /*condition*/) {
    throw std::invalid_argument("only an RBM takes limits");
  }
  virtual void clear() = 0;
  virtual void sample(std::uint64_t seed, const std::uint64_t* keys) = 0;
  [[nodiscard]] virtual double sampled(std::int64_t row, int field) const = 0;
  virtual void probabilities(int field, double* out) = 0;
  virtual void activations(double* out) = 0;
};

class Loaded {
 public:
  Loaded() = default;
  Loaded(const Loaded&) = delete;
  Loaded& operator=(const Loaded&) = delete;
  virtual ~Loaded() = default;

  /// The result must not outlive this.
  [[nodiscard]] virtual std::unique_ptr<Rows> new_rows(std::int64_t rows, int threads) const = 0;

  std::vector<Field> fields;
  int latent_units = 0;
  bool reads_infinity_as_unknown = false;
  std::string instruction_set = "baseline";

 protected:
  void add(std::string name, mdcrbm_kind kind, const std::vector<std::string>& labels) {
    Field& field = fields.emplace_back(Field{std::move(name), kind, &labels, {}});
    for (const std::string& label : labels) {
      const bool is_new = field.by_text.emplace(label, field.label_count()).second;
      if (!is_new) throw std::invalid_argument("a column repeats a label");
    }
  }
};

/// From the modules that lie beside this library.
const Backend& own_backend(const std::string& instruction_set);

std::shared_ptr<const Loaded> load(Model model);
std::shared_ptr<const Loaded> load(choice::Model model);
[[noreturn]] inline std::shared_ptr<const Loaded> load(const population::Model& /*model*/) {
  throw ModelFileError("it holds a population model, which mdcrbm_population_load opens");
}

}  // namespace mdcrbm::library
