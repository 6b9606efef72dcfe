// Checks every argument, and turns every exception into a status.
#include <mdcrbm/mdcrbm.h>

#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "backend/dispatch.h"
#include "backend/platform.h"
#include "backend/random.h"
#include "backend/require.h"
#include "library/guard.h"
#include "library/loaded.h"

using mdcrbm::require;
using namespace mdcrbm::library;

struct mdcrbm_model {
  std::shared_ptr<const Loaded> loaded;
};

struct mdcrbm_query {
  std::shared_ptr<const Loaded> loaded;
  std::unique_ptr<Rows> rows;
  std::vector<std::uint64_t> keys;
  bool has_sample = false;
};

namespace {

constexpr std::int64_t kMostRows = std::numeric_limits<std::int32_t>::max();
constexpr int kMostThreads = 1024;

// A relative path must be resolved before the program moves.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const std::string kOwnFolder = mdcrbm::platform::own_folder();

const Field& field_of(const Loaded& loaded, int column) {
  require(column >= 0 && column < static_cast<int>(loaded.fields.size()),
          "there is no such column");
  return loaded.fields[column];
}

const Field& field_of(const Loaded& loaded, int column, bool of_labels) {
  const Field& field = field_of(loaded, column);
  if ((field.kind == MDCRBM_LABELS) == of_labels) return field;
  throw std::invalid_argument("column '" + field.name + "' holds " +
                              (of_labels ? "numbers, not labels" : "labels, not numbers"));
}

void check_row(const mdcrbm_query& query, std::int64_t row) {
  require(row >= 0 && row < static_cast<std::int64_t>(query.keys.size()), "there is no such row");
}

double sampled(const mdcrbm_query& query, std::int64_t row, int column, bool of_labels) {
  check_row(query, row);
  field_of(*query.loaded, column, of_labels);
  require(query.has_sample, "there is no sample to read");
  return query.rows->sampled(row, column);
}

void check_answer(const mdcrbm_query& query, const double* out, std::size_t size,
                  std::size_t width) {
  require(out != nullptr || size == 0, "a pointer is null");
  if (size == query.keys.size() * width) return;
  throw std::invalid_argument("the answer needs " + std::to_string(query.keys.size() * width) +
                              " doubles, not " + std::to_string(size));
}

mdcrbm_model* open(std::string_view file) {
  const auto prepare = [](auto&& model) {
    return mdcrbm::library::load(std::forward<decltype(model)>(model));
  };
  return new mdcrbm_model{std::visit(prepare, mdcrbm::deserialise(file))};
}

}  // namespace

const mdcrbm::Backend& mdcrbm::library::own_backend(const std::string& instruction_set) {
  return load_backend(kOwnFolder, instruction_set);
}

uint64_t mdcrbm_key_of_text(const char* id) { return mdcrbm::key_of(id != nullptr ? id : ""); }

uint64_t mdcrbm_key_of_integer(int64_t id) {
  std::array<char, 24> text{};
  std::to_chars(text.data(), text.data() + text.size(), id);
  return mdcrbm_key_of_text(text.data());
}

mdcrbm_status mdcrbm_load(const char* path, mdcrbm_model** model) {
  return guarded([&] {
    at(model) = nullptr;
    *model = open(read_file(&at(path)));
  });
}

mdcrbm_status mdcrbm_load_bytes(const void* bytes, size_t size, mdcrbm_model** model) {
  return guarded([&] {
    at(model) = nullptr;
    require(bytes != nullptr || size == 0, "a pointer is null");
    *model = open({static_cast<const char*>(bytes), size});
  });
}

void mdcrbm_model_free(mdcrbm_model* model) { delete model; }

int32_t mdcrbm_columns(const mdcrbm_model* model) {
  return model != nullptr ? static_cast<int32_t>(model->loaded->fields.size()) : 0;
}

int32_t mdcrbm_latent_units(const mdcrbm_model* model) {
  return model != nullptr ? model->loaded->latent_units : 0;
}

const char* mdcrbm_instruction_set(const mdcrbm_model* model) {
  return model != nullptr ? model->loaded->instruction_set.c_str() : "";
}

mdcrbm_status mdcrbm_describe_column(const mdcrbm_model* model, int32_t column,
                                     mdcrbm_column* out) {
  return guarded([&] {
    const Field& field = field_of(*at(model).loaded, column);
    at(out) = {field.name.c_str(), field.kind, field.label_count()};
  });
}

mdcrbm_status mdcrbm_find_column(const mdcrbm_model* model, const char* name, int32_t* column) {
  return guarded([&] {
    const std::vector<Field>& fields = at(model).loaded->fields;
    for (at(column) = 0; *column < static_cast<int>(fields.size()); ++*column) {
      if (fields[*column].name == &at(name)) return;
    }
    throw std::invalid_argument("the model has no column '" + std::string(&at(name)) + "'");
  });
}

