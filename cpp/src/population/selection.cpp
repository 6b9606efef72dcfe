#include "population/selection.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "backend/random.h"
#include "backend/require.h"

namespace mdcrbm::population {
namespace {

constexpr int kMixingSweeps = 12;
constexpr int kVisitsInARow = 8;
constexpr int kCoolingSweeps = 60;
constexpr int kRoundsPerVisit = 4;
/// Cooling moves about as many households in a large zone as in a small one.
constexpr int kFewestVisits = 12;
constexpr int kMostVisits = 80;
constexpr int kEffortWhereStuck = 5;
constexpr double kHottest = 8;
constexpr double kCoolest = 0.06;
/// The most that one control can add to a household's log-odds while the chain is hot. Without a
/// bound, a total that cannot be met would overrule all the others.
constexpr double kStrongestPull = 6;
constexpr double kHopeless = 16;  ///< a rise in energy that is never accepted

struct Share {
  std::int32_t control;
  float amount;
  bool operator==(const Share& other) const {
    return control == other.control && amount == other.amount;
  }
  bool operator<(const Share& other) const {
    return std::pair(control, amount) < std::pair(other.control, other.amount);
  }
};

/// Rows of shares.
struct Ragged {
  std::vector<Share> shares;
  std::vector<std::size_t> starts{0};

  void append(const std::vector<Share>& row) {
    shares.insert(shares.end(), row.begin(), row.end());
    starts.push_back(shares.size());
  }
};

/// The candidates, sorted within each pool into kinds that add the same to a zone's own controls.
class Shelf {
 public:
  Shelf(const Candidates& given, int local) : pools(given.pools) {
    const auto read = [&](int candidate, bool is_own) {
      std::vector<Share> row;
      for (auto i = given.starts[candidate]; i < given.starts[candidate + 1]; ++i) {
        const Share share{given.controls[i], given.amounts[i]};
        if ((share.control < local) == is_own) row.push_back(share);
      }
      return row;
    };
    for (std::size_t pool = 0; pool + 1 < pools.size(); ++pool) {
      std::vector<std::pair<std::vector<Share>, int>> sorted;
      for (int i = pools[pool]; i < pools[pool + 1]; ++i) sorted.emplace_back(read(i, true), i);
      std::sort(sorted.begin(), sorted.end());
      first_kind.push_back(static_cast<int>(kinds.size()));
      for (std::size_t i = 0; i < sorted.size(); ++i) {
        if (i == 0 || sorted[i].first != sorted[i - 1].first) {
          kinds.push_back(static_cast<int>(origin.size()));
          own.append(sorted[i].first);
        }
        kind_of.push_back(static_cast<int>(kinds.size()) - 1);
        origin.push_back(sorted[i].second);
        wider.append(read(sorted[i].second, false));
      }
    }
    first_kind.push_back(static_cast<int>(kinds.size()));
    kinds.push_back(pools.back());
  }

  [[nodiscard]] int size_of(int kind) const { return kinds[kind + 1] - kinds[kind]; }

  std::vector<std::int32_t> pools;
  std::vector<std::int32_t> origin;
  Ragged own;                   ///< by kind
  Ragged wider;                 ///< by candidate
  std::vector<int> kinds;       ///< where each starts
  std::vector<int> first_kind;  ///< of each pool
  std::vector<int> kind_of;
};

/// One total, as a zone sees it. Its energy is Huber's: a square, and beyond the knee a line.
struct Gauge {
  double miss = 0;
  double curvature = 0;
  double knee = 0;
  double energy = 0;

  [[nodiscard]] double at(double value) const {
    const double size = std::abs(value);
    const double inner = std::min(size, knee);
    return curvature * inner * (2 * size - inner);
  }
  void move(double amount) { energy = at(miss += amount); }
};

class Annealing {
 public:
  Annealing(const Candidates& candidates, const Demand& demand, std::uint64_t seed)
      : shelf_(candidates, demand.local),
        demand_(demand),
        random_(seed, 0, 0),
        gauges_(demand.importance.size()),
        shapes_(gauges_.size()) {
    for (const double target : demand.targets) misses_.push_back(-target);
    for (std::size_t zone = 0; zone < demand.households.size(); ++zone) {
      firsts_.push_back(static_cast<int>(chosen_.size()));
      enter(zone);
      for (int i = 0; i < demand.households[zone]; ++i) {
        chosen_.push_back(any_of(demand.pool[zone]));
        add(chosen_.back(), 1);
      }
      leave(zone);
    }
  }

