#include "population/day.h"

#include <algorithm>

#include "population/members.h"

namespace mdcrbm::population {
namespace {

constexpr std::size_t kMostOffers = 12;
constexpr int kNamedAnchors = kOthersAnchor - kOwnAnchor;
enum Likeness : std::uint8_t { kReverse, kRepeat, kJoined };

int whole(double cell) { return has_value(cell) ? static_cast<int>(cell) : -1; }
int band_of_span(double minutes) { return has_value(minutes) ? band_of(kStays, minutes) : -1; }
/// Two cells that are not known count as equal, as where the survey has no zones.
bool same(double one, double other) { return one == other || !(is_known(one) || is_known(other)); }

}  // namespace

Days::Days(Walk& walk)
    : walk_(walk),
      board_(walk.board),
      plan_(walk.context.plan),
      layout_(walk.context.layout),
      places_(walk.context.places),
      width_(layout_.trip.columns) {
  const std::array roles{plan_.purpose,  plan_.origin_purpose, plan_.origin,    plan_.destination,
                         plan_.distance, plan_.mode,           plan_.departure, plan_.duration};
  for (int column = plan_.first_trip; column < plan_.first_trip + width_; ++column) {
    if (std::find(roles.begin(), roles.end(), column) == roles.end()) others_.push_back(column);
  }
}

void Days::begin(const Household& household) {
  household_ = &household;
  cells_.clear();
  trips_.clear();
  first_trips_.assign(1, 0);
  show_household(walk_, household);
}

void Days::undo() {
  first_trips_.pop_back();
  trips_.resize(first_trips_.back());
  cells_.resize(trips_.size() * width_);
}

const double* Days::person(int member) const {
  return household_->persons.data() + static_cast<std::ptrdiff_t>(member) * layout_.own.columns;
}

double Days::zone_in(int column, int member) const {
  if (column < 0) return kNotKnown;
  return column < plan_.first_person ? household_->cells[column]
                                     : person(member)[column - plan_.first_person];
}

double Days::usual_zone(double purpose) const {
  return has_value(purpose) ? zone_in(plan_.usual[whole(purpose)], member_) : kNotKnown;
}

int Days::attractions_of(double purpose) const {
  return static_cast<int>(plan_.anchors.size()) +
         (has_value(purpose) ? whole(purpose) : plan_.home_purpose);
}

NamedZones Days::named_zones(double purpose) {
  NamedZones named;
  named.fill(kNotKnown);
  named[kUsual] = usual_zone(purpose);
  named[kHome] = zone_in(plan_.home, member_);
  for (int i = 0; i < std::min(kNamedAnchors, static_cast<int>(plan_.anchors.size())); ++i) {
    named[kOwnAnchor + i] = zone_in(plan_.anchors[i], member_);
    // From the last member on, since the youngest is the likeliest to be taken somewhere.
    for (int other = household_->members - 1; other >= 0; --other) {
      if (other == member_ || has_value(named[kOthersAnchor + i])) continue;
      named[kOthersAnchor + i] = zone_in(plan_.anchors[i], other);
    }
  }
  return named;
}

void Days::show_member() {
  board_.clear(layout_.member_slots, static_cast<int>(layout_.slots.size()) - layout_.member_slots);
  board_.show(layout_.own, person(member_));
  board_.clear(layout_.other);
  board_.note(kRank, member_);
  board_.note(kLaterMembers, household_->members - member_ - 1);
  int travellers = 0;
  for (int member = 0; member < member_; ++member) {
    travellers += first_trips_[member + 1] > first_trips_[member] ? 1 : 0;
  }
  board_.note(kTravellers, travellers);
  board_.note(kStayers, member_ - travellers);
  for (int purpose = 0; purpose < layout_.visited; ++purpose) {
    board_.set(layout_.first_visited + purpose, 0);
  }
  show_later_members();
  if (member_ == 0) return;
  const int first = first_trips_[member_ - 1];
  board_.note(kLastMembersTrips, first_trips_[member_] - first);
  if (first == first_trips_[member_]) return;
  board_.note(kLastMembersPurpose, whole(value(first, plan_.purpose)));
  if (plan_.mode >= 0) {
    board_.note(kLastMembersMode, board_.state_of(plan_.mode, cell(first, plan_.mode)));
  }
}

/// 0 unless both have this anchor, 1 if theirs differ, and 2 if it is the same zone.
int Days::shared_anchor(int anchor, int other) const {
  if (anchor >= static_cast<int>(plan_.anchors.size())) return 0;
  const double own = zone_in(plan_.anchors[anchor], member_);
  const double theirs = zone_in(plan_.anchors[anchor], other);
  return has_value(own) && has_value(theirs) ? 1 + static_cast<int>(own == theirs) : 0;
}

// Later members can only join what is drawn now, so this day must know who might come along.
void Days::show_later_members() {
  if (member_ + 1 < household_->members) board_.show(layout_.next, person(member_ + 1));
  int alike = 0;
  for (int i = 0; i < static_cast<int>(plan_.anchors.size()); ++i) {
    int having = 0;
    for (int other = member_ + 1; other < household_->members; ++other) {
      having += has_value(zone_in(plan_.anchors[i], other)) ? 1 : 0;
      alike += shared_anchor(i, other) / 2;
    }
    board_.set(layout_.first_later + 2 * i, having);
  }
  board_.note(kLaterAlike, alike);
}

void Days::show_whereabouts() {
  const NamedZones named = named_zones(activity_);
  board_.note(kActivity, whole(activity_));
  board_.note(kPlace, name_of(named, here_));
  for (int i = 0; i < std::min(kNamedAnchors, static_cast<int>(plan_.anchors.size())); ++i) {
    board_.set(layout_.first_later + 2 * i + 1, places_.way(here_, named[kOthersAnchor + i]));
  }
  board_.set(layout_.first_reach, places_.way(here_, zone_in(plan_.home, member_)));
  for (int i = 0; i < static_cast<int>(plan_.anchors.size()); ++i) {
    board_.set(layout_.first_reach + 1 + i, places_.way(here_, zone_in(plan_.anchors[i], member_)));
  }
}

void Days::find_offers() {
  offers_.clear();
  for (int trip = 0; trip < first_trips_[member_]; ++trip) {
    const int party = trips_[trip].party;
    if (!(cell(party, plan_.departure) >= (last_ < 0 ? 0 : std::max(now_, kDawn))) ||
        !has_value(trips_[party].arrival) || !same(trips_[party].origin, here_)) {
      continue;
    }
    auto offer = std::find_if(offers_.begin(), offers_.end(),
                              [&](const Offer& each) { return each.trip == party; });
    if (offer == offers_.end()) offer = offers_.insert(offer, {party, 0, false});
    ++offer->riders;
    offer->by_companion |= last_ >= 0 && trip > first_trips_[trips_[trip].member] &&
                           trips_[trip - 1].party == trips_[last_].party;
  }
  const auto order = [&](const Offer& offer) {
    return std::pair(cell(offer.trip, plan_.departure), offer.trip);
  };
  std::sort(offers_.begin(), offers_.end(),
            [&](const Offer& one, const Offer& other) { return order(one) < order(other); });
  offers_.resize(std::min(offers_.size(), kMostOffers));

  const bool accompanied = last_ >= 0 && trips_[last_].party != last_;
  const bool leaves = std::any_of(offers_.begin(), offers_.end(),
                                  [](const Offer& offer) { return offer.by_companion; });
  board_.note(kOffers, static_cast<int>(offers_.size()));
  board_.note(kCompanionLeaves, accompanied ? static_cast<int>(leaves) : -1);
  board_.note(kFirstOffer, offers_.empty() || last_ < 0
                               ? -1
                               : band_of_span(cell(offers_[0].trip, plan_.departure) - now_));
}

void Days::show_like(int trip, int likeness) {
  like_ = trip;
  board_.note(kLikeness, trip < 0 ? -1 : likeness);
  if (trip < 0) {
    board_.clear(layout_.like);
  } else {
    board_.show(layout_.like, row(trip));
  }
}

/// Whether an offer is as long as the last trip and by its mode, as the way back would be.
int Days::fit_of(int offer) {
  if (last_ < 0) return -1;
  const auto both = [&](int column) {
    return std::pair(value(offer, column), value(last_, column));
  };
  const auto [offered, last] = both(plan_.distance >= 0 ? plan_.distance : plan_.duration);
  const double gap = std::abs(offered - last);
  const int length = gap <= 0.05 * last ? 0 : 1 + static_cast<int>(!(gap <= 0.3 * last));
  const auto [mode, last_mode] = both(plan_.mode);
  return 2 * length + static_cast<int>(same(mode, last_mode));
}

void Days::show_offer(const Offer* offer) {
  show_like(offer != nullptr ? offer->trip : -1, kJoined);
  if (offer == nullptr) {
    board_.clear(layout_.other);
    for (const Fact fact :
         {kRiders, kWait, kOfferActivity, kOfferPlace, kOfferFit, kOfferAnchors, kDeclined}) {
      board_.note(fact, -1);
    }
    return;
  }
  const Trip& lead = trips_[offer->trip];
  const bool one_is_home = activity_ == plan_.home_purpose || lead.activity == plan_.home_purpose;
  const int activity = lead.activity == activity_ ? 0 : 1 + static_cast<int>(one_is_home);
  board_.show(layout_.other, person(lead.member));
  board_.note(kRiders, offer->riders - 1);
  board_.note(kWait, last_ < 0 ? -1 : band_of_span(cell(offer->trip, plan_.departure) - now_));
  board_.note(kOfferActivity, 2 * activity + static_cast<int>(offer->by_companion));
  board_.note(kOfferFit, fit_of(offer->trip));
  board_.note(kOfferAnchors, 3 * shared_anchor(0, lead.member) + shared_anchor(1, lead.member));
  NamedZones named = named_zones(kNotKnown);
  const double destination = value(offer->trip, plan_.destination);
  // An anchor in the home zone is worth a name of its own, since both ends may then be right.
  for (int name = kOwnAnchor; name < kOthersAnchor; ++name) {
    if (named[name] == named[kHome]) named[name - kOwnAnchor] = named[name];
  }
  board_.note(kOfferPlace, name_of(named, destination));
}

// The offers are put one by one, in order of time, until one is taken.
int Days::choose_offer(int trip, bool given) {
  const double departure = cell(trip, plan_.departure);
  const double arrival = departure + cell(trip, plan_.duration);
  if (given && !has_value(arrival)) return -1;
  int declined = 0;
  for (const Offer& offer : offers_) {
    const bool is_it = departure == cell(offer.trip, plan_.departure) &&
                       arrival == trips_[offer.trip].arrival &&
                       same(value(trip, plan_.destination), value(offer.trip, plan_.destination));
    show_offer(&offer);
    board_.note(kDeclined, declined);
    const int leaves = whole(cell(offer.trip, plan_.departure));
    const std::array sizes{1.0F, walk_.context.clock.readiness(activity_, now_, leaves)};
    const int observed = given ? static_cast<int>(is_it) : -1;
    if (walk_.ask(layout_.step(kJoin), observed, sizes.data(), declined++) == 1) return offer.trip;
  }
  if (declined > 0) show_offer(nullptr);
  return -1;
}

// Only the first trip's origin is drawn. A survey's may differ from where the last one ended.
void Days::start_from(int trip) {
  if (plan_.origin_purpose >= 0) {
    double& activity = cell(trip, plan_.origin_purpose);
    if (last_ < 0) walk_.label(plan_.origin_purpose, activity);
    if (!is_known(activity)) activity = activity_;
    if (last_ < 0) board_.note(kActivity, whole(activity));
    activity_ = activity;
  }
  if (plan_.origin >= 0) {
    double& origin = cell(trip, plan_.origin);
    if (last_ < 0) {
      walk_.zone(plan_.origin, origin, here_, named_zones(activity_), attractions_of(activity_));
    }
    if (!is_known(origin) && last_ >= 0) origin = here_;
    here_ = origin;
    board_.show(layout_.trip, plan_.origin, origin);
  }
  trips_.push_back({member_, trip, activity_, here_, kNotKnown});
}

/// The latest trip of the day between the same two places.
void Days::find_twin(int trip) {
  const double purpose = cell(trip, plan_.purpose);
  const double destination = value(trip, plan_.destination);
  for (int earlier = trip - 1; earlier >= first_trips_[member_]; --earlier) {
    const Trip& start = trips_[earlier];
    const double aim = cell(earlier, plan_.purpose);
    const double end = value(earlier, plan_.destination);
    if (start.activity == purpose && same(start.origin, destination) && aim == activity_ &&
        same(end, here_)) {
      return show_like(earlier, kReverse);
    }
    if (start.activity == activity_ && same(start.origin, here_) && aim == purpose &&
        same(end, destination)) {
      return show_like(earlier, kRepeat);
    }
  }
}

void Days::walk_ends(int trip, int lead) {
  double& purpose = cell(trip, plan_.purpose);
  const double bound_for = value(lead, plan_.destination);
  float* sizes = walk_.sizes_for(plan_.purpose, 1);
  for (int each = 0; each < walk_.context.model.purposes(); ++each) {
    if (lead >= 0)
      sizes[each] = walk_.context.clock.start_lift(each, whole(cell(lead, plan_.departure)));
    const double usual = usual_zone(each);
    if (usual == kSkipped || (has_value(usual) && has_value(bound_for) && bound_for != usual)) {
      sizes[each] *= plan_.strays[each];
    }
  }
  walk_.label(plan_.purpose, purpose, value(lead, plan_.purpose), sizes);
  board_.show(layout_.trip, plan_.purpose, purpose);
  if (plan_.destination >= 0) {
    double& destination = cell(trip, plan_.destination);
    NamedZones named = named_zones(purpose);
    named[kHere] = here_;
    if (last_ >= 0) named[kLastStop] = trips_[last_].origin;
    board_.note(kWay, places_.way(here_, named[kUsual]));
    if (lead >= 0) {
      destination = bound_for;
    } else {
      walk_.zone(plan_.destination, destination, here_, named, attractions_of(purpose));
    }
    board_.show(layout_.trip, plan_.destination, destination);
    board_.note(kWay, places_.way(here_, destination));
    board_.note(kTarget, name_of(named, destination));
  }
  if (lead < 0) find_twin(trip);
}

void Days::settle(int trip, int column) {
  double& own = cell(trip, column);
  const int follows = plan_.follows[column - plan_.first_trip];
  if (follows >= 0 && last_ >= 0) {
    if (!is_known(own)) own = cell(last_, follows);
  } else if (walk_.context.model.columns[column].numbers) {
    walk_.number(column, own, value(like_, column));
  } else {
    const bool joined = like_ >= 0 && trips_[like_].member != member_;
    const int earlier = like_ < 0 || joined ? last_ : like_;
    const bool new_tour = activity_ == plan_.home_purpose && like_ < 0;
    walk_.label(column, own, new_tour ? kNotKnown : value(earlier, column));
  }
  board_.show(layout_.trip, column, own);
}

void Days::walk_rest(int trip, int lead) {
  double& departure = cell(trip, plan_.departure);
  double& duration = cell(trip, plan_.duration);
  if (plan_.distance >= 0) settle(trip, plan_.distance);
  if (plan_.mode >= 0) settle(trip, plan_.mode);
  if (lead >= 0) {
    trips_[trip].party = lead;
    departure = cell(lead, plan_.departure);
    duration = cell(lead, plan_.duration);
  } else if (last_ < 0 || has_value(trips_[last_].arrival)) {
    walk_.departure(departure, activity_, cell(trip, plan_.purpose), now_);
  }
  board_.show(layout_.trip, plan_.departure, departure);
  board_.note(kMinute, has_value(departure) ? whole(departure) % 60 / 5 : -1);
  if (lead < 0) {
    const double purpose = cell(trip, plan_.purpose);
    const std::size_t row = has_value(purpose) ? whole(purpose) : plan_.home_purpose;
    walk_.duration(duration, value(like_, plan_.duration), departure,
                   &walk_.context.model.arrivals[row * kDay]);
  }
  board_.show(layout_.trip, plan_.duration, duration);
  for (const int column : others_) settle(trip, column);
}

void Days::arrive(int trip) {
  const int first = first_trips_[member_];
  const double departure = cell(trip, plan_.departure);
  const double purpose = cell(trip, plan_.purpose);
  board_.note(kLastStay, last_ < 0 ? -1 : band_of_span(departure - trips_[last_].arrival));
  board_.note(kLastActivity, whole(activity_));
  board_.note(kFirstPurpose, whole(cell(first, plan_.purpose)));
  if (last_ < 0 || activity_ == plan_.home_purpose) {
    outbound_ = trip;
    ++tours_;
    board_.show(layout_.outbound, row(trip));
  }
  const double arrival = trips_[trip].arrival = departure + cell(trip, plan_.duration);
  now_ = std::max(has_value(arrival) ? whole(arrival) : now_, 0);
  activity_ = purpose;
  here_ = value(trip, plan_.destination);
  last_ = trip;

  if (whole(purpose) >= 0 && whole(purpose) < layout_.visited) {
    int visits = 0;
    for (int each = first; each <= trip; ++each)
      visits += cell(each, plan_.purpose) == purpose ? 1 : 0;
    board_.set(layout_.first_visited + whole(purpose), visits);
  }
  board_.note(kTours, tours_);
  board_.note(kTourTrips, trip - outbound_);
  board_.note(kNow, has_value(arrival) ? now_ / 20 : -1);
  board_.note(kNowRoundness, has_value(arrival) ? roundness_of(now_) : -1);
  board_.note(kLastRoundness, has_value(departure) ? roundness_of(whole(departure)) : -1);
  board_.note(kTimeAway, band_of_span(arrival - cell(outbound_, plan_.departure)));
  board_.show(layout_.last, row(trip));
  board_.clear(layout_.trip);
  show_offer(nullptr);
  for (const Fact fact : {kWay, kTarget, kStay, kMinute}) board_.note(fact, -1);
}

void Days::walk(const double* given, int count) {
  member_ = static_cast<int>(first_trips_.size()) - 1;
  last_ = outbound_ = like_ = now_ = -1;
  tours_ = 0;
  activity_ = plan_.home_purpose;
  here_ = zone_in(plan_.home, member_);
  show_member();
  for (int done = 0; done < kMaxTrips; ++done) {
    walk_.move_to(member_, done);
    board_.note(kTrips, done);
    show_whereabouts();
    find_offers();
    const int observed = count < 0 ? -1 : static_cast<int>(done < count);
    if ((now_ >= kDusk ? observed : walk_.ask(layout_.step(kTravel), observed)) != 1) break;

    const int trip = static_cast<int>(trips_.size());
    cells_.resize(cells_.size() + width_, kNotKnown);
    if (count >= 0)
      std::copy_n(given + static_cast<std::ptrdiff_t>(done) * width_, width_, row(trip));
    const auto before = std::pair(activity_, here_);
    start_from(trip);
    if (!same(before.first, activity_) || !same(before.second, here_)) {
      show_whereabouts();
      find_offers();
    }
    const int lead = choose_offer(trip, count >= 0);
    walk_ends(trip, lead);
    walk_rest(trip, lead);
    arrive(trip);
  }
  first_trips_.push_back(static_cast<int>(trips_.size()));
}

}  // namespace mdcrbm::population
