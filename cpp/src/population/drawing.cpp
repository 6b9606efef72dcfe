#include "population/drawing.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

#include "backend/require.h"
#include "population/members.h"

namespace mdcrbm::population {
namespace {

constexpr int kMemberAttempts = 16;
constexpr int kDayAttempts = 64;

void check_table(const Model& model, const std::vector<double>& cells, int first, int end,
                 int rows) {
  const auto width = static_cast<std::size_t>(end - first);
  require(cells.size() == width * rows, "a table has the wrong size");
  for (std::size_t at = 0; at < cells.size(); ++at) {
    require(is_cell(model, first + static_cast<int>(at % width), cells[at]),
            "a cell is out of range");
  }
}

/// Where known cells come after a drawn one, they bear on it. So several completions are drawn,
/// and this returns one in proportion to the chance that it gives them.
template <typename LogChance>
int choose_attempt(int attempts, Random random, const LogChance& log_chance) {
  int best = 0;
  double highest = kSkipped;
  for (int number = 0; number < attempts; ++number) {
    const double score = log_chance(number) - std::log(-std::log1p(-random.precise_uniform()));
    if (score > highest) {
      highest = score;
      best = number;
    }
  }
  return best;
}

std::uint64_t hash_of(const Household& household) {
  std::uint64_t hash = household.members;
  for (const std::vector<double>* cells : {&household.cells, &household.persons}) {
    for (const double cell : *cells) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, &cell, sizeof bits);
      hash = combine(hash, bits);
    }
  }
  return hash;
}

}  // namespace

bool is_cell(const Model& model, int column, double cell) {
  const Plan& plan = model.plan;
  const bool timed = column == plan.departure || column == plan.duration;
  if (!is_known(cell)) return true;
  if (cell == kSkipped) return !timed && column != plan.purpose && column != plan.home;
  if (model.columns[column].numbers && !timed) return has_value(cell);
  const int end = timed ? kDusk : model.columns[column].states();
  return cell >= 0 && cell < end && cell == std::floor(cell);
}

void check(const Model& model, const Household& household) {
  const Plan& plan = model.plan;
  require(household.members >= -1 && household.members <= kMaxMembers,
          "a household has too many members");
  const std::vector<int>& counts = household.trips_of;
  require(std::all_of(counts.begin(), counts.end(),
                      [](int count) { return count >= 0 && count <= kMaxTrips; }),
          "a day has too many trips");
  check_table(model, household.cells, 0, plan.first_person, 1);
  check_table(model, household.persons, plan.first_person, plan.first_trip,
              std::max(household.members, 0));
  check_table(model, household.trips, plan.first_trip, model.size(),
              std::accumulate(counts.begin(), counts.end(), 0));
}

void Recording::add(Household household, std::int64_t number) {
  recorder_.household = number;
  walk_members(walk_, household);
  if (household.trips_of.empty()) return;
  days_.begin(household);
  const double* given = household.trips.data();
  for (const int count : household.trips_of) {
    days_.walk(given, count);
    given += static_cast<std::ptrdiff_t>(count) * walk_.context.layout.trip.columns;
  }
}

template <typename Attempt>
double Drawing::weigh(const Attempt& attempt, int number) {
  drawer_.weighing = true;
  drawer_.log_chance = 0;
  attempt(number);
  drawer_.weighing = false;
  return drawer_.log_chance;
}

void Drawing::members(Household& household, std::uint64_t seed, std::uint64_t key) {
  const auto complete = [](const std::vector<double>& cells) {
    return std::all_of(cells.begin(), cells.end(), is_known);
  };
  if (household.members >= 0 && complete(household.cells) && complete(household.persons)) return;
  // The zone is drawn first, so it needs no weighing.
  const int home = walk_.context.plan.home;
  const auto known = std::count_if(household.cells.begin(), household.cells.end(), is_known);
  const bool free =
      household.members < 0 && known == (home >= 0 && is_known(household.cells[home]) ? 1 : 0);
  const auto attempt = [&](int number) {
    trial_ = household;
    walk_.seed(seed, key, number);
    walk_members(walk_, trial_);
  };
  // Weighing costs far more than drawing a few empty cells, which mostly come out the same.
  std::array<std::uint64_t, kMemberAttempts> hashes{};
  std::array<double, kMemberAttempts> chances{};
  const auto log_chance = [&](int number) {
    attempt(number);
    hashes[number] = hash_of(trial_);
    const auto first = std::find(hashes.begin(), hashes.end(), hashes[number]) - hashes.begin();
    return chances[number] = first < number ? chances[first] : weigh(attempt, number);
  };
  attempt(free ? 0 : choose_attempt(kMemberAttempts, Random(seed, key, 0), log_chance));
  std::swap(household, trial_);
}

void Drawing::days(Household& household, std::uint64_t seed, std::uint64_t key) {
  const std::ptrdiff_t width = walk_.context.layout.trip.columns;
  const bool whole = household.trips_of.empty();
  const double* given = household.trips.data();
  household.trips_of.resize(household.members);
  days_.begin(household);
  for (int member = 0; member < household.members; ++member) {
    const int count = whole ? -1 : household.trips_of[member];
    const double* end = given + std::max(count, 0) * width;
    const auto attempt = [&](int number) {
      walk_.seed(seed, key, number);
      days_.walk(given, count);
    };
    const auto trial = [&](int number) {
      const double log_chance = weigh(attempt, number);
      days_.undo();
      return log_chance;
    };
    const bool free = std::all_of(given, end, is_known);
    attempt(free ? 0 : choose_attempt(kDayAttempts, Random(seed, key, member + 1), trial));
    household.trips_of[member] = days_.first_trip(member + 1) - days_.first_trip(member);
    given = end;
  }
  household.trips = days_.trips();
}

}  // namespace mdcrbm::population