  /// `cooled` runs from 0 to 1. Importance comes in with it, so that the hot chain still mixes.
  void set_temperature(double cooled) {
    const double temperature = kHottest * std::pow(kCoolest / kHottest, cooled);
    const double slope = std::max(kStrongestPull, 1 / temperature);
    for (std::size_t i = 0; i < shapes_.size(); ++i) {
      shapes_[i].curvature = std::pow(demand_.importance[i], cooled) / temperature;
      shapes_[i].knee = slope * demand_.importance[i] / (2 * shapes_[i].curvature);
    }
  }

  /// Visits each household about once. In a fixed order, the first zones would make up for all
  /// that a wider total lacks, and then keep it.
  void mix() {
    for (std::size_t done = 0; done < chosen_.size(); done += kVisitsInARow) {
      const auto household = random_.below(static_cast<int>(chosen_.size()));
      const auto after = std::upper_bound(firsts_.begin(), firsts_.end(), household);
      const auto zone = static_cast<std::size_t>(after - firsts_.begin() - 1);
      enter(zone);
      visit_some(zone, kVisitsInARow);
      leave(zone);
    }
  }

  void settle() {
    for (std::size_t zone = 0; zone < firsts_.size(); ++zone) {
      if (demand_.households[zone] == 0) continue;
      enter(zone);
      // A zone that is merely warm has about half a unit of energy for each control.
      const bool is_stuck = energy_of(0, demand_.local) > demand_.local;
      const int effort = is_stuck ? kEffortWhereStuck : 1;
      visit_some(zone, effort * std::clamp(demand_.households[zone], kFewestVisits, kMostVisits));
      leave(zone);
    }
  }

  std::vector<std::int32_t> finish() {
    for (std::int32_t& each : chosen_) each = shelf_.origin[each];
    return std::move(chosen_);
  }

 private:
  void enter(std::size_t zone) {
    for (std::size_t i = 0; i < gauges_.size(); ++i) {
      const double miss = misses_[demand_.goals[zone * gauges_.size() + i]];
      gauges_[i] = std::isnan(miss) ? Gauge{} : shapes_[i];
      if (!std::isnan(miss)) gauges_[i].move(miss);
    }
  }

  void leave(std::size_t zone) {
    for (std::size_t i = 0; i < gauges_.size(); ++i) {
      double& miss = misses_[demand_.goals[zone * gauges_.size() + i]];
      if (!std::isnan(miss)) miss = gauges_[i].miss;
    }
  }

  void add(const Ragged& rows, int row, double sign) {
    for (auto i = rows.starts[row]; i < rows.starts[row + 1]; ++i) {
      gauges_[rows.shares[i].control].move(sign * rows.shares[i].amount);
    }
  }

  void add(int candidate, double sign) {
    add(shelf_.own, shelf_.kind_of[candidate], sign);
    add(shelf_.wider, candidate, sign);
  }

  [[nodiscard]] double cost_of(const Ragged& rows, int row) const {
    double cost = 0;
    for (auto i = rows.starts[row]; i < rows.starts[row + 1]; ++i) {
      const Gauge& gauge = gauges_[rows.shares[i].control];
      cost += gauge.at(gauge.miss + rows.shares[i].amount) - gauge.energy;
    }
    return cost;
  }

  int between(int first, int end) { return first + random_.below(end - first); }
  int any_of(int pool) { return between(shelf_.pools[pool], shelf_.pools[pool + 1]); }

  [[nodiscard]] double energy_of(std::size_t first, std::size_t end) const {
    double energy = 0;
    for (std::size_t i = first; i < end; ++i) energy += gauges_[i].energy;
    return energy;
  }

  void visit_some(std::size_t zone, int visits) {
    for (int i = 0; i < visits; ++i) {
      visit(chosen_[firsts_[zone] + random_.below(demand_.households[zone])], demand_.pool[zone]);
    }
  }

