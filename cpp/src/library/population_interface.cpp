#include <mdcrbm/population.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "backend/dispatch.h"
#include "library/guard.h"
#include "population/drawing.h"

using mdcrbm::require;
using namespace mdcrbm::library;
namespace core = mdcrbm::population;

namespace mdcrbm::library {

struct LoadedPopulation {
  explicit LoadedPopulation(core::Model loaded)
      : model(std::move(loaded)),
        context(model),
        engines(own_backend(chosen_instruction_set()), model, context.layout) {}

  [[nodiscard]] const Column& column(int index) const {
    require(index >= 0 && index < model.size(), "there is no such column");
    return model.columns[index];
  }
  [[nodiscard]] mdcrbm_table table_of(int index) const {
    require(index >= 0 && index < model.size(), "there is no such column");
    if (index < model.plan.first_person) return MDCRBM_HOUSEHOLDS;
    return index < model.plan.first_trip ? MDCRBM_PERSONS : MDCRBM_TRIPS;
  }

  /// `Household` may be const.
  template <typename Household>
  auto& cell(Household& household, int member, int trip, int index) const {
    const mdcrbm_table table = table_of(index);
    if (table == MDCRBM_HOUSEHOLDS) return household.cells[index];
    require(member >= 0 && member < household.members, "there is no such member");
    const auto in = [index](const core::View& view, std::size_t row) {
      return row * view.columns + index - view.first_column;
    };
    if (table == MDCRBM_PERSONS) return household.persons[in(context.layout.own, member)];
    const std::vector<int>& counts = household.trips_of;
    require(!counts.empty() && trip >= 0 && trip < counts[member], "there is no such trip");
    const int row = std::accumulate(counts.begin(), counts.begin() + member, trip);
    return household.trips[in(context.layout.trip, row)];
  }

  core::Model model;
  core::Context context;
  core::Engines engines;
};

}  // namespace mdcrbm::library

struct mdcrbm_population {
  std::shared_ptr<const LoadedPopulation> prepared;
};

struct mdcrbm_household {
  explicit mdcrbm_household(std::shared_ptr<const LoadedPopulation> model)
      : prepared(std::move(model)), drawing(prepared->context, prepared->engines) {
    given.cells.assign(prepared->model.plan.first_person, core::kNotKnown);
  }

  [[nodiscard]] double read(int member, int trip, int column) const {
    require(drawn.members >= 0, "there is no draw to read");
    return prepared->cell(drawn, member, trip, column);
  }

  std::shared_ptr<const LoadedPopulation> prepared;
  core::Drawing drawing;
  core::Household given;
  core::Household drawn;
};

namespace {

mdcrbm_population* open_population(std::string_view file) {
  mdcrbm::AnyModel any = mdcrbm::deserialise(file);
  auto* model = std::get_if<core::Model>(&any);
  if (model == nullptr) throw mdcrbm::ModelFileError("it holds no population model");
  return new mdcrbm_population{std::make_shared<LoadedPopulation>(std::move(*model))};
}

}  // namespace

mdcrbm_status mdcrbm_population_load(const char* path, mdcrbm_population** model) {
  return guarded([&] {
    at(model) = nullptr;
    *model = open_population(read_file(&at(path)));
  });
}

mdcrbm_status mdcrbm_population_load_bytes(const void* bytes, size_t size,
                                           mdcrbm_population** model) {
  return guarded([&] {
    at(model) = nullptr;
    require(bytes != nullptr || size == 0, "a pointer is null");
    *model = open_population({static_cast<const char*>(bytes), size});
  });
}

void mdcrbm_population_free(mdcrbm_population* model) { delete model; }

int32_t mdcrbm_population_columns(const mdcrbm_population* model) {
  return model != nullptr ? model->prepared->model.size() : 0;
}

mdcrbm_status mdcrbm_population_describe(const mdcrbm_population* model, int32_t column,
                                         mdcrbm_survey_column* out) {
  return guarded([&] {
    const LoadedPopulation& prepared = *at(model).prepared;
    const mdcrbm::Column& own = prepared.column(column);
    at(out) = {own.name.c_str(), prepared.table_of(column),
               static_cast<int32_t>(own.labels.size())};
  });
}

