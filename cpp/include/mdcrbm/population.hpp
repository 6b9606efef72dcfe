// The C++17 interface to households and days, inline over population.h, which says what each
// call does.
#pragma once

#include <mdcrbm/population.h>

#include <mdcrbm/mdcrbm.hpp>

namespace mdcrbm {
inline namespace v1 {

inline constexpr double kNotApplicable = -std::numeric_limits<double>::infinity();

/// Immutable. Copies share one model, and any number of threads may use it.
class PopulationModel {
 public:
  static PopulationModel load(const std::string& path) {
    mdcrbm_population* model = nullptr;
    Error::check(mdcrbm_population_load(path.c_str(), &model));
    return PopulationModel(model);
  }
  static PopulationModel from_bytes(std::string_view bytes) {
    mdcrbm_population* model = nullptr;
    Error::check(mdcrbm_population_load_bytes(bytes.data(), bytes.size(), &model));
    return PopulationModel(model);
  }

  [[nodiscard]] int columns() const { return mdcrbm_population_columns(handle()); }
  [[nodiscard]] mdcrbm_survey_column describe(int column) const {
    mdcrbm_survey_column found{};
    Error::check(mdcrbm_population_describe(handle(), column, &found));
    return found;
  }
  [[nodiscard]] int column(mdcrbm_table table, const char* name) const {
    std::int32_t found = 0;
    Error::check(mdcrbm_population_find_column(handle(), table, name, &found));
    return found;
  }
  [[nodiscard]] int label(int column, const char* text) const {
    std::int32_t found = 0;
    Error::check(mdcrbm_population_find_label(handle(), column, text, &found));
    return found;
  }
  [[nodiscard]] const char* text(int column, int label) const {
    const char* found = nullptr;
    Error::check(mdcrbm_population_label_text(handle(), column, label, &found));
    return found;
  }
  [[nodiscard]] const mdcrbm_population* handle() const { return model_.get(); }

 private:
  explicit PopulationModel(mdcrbm_population* model) : model_(model, mdcrbm_population_free) {}

  std::shared_ptr<mdcrbm_population> model_;
};

/// It belongs to one thread at a time.
class Household {
 public:
  struct Times {
    std::int32_t departure;
    std::int32_t arrival;
  };

  explicit Household(const PopulationModel& model) {
    mdcrbm_household* household = nullptr;
    Error::check(mdcrbm_household_new(model.handle(), &household));
    household_.reset(household);
  }

  void reset(int members = -1) { Error::check(mdcrbm_household_reset(household_.get(), members)); }
  void set(int column, double cell) { set(0, column, cell); }
  void set(int member, int column, double cell) {
    Error::check(mdcrbm_household_set(household_.get(), member, column, cell));
  }
  void draw(std::uint64_t seed, std::uint64_t key) {
    Error::check(mdcrbm_household_draw(household_.get(), seed, key));
  }

  [[nodiscard]] int members() const { return mdcrbm_household_members(handle()); }
  [[nodiscard]] int trips(int member) const { return mdcrbm_household_trips(handle(), member); }
  [[nodiscard]] double get(int column) const { return get(0, 0, column); }
  [[nodiscard]] double get(int member, int column) const { return get(member, 0, column); }
  [[nodiscard]] double get(int member, int trip, int column) const {
    double cell = 0;
    Error::check(mdcrbm_household_get(handle(), member, trip, column, &cell));
    return cell;
  }
  [[nodiscard]] Times times(int member, int trip) const {
    Times found{};
    Error::check(mdcrbm_household_times(handle(), member, trip, &found.departure, &found.arrival));
    return found;
  }
  [[nodiscard]] mdcrbm_household* handle() const { return household_.get(); }

 private:
  std::unique_ptr<mdcrbm_household, void (*)(mdcrbm_household*)> household_{nullptr,
                                                                            mdcrbm_household_free};
};

}  // namespace v1
}  // namespace mdcrbm