  /// Takes one household out, and puts it or another back.
  void visit(std::int32_t& current, int pool) {
    add(current, -1);
    int kind = shelf_.kind_of[current];
    double own = cost_of(shelf_.own, kind);
    double cost = own + cost_of(shelf_.wider, current);
    // The most that any household could gain in the wider areas.
    const double slack = energy_of(demand_.local, gauges_.size());

    // Most offers fail on their kind alone, before a household is fetched from memory.
    const auto offer = [&](int other_kind, double its_own, double odds) {
      if (its_own - slack - cost > kHopeless) return;
      const double allowed = cost - std::log(random_.uniform() / static_cast<float>(odds));
      if (its_own - slack > allowed) return;
      const int other = between(shelf_.kinds[other_kind], shelf_.kinds[other_kind + 1]);
      const double its = its_own + cost_of(shelf_.wider, other);
      if (its > allowed) return;
      current = other;
      kind = other_kind;
      own = its_own;
      cost = its;
    };
    for (int i = 0; i < kRoundsPerVisit; ++i) {
      const int common = shelf_.kind_of[any_of(pool)];
      offer(common, cost_of(shelf_.own, common), 1);
      // All kinds alike, which finds the rare ones. The odds undo that favour.
      const int rare = between(shelf_.first_kind[pool], shelf_.first_kind[pool + 1]);
      offer(rare, cost_of(shelf_.own, rare),
            static_cast<double>(shelf_.size_of(rare)) / shelf_.size_of(kind));
      // This leaves the zone's own totals as they are, and so can still mend the wider ones.
      if (i % 2 == 0) offer(kind, own, 1);
    }
    add(current, 1);
  }

  Shelf shelf_;
  const Demand& demand_;
  Random random_;
  std::vector<Gauge> gauges_;
  std::vector<Gauge> shapes_;
  std::vector<double> misses_;
  std::vector<int> firsts_;
  std::vector<std::int32_t> chosen_;
};

template <typename T>
bool are_positions(const std::vector<T>& values, std::size_t end) {
  return std::all_of(values.begin(), values.end(),
                     [&](T value) { return static_cast<std::size_t>(value) < end; });
}

template <typename T>
bool are_cuts(const std::vector<T>& cuts, std::size_t end) {
  return !cuts.empty() && cuts.front() == 0 && static_cast<std::size_t>(cuts.back()) == end &&
         std::is_sorted(cuts.begin(), cuts.end());
}

void check_selection(const Candidates& candidates, const Demand& demand) {
  const std::size_t zones = demand.households.size();
  require(are_cuts(candidates.starts, candidates.controls.size()) &&
              candidates.amounts.size() == candidates.controls.size() &&
              are_cuts(candidates.pools, candidates.starts.size() - 1) &&
              are_positions(candidates.controls, demand.importance.size()),
          "the candidates do not fit together");
  require(demand.pool.size() == zones && demand.goals.size() == zones * demand.importance.size() &&
              static_cast<std::size_t>(demand.local) <= demand.importance.size() &&
              are_positions(demand.goals, demand.targets.size()),
          "the controls do not fit together");
  for (std::size_t zone = 0; zone < zones; ++zone) {
    const auto pool = static_cast<std::size_t>(demand.pool[zone]);
    require(demand.households[zone] == 0 ||
                (demand.households[zone] > 0 && pool < candidates.pools.size() - 1 &&
                 candidates.pools[pool] < candidates.pools[pool + 1]),
            "a zone has no candidates");
  }
}

}  // namespace

std::vector<std::int32_t> select_households(const Candidates& candidates, const Demand& demand,
                                            std::uint64_t seed,
                                            const std::function<void(double)>& advance) {
  check_selection(candidates, demand);
  Annealing annealing(candidates, demand, seed);
  for (int sweep = 1; sweep <= kMixingSweeps + kCoolingSweeps; ++sweep) {
    const int cooling = std::max(sweep - kMixingSweeps, 0);
    annealing.set_temperature(static_cast<double>(cooling) / kCoolingSweeps);
    if (cooling == 0) {
      annealing.mix();
    } else {
      annealing.settle();
    }
    advance(static_cast<double>(sweep) / (kMixingSweeps + kCoolingSweeps));
  }
  return annealing.finish();
}

}  // namespace mdcrbm::population
