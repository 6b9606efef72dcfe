#include "population/walk.h"

#include <algorithm>
#include <cmath>

namespace mdcrbm::population {
namespace {

// The odds with which a habit starts. An RBM would need a latent unit for each label to learn them.
constexpr float kHabit = 30;
// A number that differs from its echo starts out within about this share of their sum.
constexpr double kUsualGap = 0.2;
constexpr float kLeftToRatios = 0.2F;  // of a bin that the ratios mostly cover
constexpr float kRoundingError = 1e-5F;

/// Home, or from there the person's work or school. Without any, `from` itself.
double goal_of(const NamedZones& named, double from) {
  for (int name = kHome; name < kOthersAnchor; ++name) {
    if (has_value(named[name]) && named[name] != from) return named[name];
  }
  return from;
}

}  // namespace

int name_of(const NamedZones& named, double zone) {
  if (!has_value(zone)) return -1;
  return static_cast<int>(std::find(named.begin(), named.end(), zone) - named.begin());
}

int Walk::ask(int step, int observed, const float* sizes, int repeat) {
  random_ = Random(stream_, position_, static_cast<std::uint64_t>(repeat) << 32U | step);
  return chooser.choose({step, board.cells(), sizes, observed}, random_);
}

float* Walk::sizes_for(int step, float size) {
  sizes_.assign(context.layout.steps[step].states, size);
  return sizes_.data();
}

void Walk::label(int column, double& cell, double habit, float* sizes) {
  if (has_value(habit)) {
    if (sizes == nullptr) sizes = sizes_for(column, 1);
    sizes[static_cast<int>(habit)] *= kHabit;
  }
  const int skip = context.model.columns[column].states() + kSkip;
  const int state = ask(column, board.state_of(column, cell), sizes);
  if (state >= 0) cell = state == skip ? kSkipped : state;
}

float* Walk::sizes_of_numbers(int column, double echo) {
  const NumberCodec& codec = context.model.columns[column].codec();
  const int own = codec.states();
  float* sizes = sizes_for(column, 0);
  std::fill_n(sizes, own + kEcho, 1);
  if (!has_value(echo)) return sizes;
  sizes[own + kEcho] = 1;
  const State state = codec.encode(echo).state;
  if (column >= context.plan.first_trip && echo > 0 && !codec.is_code(state)) {
    const bool has_ratios = column == context.plan.distance;
    std::fill(sizes_.begin() + own + kNear, sizes_.end(), 1.0F);
    for (std::size_t other = 0; other < codec.centres().size(); ++other) {
      const double centre = codec.centres()[other];
      const double gap = (centre - echo) / (std::abs(centre) + echo) / kUsualGap;
      const bool near =
          has_ratios && centre > echo * kRatios.front() && centre < echo * kRatios.back();
      sizes[other] = near ? kLeftToRatios : static_cast<float>(1 / (1 + gap * gap));
    }
  }
  // A state of that value alone would be a second way to repeat it.
  if (codec.decode(state, 0) == echo && codec.decode(state, 1 - kRoundingError) == echo) {
    sizes[state] = 0;
  }
  return sizes;
}

void Walk::number(int column, double& cell, double echo) {
  sizes_of_numbers(column, echo);
  choose_number(column, cell, echo);
}

void Walk::duration(double& cell, double echo, double departure, const float* arrivals) {
  const int column = context.plan.duration;
  float* sizes = sizes_of_numbers(column, echo);
  if (has_value(departure)) {
    const NumberCodec& codec = context.model.columns[column].codec();
    const NumberTable& table = codec.table();
    const auto after = [&](double minutes) {
      return arrivals[static_cast<int>(std::clamp(departure + minutes, 0.0, 3.0 * kDay)) % kDay];
    };
    const bool all_exact = static_cast<int>(table.low.size()) == table.states;
    for (int state = all_exact ? 0 : table.ladder; state < table.states; ++state) {
      sizes[state] *= after(codec.centres()[state] + 0.5);
    }
    if (has_value(echo)) sizes[codec.states() + kEcho] = after(echo);
  }
  choose_number(column, cell, echo);
}

void Walk::choose_number(int column, double& cell, double echo) {
  const NumberCodec& codec = context.model.columns[column].codec();
  const float* sizes = sizes_.data();
  const int own = codec.states();
  const int ratios = context.layout.steps[column].states - own - kNear;
  const bool may_be_near = ratios > 0 && sizes[own + kNear] > 0;
  if (is_known(cell)) {
    const int ratio = may_be_near ? band_of(kRatios, cell / echo) : -1;
    if (has_value(cell) && cell == echo) {
      ask(column, own + kEcho, sizes);
    } else if (ratio >= 0 && ratio < ratios) {
      ask(column, own + kNear + ratio, sizes);
      const double width = echo * (kRatios[ratio + 1] - kRatios[ratio]);
      chooser.weigh(codec.grid() > 0 ? std::min(codec.grid() / width, 1.0) : 1 / width);
    } else {
      ask(column, board.state_of(column, cell), sizes);
      if (has_value(cell) && chooser.draws()) chooser.weigh(codec.likelihood(cell));
    }
    return;
  }
  const int state = ask(column, -1, sizes);
  if (state < 0) return;
  const double share = random_.precise_uniform();
  if (state < own) {
    cell = codec.decode(state, share);
  } else if (const int ratio = state - own - kNear; ratio >= 0) {
    cell = codec.snap(echo * (kRatios[ratio] + share * (kRatios[ratio + 1] - kRatios[ratio])));
  } else {
    cell = state == own + kEcho ? echo : kSkipped;
  }
}

void Walk::zone(int column, double& cell, double from, NamedZones named, int attractions) {
  if (!has_value(from)) return;
  const Places& places = context.places;
  const std::uint8_t* bands = places.bands_from(static_cast<int>(from));
  const float* attraction = places.attractions(attractions);
  const float* whole = places.sizes(attractions, static_cast<int>(from));
  float* sizes = sizes_for(column, 0);
  std::copy_n(whole, kBands, sizes);
  for (int name = 0; name < kNamed; ++name) {
    if (name_of(named, named[name]) != name) continue;
    const int zone = static_cast<int>(named[name]);
    sizes[kBands + name] = 1;
    float& rest = sizes[bands[zone]];
    rest -= attraction[zone];
    if (rest < kRoundingError * whole[bands[zone]]) rest = 0;
  }
  constexpr int kNowhere = kBands + kNamed;
  sizes[kNowhere] = column < context.plan.first_trip ? 1 : 0;

  int observed = -1;
  if (const int name = name_of(named, cell); name == kNamed) {
    observed = bands[static_cast<int>(cell)];
  } else if (is_known(cell)) {
    observed = name < 0 ? kNowhere : kBands + name;
  }
  const int state = ask(column, observed, sizes);
  if (state >= kBands) {
    cell = state == kNowhere ? kSkipped : named[state - kBands];
  } else if (state >= 0) {
    const double goal = column == context.plan.destination ? goal_of(named, from) : from;
    zone_in_band(cell, static_cast<int>(from), state, static_cast<int>(goal), named, attractions);
  }
}

// A stop tends to lie on the way to where the day leads. So a band of distance from there is chosen
// too, and the zone is one that lies in both.
void Walk::zone_in_band(double& cell, int from, int band, int goal, const NamedZones& named,
                        int attractions) {
  const Places& places = context.places;
  const std::uint8_t* bands = places.bands_from(from);
  const std::uint8_t* onward = places.bands_from(goal);
  const float* attraction = places.attractions(attractions);
  const auto size_of = [&](int zone) {
    return bands[zone] == band && name_of(named, zone) == kNamed ? attraction[zone] : 0;
  };
  const int step = context.layout.step(kOnward);
  float* sizes = sizes_for(step, 0);
  for (int zone = 0; zone < places.zones(); ++zone) {
    if (bands[zone] == band) sizes[onward[zone]] += size_of(zone);
  }
  if (goal != from) {
    board.note(kWay, 1 + band);
    board.note(kWayToGoal, onward[from]);
  }
  const int way = ask(step, has_value(cell) ? onward[static_cast<int>(cell)] : -1, sizes);
  if (goal != from) board.note(kWayToGoal, -1);
  if (has_value(cell)) {
    chooser.weigh(sizes[way] > 0 ? attraction[static_cast<int>(cell)] / sizes[way] : 0);
  } else {
    cell = locate(0, places.zones(), random_.precise_uniform(), sizes[way],
                  [&](int zone) { return onward[zone] == way ? size_of(zone) : 0; });
  }
}

// A band's size is how many leave within it. So a stay follows the clock as well as its length.
template <typename Edges>
void Walk::depart_in_bands(int step, const Edges& edges, double& cell, double activity,
                           double purpose, int now) {
  const Clock& clock = context.clock;
  const int row = clock.row(activity, now);
  const int from = std::max(now, 0);
  const int earliest = now < 0 ? 0 : std::max(now, kDawn);
  const auto edge = [&](std::size_t band) {
    return band < edges.size() ? std::clamp(from + edges[band], earliest, kDusk) : kDusk;
  };
  float* sizes = sizes_for(step, 0);
  for (std::size_t band = 0; band < edges.size(); ++band) {
    const auto [first, end] = std::pair(edge(band), edge(band + 1));
    sizes[band] = static_cast<float>(clock.mass(row, first, end)) *
                  clock.start_lift(purpose, (first + end - 1) / 2) *
                  (now < 0 ? 1 : clock.stay_lift(activity, band));
  }
  const int minute = has_value(cell) ? static_cast<int>(cell) : -1;
  if (has_value(cell) && (minute < earliest || minute >= kDusk)) return;
  const int band = ask(step, minute < 0 ? -1 : band_of(edges, minute - from), sizes);
  if (band < 0) return;
  if (now >= 0) board.note(kStay, band);

  const int rounding = context.layout.step(kRounding);
  const int first = edge(band);
  const int end = edge(band + 1);
  sizes = sizes_for(rounding, 0);
  for (int roundness = 0; roundness < static_cast<int>(kRoundings.size()); ++roundness) {
    sizes[roundness] = static_cast<float>(clock.mass(row, roundness, first, end));
  }
  const int roundness = ask(rounding, minute < 0 ? -1 : roundness_of(minute), sizes);
  if (minute < 0) {
    cell = clock.minute(row, roundness, first, end, random_.precise_uniform());
  } else {
    chooser.weigh(clock.mass(row, minute, minute + 1) / sizes[roundness]);
  }
}

void Walk::departure(double& cell, double activity, double purpose, int now) {
  if (now < 0) {
    depart_in_bands(context.layout.step(kStart), kStarts, cell, activity, purpose, now);
  } else if (now < kDusk) {
    depart_in_bands(context.plan.departure, kStays, cell, activity, purpose, now);
  }
}

}  // namespace mdcrbm::population