mdcrbm_status mdcrbm_population_find_column(const mdcrbm_population* model, mdcrbm_table table,
                                            const char* name, int32_t* column) {
  return guarded([&] {
    const LoadedPopulation& prepared = *at(model).prepared;
    const std::string wanted = &at(name);
    for (int index = 0; index < prepared.model.size(); ++index) {
      if (prepared.table_of(index) != table || prepared.column(index).name != wanted) continue;
      at(column) = index;
      return;
    }
    throw std::invalid_argument("that table has no column '" + wanted + "'");
  });
}

mdcrbm_status mdcrbm_population_label_text(const mdcrbm_population* model, int32_t column,
                                           int32_t label, const char** text) {
  return guarded([&] {
    const std::vector<std::string>& labels = at(model).prepared->column(column).labels;
    require(label >= 0 && label < static_cast<int>(labels.size()), "there is no such label");
    at(text) = labels[label].c_str();
  });
}

mdcrbm_status mdcrbm_population_find_label(const mdcrbm_population* model, int32_t column,
                                           const char* text, int32_t* label) {
  return guarded([&] {
    const mdcrbm::Column& own = at(model).prepared->column(column);
    const auto found = std::find(own.labels.begin(), own.labels.end(), &at(text));
    if (found == own.labels.end()) {
      throw std::invalid_argument("column '" + own.name + "' has no label '" + text + "'");
    }
    at(label) = static_cast<int32_t>(found - own.labels.begin());
  });
}

mdcrbm_status mdcrbm_household_new(const mdcrbm_population* model, mdcrbm_household** household) {
  return guarded([&] {
    at(household) = nullptr;
    *household = new mdcrbm_household(at(model).prepared);
  });
}

void mdcrbm_household_free(mdcrbm_household* household) { delete household; }

mdcrbm_status mdcrbm_household_reset(mdcrbm_household* household, int32_t members) {
  return guarded([&] {
    require(members >= -1 && members <= core::kMaxMembers, "the number of members is out of range");
    core::Household& given = at(household).given;
    const std::size_t width = household->prepared->context.layout.own.columns;
    given.persons.assign(width * std::max(members, 0), core::kNotKnown);
    given.members = members;
    std::fill(given.cells.begin(), given.cells.end(), core::kNotKnown);
  });
}

mdcrbm_status mdcrbm_household_set(mdcrbm_household* household, int32_t member, int32_t column,
                                   double cell) {
  return guarded([&] {
    const LoadedPopulation& prepared = *at(household).prepared;
    require(prepared.table_of(column) != MDCRBM_TRIPS, "the trips are drawn, and cannot be set");
    require(core::is_cell(prepared.model, column, cell), "the column has no such label or number");
    prepared.cell(household->given, member, 0, column) = cell;
  });
}

mdcrbm_status mdcrbm_household_draw(mdcrbm_household* household, uint64_t seed, uint64_t key) {
  return guarded([&] {
    core::Household& drawn = at(household).drawn;
    drawn = household->given;
    household->drawing.members(drawn, seed, key);
    if (household->prepared->model.has_days()) household->drawing.days(drawn, seed, key);
  });
}

int32_t mdcrbm_household_members(const mdcrbm_household* household) {
  return household != nullptr ? std::max(household->drawn.members, 0) : 0;
}

int32_t mdcrbm_household_trips(const mdcrbm_household* household, int32_t member) {
  if (household == nullptr || member < 0) return 0;
  const std::vector<int>& counts = household->drawn.trips_of;
  return member < static_cast<int>(counts.size()) ? counts[member] : 0;
}

mdcrbm_status mdcrbm_household_get(const mdcrbm_household* household, int32_t member, int32_t trip,
                                   int32_t column, double* cell) {
  return guarded([&] { at(cell) = at(household).read(member, trip, column); });
}

mdcrbm_status mdcrbm_household_times(const mdcrbm_household* household, int32_t member,
                                     int32_t trip, int32_t* departure, int32_t* arrival) {
  return guarded([&] {
    const core::Model& model = at(household).prepared->model;
    require(model.has_days(), "there is no such trip");
    const double start = household->read(member, trip, model.plan.departure);
    const double end = start + household->read(member, trip, model.plan.duration);
    require(core::has_value(end), "the trip has no times");
    at(departure) = static_cast<int32_t>(start);
    at(arrival) = static_cast<int32_t>(end);
  });
}
