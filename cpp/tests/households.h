// Puts a population model through every call of its public interface.
#pragma once

#include <cstdint>
#include <mdcrbm/population.hpp>
#include <vector>

namespace mdcrbm::tests {

inline constexpr const char* kStoredPopulation = "population_version_2";

/// Every cell and time of the last draw.
inline std::vector<double> read_all(const PopulationModel& model, const Household& household) {
  std::vector<double> cells;
  for (int column = 0; column < model.columns(); ++column) {
    const mdcrbm_table table = model.describe(column).table;
    for (int member = 0; member < (table == MDCRBM_HOUSEHOLDS ? 1 : household.members());
         ++member) {
      for (int trip = 0; trip < (table == MDCRBM_TRIPS ? household.trips(member) : 1); ++trip)
        cells.push_back(household.get(member, trip, column));
    }
  }
  for (int member = 0; member < household.members(); ++member) {
    for (int trip = 0; trip < household.trips(member); ++trip) {
      const auto [departure, arrival] = household.times(member, trip);
      cells.push_back(departure);
      cells.push_back(arrival);
    }
  }
  return cells;
}

/// By its key, a household is drawn freely, or with its size and some of its labels given.
inline std::vector<double> draw_household(const PopulationModel& model, Household& household,
                                          int key) {
  const int members = key % 3 == 0 ? -1 : 1 + key % 4;
  household.reset(members);
  for (int column = key % 3; members > 0 && column < model.columns(); column += 3) {
    const mdcrbm_survey_column own = model.describe(column);
    if (own.labels > 0 && own.table != MDCRBM_TRIPS)
      household.set(members - 1, column, key % own.labels);
  }
  household.draw(1, key);
  return read_all(model, household);
}

}  // namespace mdcrbm::tests
