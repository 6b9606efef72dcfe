// The C++17 interface of mdcrbm. It is all inline, over the functions of mdcrbm.h, so that one
// binary serves every compiler. That header says what each call does.
#pragma once

#include <mdcrbm/mdcrbm.h>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

namespace mdcrbm {
inline namespace v1 {

class Error : public std::runtime_error {
 public:
  explicit Error(mdcrbm_status status) : std::runtime_error(mdcrbm_error()), status_(status) {}
  [[nodiscard]] mdcrbm_status status() const { return status_; }

  static void check(mdcrbm_status status) {
    if (status != MDCRBM_OK) throw Error(status);
  }

 private:
  mdcrbm_status status_;
};

inline std::uint64_t key_of(const char* id) { return mdcrbm_key_of_text(id); }
inline std::uint64_t key_of(const std::string& id) { return key_of(id.c_str()); }
inline std::uint64_t key_of_integer(std::int64_t id) { return mdcrbm_key_of_integer(id); }

/// Immutable. Copies share one model, and any number of threads may use it.
class Model {
 public:
  static Model load(const std::string& path) {
    mdcrbm_model* model = nullptr;
    Error::check(mdcrbm_load(path.c_str(), &model));
    return Model(model);
  }
  static Model from_bytes(std::string_view bytes) {
    mdcrbm_model* model = nullptr;
    Error::check(mdcrbm_load_bytes(bytes.data(), bytes.size(), &model));
    return Model(model);
  }

  [[nodiscard]] int columns() const { return mdcrbm_columns(handle()); }
  [[nodiscard]] int latent_units() const { return mdcrbm_latent_units(handle()); }
  [[nodiscard]] const char* instruction_set() const { return mdcrbm_instruction_set(handle()); }

  [[nodiscard]] mdcrbm_column describe(int column) const {
    mdcrbm_column found{};
    Error::check(mdcrbm_describe_column(handle(), column, &found));
    return found;
  }
  [[nodiscard]] int column(const char* name) const {
    std::int32_t found = 0;
    Error::check(mdcrbm_find_column(handle(), name, &found));
    return found;
  }
  [[nodiscard]] int label(int column, const char* text) const {
    std::int32_t found = 0;
    Error::check(mdcrbm_find_label(handle(), column, text, &found));
    return found;
  }
  [[nodiscard]] const char* text(int column, int label) const {
    const char* found = nullptr;
    Error::check(mdcrbm_label_text(handle(), column, label, &found));
    return found;
  }

  [[nodiscard]] const mdcrbm_model* handle() const { return model_.get(); }

 private:
  explicit Model(mdcrbm_model* model) : model_(model, mdcrbm_model_free) {}

  std::shared_ptr<mdcrbm_model> model_;
};

/// What is known of one agent or of a batch, and what was last drawn. For one thread at a time.
class Query {
 public:
  explicit Query(const Model& model, std::int64_t rows = 1, int threads = 1) : model_(model) {
    mdcrbm_query* query = nullptr;
    Error::check(mdcrbm_query_new(model.handle(), rows, threads, &query));
    query_.reset(query);
  }

  void set_label(int column, int label, std::int64_t row = 0) {
    Error::check(mdcrbm_set_label(query_.get(), row, column, label));
  }
  void set_text(int column, const char* text, std::int64_t row = 0) {
    set_label(column, model_.label(column, text), row);
  }
  void set_number(int column, double number, std::int64_t row = 0) {
    Error::check(mdcrbm_set_number(query_.get(), row, column, number));
  }
  /// `labels` is a vector, an array or a span of `std::int32_t`.
  template <typename Labels>
  void limit_labels(int column, const Labels& labels) {
    Error::check(mdcrbm_limit_labels(query_.get(), column, labels.data(), labels.size()));
  }
  void limit_range(int column, double at_least, double below) {
    Error::check(mdcrbm_limit_range(query_.get(), column, at_least, below));
  }
  void set_key(std::uint64_t key, std::int64_t row = 0) {
    Error::check(mdcrbm_set_key(query_.get(), row, key));
  }
  void set_group(std::uint64_t key, std::int64_t row = 0) {
    Error::check(mdcrbm_set_group(query_.get(), row, key));
  }
  void forget(int column, std::int64_t row = 0) {
    if (model_.describe(column).kind == MDCRBM_LABELS) {
      set_label(column, -1, row);
    } else {
      set_number(column, std::numeric_limits<double>::quiet_NaN(), row);
    }
  }
  void clear() { Error::check(mdcrbm_clear(query_.get())); }

  void sample(std::uint64_t seed) { Error::check(mdcrbm_sample(query_.get(), seed)); }
  [[nodiscard]] int label(int column, std::int64_t row = 0) const {
    std::int32_t found = 0;
    Error::check(mdcrbm_get_label(query_.get(), row, column, &found));
    return found;
  }
  [[nodiscard]] const char* text(int column, std::int64_t row = 0) const {
    return model_.text(column, label(column, row));
  }
  [[nodiscard]] double number(int column, std::int64_t row = 0) const {
    double found = 0;
    Error::check(mdcrbm_get_number(query_.get(), row, column, &found));
    return found;
  }

  /// `out` is a vector, an array or a span of doubles, of just the right size.
  template <typename Doubles>
  void probabilities(int column, Doubles&& out) {
    Error::check(mdcrbm_probabilities(query_.get(), column, out.data(), out.size()));
  }
  template <typename Doubles>
  void activations(Doubles&& out) {
    Error::check(mdcrbm_activations(query_.get(), out.data(), out.size()));
  }

 private:
  Model model_;
  std::unique_ptr<mdcrbm_query, void (*)(mdcrbm_query*)> query_{nullptr, mdcrbm_query_free};
};

}  // namespace v1
}  // namespace mdcrbm
