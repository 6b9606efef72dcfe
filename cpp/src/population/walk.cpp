#include "population/walk.h"

#include <algorithm>
#include <cmath>

namespace mdcrbm::population {
namespace {

// The odds with which a habit starts. An RBM would need a latent unit for each label to learn them.
constexpr float kHabit = 30;
constexpr float kRoundingError = 1e-5F;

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

void Walk::label(int column, double& cell, double habit, double barred) {
  float* sizes = has_value(habit) || has_value(barred) ? sizes_for(column, 1) : nullptr;
  if (has_value(habit)) sizes[static_cast<int>(habit)] = kHabit;
  if (has_value(barred)) sizes[static_cast<int>(barred)] = 0;
  const int skip = context.model.columns[column].states() + kSkip;
  const int state = ask(column, board.state_of(column, cell), sizes);
  if (state >= 0) cell = state == skip ? kSkipped : state;
}

void Walk::number(int column, double& cell, double echo) {
  const NumberCodec& codec = *context.model.columns[column].numbers;
  const int own = codec.states();
  const int ratios = context.layout.steps[column].states - own - kNear;
  const bool may_be_near = ratios > 0 && echo > 0 && !codec.is_code(codec.encode(echo).state);
  float* sizes = sizes_for(column, 1);
  sizes[own + kEcho] = has_value(echo) ? 1 : 0;
  std::fill_n(sizes + own + kNear, ratios, may_be_near ? 1.0F : 0.0F);
  if (has_value(echo)) {  // a state of that value alone would be a second way to repeat it
    const int state = codec.encode(echo).state;
    if (codec.decode(state, 0) == echo && codec.decode(state, 1 - kRoundingError) == echo) {
      sizes[state] = 0;
    }
  }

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

  if (const int name = name_of(named, cell); name == kNamed) {
    const int zone = static_cast<int>(cell);
    ask(column, bands[zone], sizes);
    chooser.weigh(sizes[bands[zone]] > 0 ? attraction[zone] / sizes[bands[zone]] : 0);
  } else if (is_known(cell)) {
    ask(column, name < 0 ? kNowhere : kBands + name, sizes);
  } else if (const int state = ask(column, -1, sizes); state >= kBands) {
    cell = state == kNowhere ? kSkipped : named[state - kBands];
  } else if (state >= 0) {
    cell = locate(0, places.zones(), random_.precise_uniform(), sizes[state], [&](int zone) {
      return bands[zone] == state && name_of(named, zone) == kNamed ? attraction[zone] : 0;
    });
  }
}

// A band's size is how many leave within it. So a stay follows the clock as well as its length.
template <typename Edges>
void Walk::depart_in_bands(int step, const Edges& edges, double& cell, int row, int from,
                           int earliest) {
  const Clock& clock = context.clock;
  const auto edge = [&](std::size_t band) {
    return band < edges.size() ? std::clamp(from + edges[band], earliest, kDusk) : kDusk;
  };
  float* sizes = sizes_for(step, 0);
  for (std::size_t band = 0; band < edges.size(); ++band) {
    sizes[band] = static_cast<float>(clock.mass(row, edge(band), edge(band + 1)));
  }
  const int minute = has_value(cell) ? static_cast<int>(cell) : -1;
  if (has_value(cell) && (minute < earliest || minute >= kDusk)) return;
  const int band = ask(step, minute < 0 ? -1 : band_of(edges, minute - from), sizes);
  if (band < 0) return;
  if (step == context.plan.departure) board.note(kStay, band);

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

void Walk::departure(double& cell, int row, int now) {
  if (now < 0) {
    depart_in_bands(context.layout.step(kStart), kStarts, cell, row, 0, 0);
  } else if (now < kDusk) {
    depart_in_bands(context.plan.departure, kStays, cell, row, now, std::max(now, kDawn));
  }
}

}  // namespace mdcrbm::population