mdcrbm_status mdcrbm_label_text(const mdcrbm_model* model, int32_t column, int32_t label,
                                const char** text) {
  return guarded([&] {
    const Field& field = field_of(*at(model).loaded, column, true);
    require(label >= 0 && label < field.label_count(), "there is no such label");
    at(text) = (*field.labels)[label].c_str();
  });
}

mdcrbm_status mdcrbm_find_label(const mdcrbm_model* model, int32_t column, const char* text,
                                int32_t* label) {
  return guarded([&] {
    const Field& field = field_of(*at(model).loaded, column, true);
    const auto found = field.by_text.find(&at(text));
    if (found == field.by_text.end()) {
      throw std::invalid_argument("column '" + field.name + "' has no label '" + text + "'");
    }
    at(label) = found->second;
  });
}

mdcrbm_status mdcrbm_query_new(const mdcrbm_model* model, int64_t rows, int32_t threads,
                               mdcrbm_query** query) {
  return guarded([&] {
    at(query) = nullptr;
    require(rows >= 0 && rows <= kMostRows, "the number of rows is out of range");
    require(threads >= 0 && threads <= kMostThreads, "the number of threads is out of range");
    mdcrbm_query made{at(model).loaded, nullptr, std::vector<std::uint64_t>(rows)};
    made.rows = made.loaded->new_rows(rows, threads);
    std::iota(made.keys.begin(), made.keys.end(), 0);
    *query = new mdcrbm_query(std::move(made));
  });
}

void mdcrbm_query_free(mdcrbm_query* query) { delete query; }

mdcrbm_status mdcrbm_set_label(mdcrbm_query* query, int64_t row, int32_t column, int32_t label) {
  return guarded([&] {
    check_row(at(query), row);
    require(label >= -1 && label < field_of(*query->loaded, column, true).label_count(),
            "there is no such label");
    query->rows->set(row, column, label >= 0 ? label : std::numeric_limits<double>::quiet_NaN());
  });
}

mdcrbm_status mdcrbm_set_number(mdcrbm_query* query, int64_t row, int32_t column, double number) {
  return guarded([&] {
    check_row(at(query), row);
    field_of(*query->loaded, column, false);
    const bool infinite = std::isinf(number);
    require(!infinite || query->loaded->reads_infinity_as_unknown, "a number is infinite");
    query->rows->set(row, column, infinite ? std::numeric_limits<double>::quiet_NaN() : number);
  });
}

mdcrbm_status mdcrbm_limit_labels(mdcrbm_query* query, int32_t column, const int32_t* labels,
                                  size_t count) {
  return guarded([&] {
    const int known = field_of(*at(query).loaded, column, true).label_count();
    require(labels != nullptr && count > 0, "a limit needs a label");
    for (size_t i = 0; i < count; ++i)
      require(labels[i] >= 0 && labels[i] < known, "there is no such label");
    query->rows->limit(column, {0, {labels, labels + count}, 0, 0});
  });
}

mdcrbm_status mdcrbm_limit_range(mdcrbm_query* query, int32_t column, double at_least,
                                 double below) {
  return guarded([&] {
    field_of(*at(query).loaded, column, false);
    require(at_least < below || at_least > below, "a range needs two different ends");
    query->rows->limit(column, {0, {}, at_least, below});
  });
}

mdcrbm_status mdcrbm_set_key(mdcrbm_query* query, int64_t row, uint64_t key) {
  return guarded([&] {
    check_row(at(query), row);
    query->keys[row] = key;
  });
}

mdcrbm_status mdcrbm_set_group(mdcrbm_query* query, int64_t row, uint64_t key) {
  return guarded([&] {
    check_row(at(query), row);
    query->rows->set_group(row, key);
  });
}

mdcrbm_status mdcrbm_clear(mdcrbm_query* query) {
  return guarded([&] { at(query).rows->clear(); });
}

mdcrbm_status mdcrbm_sample(mdcrbm_query* query, uint64_t seed) {
  return guarded([&] {
    at(query).has_sample = false;
    query->rows->sample(seed, query->keys.data());
    query->has_sample = true;
  });
}

mdcrbm_status mdcrbm_get_label(const mdcrbm_query* query, int64_t row, int32_t column,
                               int32_t* label) {
  return guarded([&] {
    const double cell = sampled(at(query), row, column, true);
    at(label) = std::isnan(cell) ? -1 : static_cast<int32_t>(cell);
  });
}

mdcrbm_status mdcrbm_get_number(const mdcrbm_query* query, int64_t row, int32_t column,
                                double* number) {
  return guarded([&] { at(number) = sampled(at(query), row, column, false); });
}

mdcrbm_status mdcrbm_probabilities(mdcrbm_query* query, int32_t column, double* out, size_t size) {
  return guarded([&] {
    check_answer(at(query), out, size, field_of(*at(query).loaded, column, true).label_count());
    query->rows->probabilities(column, out);
  });
}

mdcrbm_status mdcrbm_activations(mdcrbm_query* query, double* out, size_t size) {
  return guarded([&] {
    check_answer(at(query), out, size, at(query).loaded->latent_units);
    query->rows->activations(out);
  });
}
