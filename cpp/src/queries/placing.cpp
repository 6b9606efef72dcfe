#include "queries/placing.h"

#include <algorithm>
#include <numeric>

namespace mdcrbm {
namespace {

constexpr std::uint64_t kPlacingStep = 0x5A4F4E45;
/// How many zones are tried, until one has a neighbour in the band that is wanted.
constexpr int kMostPlacings = 16;
constexpr int kMostGroupings = 6;

}  // namespace

Placing::Placing(const Rings& rings, const Engine& engine, const ZoneRows* given, ZoneRows& drawn,
                 Randomness randomness, Execution execution)
    : rings_(rings),
      geography_(rings.geography()),
      engine_(engine),
      given_(given),
      drawn_(drawn),
      randomness_{randomness.seed, randomness.keys, combine(randomness.step, kPlacingStep)},
      execution_(execution),
      ends_(static_cast<int>(geography_.columns.size())),
      groups_(drawn.rows),
      candidates_(rings.most_states()),
      weights_(rings.most_states()) {}

Placing::Role Placing::role_of(int column) const {
  const auto is_it = [&](const auto& each) { return each.column == column; };
  if (std::any_of(geography_.columns.begin(), geography_.columns.end(), is_it)) return Role::kZone;
  const std::vector<Separation>& all = geography_.separations;
  return std::any_of(all.begin(), all.end(), is_it) ? Role::kSeparation : Role::kOther;
}

template <typename Test>
void Placing::draw_again(const List<std::int64_t>& rows, int attempt, const Test& is_loose) {
  ZoneRows again(drawn_, rows);
  for (int column = 0; column < again.columns; ++column) {
    if (!is_loose(column)) continue;
    for (std::int64_t i = 0; i < again.rows; ++i) {
      again.states(column, i) = given_ != nullptr ? given_->states(column, rows[i]) : kUnknown;
    }
  }
  List<std::uint64_t> keys;
  for (const std::int64_t row : rows) keys.push_back(randomness_.key(row));
  Grid<State> completed(again.columns, again.rows, kUnknown);
  engine_.complete(again.cells(), {randomness_.seed, keys.data(), randomness_.step + attempt},
                   execution_, completed.data());
  for (std::int64_t i = 0; i < again.rows; ++i) {
    completed.write(i, drawn_.states.data() + rows[i], drawn_.rows);
  }
}

void Placing::run() {
  const Separation& trip = geography_.separations.front();
  List<std::int64_t> rows(drawn_.rows);
  std::iota(rows.begin(), rows.end(), 0);
  for (int attempt = 0; !rows.empty() && attempt < kMostGroupings; ++attempt) {
    if (attempt > 0) {
      draw_again(rows, attempt, [&](int column) {
        return role_of(column) == Role::kSeparation && column != trip.column;
      });
    }
    for (const std::int64_t row : rows) group(row);
    // Claims that each end is at home, say, cannot both hold of a trip that leaves its zone.
    const auto is_sound = [&](std::int64_t row) {
      return groups_[row].first[trip.from] != groups_[row].first[trip.to] ||
             drawn_.states(trip.column, row) == kSameZone;
    };
    rows.erase(std::remove_if(rows.begin(), rows.end(), is_sound), rows.end());
  }
  for (int end = 0; end < ends_; ++end) place(end);
  reconcile();
}

void Placing::group(std::int64_t row) {
  Groups& groups = groups_[row];
  for (int end = 0; end < ends_; ++end) {
    groups.first[end] = static_cast<std::uint8_t>(end);
    groups.settled[end] = was_given(end, row) || place_of(end, row) == kNowhere;
  }
  const std::vector<Separation>& all = geography_.separations;
  for (auto separation = all.rbegin(); separation != all.rend(); ++separation) {
    if (drawn_.states(separation->column, row) != kSameZone) continue;
    const int one = std::min(groups.first[separation->from], groups.first[separation->to]);
    const int other = std::max(groups.first[separation->from], groups.first[separation->to]);
    if (one == other || (groups.settled[one] && groups.settled[other])) continue;
    const bool is_settled = groups.settled[one] || groups.settled[other];
    const std::int32_t place = place_of(groups.settled[other] ? other : one, row);
    if (is_settled && (place == kNowhere || !admits(groups.settled[one] ? other : one, row, place)))
      continue;
    std::replace(groups.first.begin(), groups.first.begin() + ends_, other, one);
    if (is_settled) settle(one, row, place);
  }
}

void Placing::place(int end) {
  List<std::int64_t> moving;
  for (std::int64_t row = 0; row < drawn_.rows; ++row) {
    if (groups_[row].first[end] != end || groups_[row].settled[end]) continue;
    if (may_keep(end, row)) {
      settle(end, row, place_of(end, row));
    } else {
      moving.push_back(row);
    }
  }
  if (moving.empty()) return;

  // The engine is asked only about the zones that each row may move to.
  const int column = rings_.column(end);
  const std::size_t size = rings_.states(end);
  ZoneRows asked(drawn_, moving);
  if (asked.masks.empty()) asked.mask_of = {asked.columns, asked.rows, -1};
  std::size_t start = asked.masks.size();
  asked.masks.resize(start + moving.size() * size, kExcluded);
  List<Move> moves;
  List<State> zones;
  for (std::int64_t i = 0; i < asked.rows; ++i, start += size) {
    const Separation* ring = list_candidates(end, moving[i]);
    moves.push_back({ring, zones.size(), count_});
    zones.insert(zones.end(), candidates_.begin(), candidates_.begin() + count_);
    const float* own = drawn_.mask(column, moving[i]);
    for (int k = 0; k < count_; ++k) {
      asked.masks[start + candidates_[k]] = own != nullptr ? own[candidates_[k]] : 0;
    }
    asked.mask_of(column, i) = static_cast<std::int32_t>(start);
  }
  List<float> chances(moving.size() * size);
  engine_.probabilities(asked.cells(), column, execution_, chances.data());
  for (std::size_t i = 0; i < moving.size(); ++i) {
    redraw(end, moving[i], moves[i], &zones[moves[i].first], &chances[i * size]);
  }
}

View Placing::view_of(const Separation& separation, int end, std::int64_t row) const {
  const Groups& groups = groups_[row];
  const int near = groups.first[separation.to] == end ? separation.to : separation.from;
  const int far = separation.other_than(near);
  const bool binds = groups.first[near] == end && groups.settled[groups.first[far]] &&
                     drawn_.states(separation.column, row) != kSameZone;
  return {&separation, near, binds ? place_of(far, row) : kNowhere};
}

bool Placing::admits(int end, std::int64_t row, std::int32_t place) const {
  for (int member = end; member < ends_; ++member) {
    if (groups_[row].first[member] == end &&
        !leaves(drawn_.mask(rings_.column(member), row), rings_.state(member, place)))
      return false;
  }
  return true;
}

bool Placing::leads_on(int end, std::int64_t row, std::int32_t place) const {
  const Separation& separation = geography_.separations.front();
  const Groups& groups = groups_[row];
  const int near = groups.first[separation.from] == end ? separation.from : separation.to;
  const View view{&separation, separation.other_than(near), place};
  const int ahead = groups.first[view.end];
  const State band = drawn_.states(separation.column, row);
  return groups.first[near] != end || ahead == end || groups.settled[ahead] || band == kSameZone ||
         !rings_.measures(view) ||
         rings_.reaches(view, band, drawn_.mask(rings_.column(view.end), row));
}

bool Placing::may_keep(int end, std::int64_t row) const {
  const std::int32_t own = place_of(end, row);
  for (const Separation& separation : geography_.separations) {
    const View view = view_of(separation, end, row);
    if (view.anchor == own || (rings_.measures(view) && rings_.is_on_map(own))) return false;
  }
  return admits(end, row, own) && leads_on(end, row, own);
}

const Separation* Placing::list_ring(int end, std::int64_t row) {
  for (const Separation& separation : geography_.separations) {
    const View view = view_of(separation, end, row);
    if (!rings_.measures(view)) continue;
    const int band = drawn_.states(separation.column, row);
    const int last = separation.states() - 1;
    const float* mask = drawn_.mask(rings_.column(view.end), row);
    for (int width = 0; width < last; ++width) {
      const int found = rings_.list(view, std::max(band - width, 1), std::min(band + width, last),
                                    mask, candidates_.data());
      count_ = 0;
      for (int i = 0; i < found; ++i) {
        const State state = rings_.state(end, rings_.place(view.end, candidates_[i]));
        if (state != kUnknown) candidates_[count_++] = state;
      }
      // A trip too short to reach any neighbour stays in its zone.
      const State same = rings_.state(end, view.anchor);
      if (width >= band && leaves(mask, rings_.state(view.end, view.anchor)) && same != kUnknown)
        candidates_[count_++] = same;
      if (count_ > 0) return &separation;
    }
  }
  return nullptr;
}

template <typename Test>
void Placing::narrow(const Test& test) {
  int kept = 0;
  for (int i = 0; i < count_; ++i) {
    if (test(candidates_[i])) candidates_[kept++] = candidates_[i];
  }
  if (kept > 0) count_ = kept;
}

const Separation* Placing::list_candidates(int end, std::int64_t row) {
  const Separation* ring = list_ring(end, row);
  if (ring == nullptr) {
    count_ = rings_.states(end);
    std::iota(candidates_.begin(), candidates_.begin() + count_, State{0});
    narrow([&](State state) { return rings_.place(end, state) != kNowhere; });
  }
  const auto& first = groups_[row].first;
  if (ring == nullptr || std::count(first.begin(), first.begin() + ends_, end) > 1) {
    narrow([&](State state) { return admits(end, row, rings_.place(end, state)); });
  }
  for (const Separation& separation : geography_.separations) {
    const View view = view_of(separation, end, row);
    if (view.anchor == kNowhere || &separation == ring) continue;
    narrow([&](State state) { return rings_.place(end, state) != view.anchor; });
  }
  return ring;
}

void Placing::redraw(int end, std::int64_t row, const Move& move, const State* zones,
                     const float* chances) {
  const View around = move.ring != nullptr ? view_of(*move.ring, end, row) : View{};
  for (int i = 0; i < move.count; ++i) {
    const State state = zones[i];
    weights_[i] =
        move.ring != nullptr ? rings_.weight(around, end, state, chances[state]) : chances[state];
  }
  Random random(randomness_.seed, randomness_.key(row), combine(randomness_.step, end));
  std::int32_t place = place_of(end, row);
  for (int attempt = 0; attempt < std::min(kMostPlacings, move.count); ++attempt) {
    const float total = std::accumulate(weights_.begin(), weights_.begin() + move.count, 0.0F);
    if (!(total > 0)) break;
    const float position = random.uniform() * total;
    int chosen = 0;
    for (float sum = weights_[0]; sum <= position && chosen + 1 < move.count;)
      sum += weights_[++chosen];
    place = rings_.place(end, zones[chosen]);
    if (leads_on(end, row, place)) break;
    weights_[chosen] = 0;
  }
  settle(end, row, place);
}

void Placing::settle(int end, std::int64_t row, std::int32_t place) {
  groups_[row].settled[end] = true;
  for (int member = end; member < ends_; ++member) {
    const State state = rings_.state(member, place);
    if (groups_[row].first[member] == end && state != kUnknown && !was_given(member, row))
      drawn_.states(rings_.column(member), row) = state;
  }
}

void Placing::reconcile() {
  List<std::int64_t> astray;
  for (const Separation& separation : geography_.separations) {
    for (std::int64_t row = 0; row < drawn_.rows; ++row) {
      const State band = geography_.state_of(separation, place_of(separation.from, row),
                                             place_of(separation.to, row));
      State& own = drawn_.states(separation.column, row);
      if (band == kUnknown || band == own) continue;
      own = band;
      if (&separation == geography_.separations.data()) astray.push_back(row);
    }
  }
  if (astray.empty()) return;
  draw_again(astray, 0, [&](int column) { return role_of(column) == Role::kOther; });
}

}  // namespace mdcrbm
