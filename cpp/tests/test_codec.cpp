#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <stdexcept>

#include "backend/random.h"
#include "backend/search.h"
#include "check.h"
#include "examples.h"
#include "model/label_codec.h"

using namespace mdcrbm;
using namespace mdcrbm::tests;

namespace {

void check_encoding(const NumberCodec& codec) {
  CHECK(codec.encode(std::numeric_limits<double>::quiet_NaN()).state == kUnknown);
  CHECK(codec.encode(12).state == 3 && codec.encode(12.1).state == 1);
  CHECK(codec.encode(25.5).state == 0 && codec.encode(-1).state == 2);
  CHECK(near(codec.encode(6).lean, 0.25, 1e-6));
  CHECK(near(codec.encode(1).lean, -0.375, 1e-6));
}

void check_decoding(const NumberCodec& codec) {
  CHECK(codec.decode(3, 0.7) == 12);
  CHECK(codec.decode(1, 0.26) == 10.1);
  CHECK(codec.decode(2, 0.9999) == 0);
}

void check_many_decode_like_one() {
  NumberTable table = clock_table();
  table.codes = {-9};
  const NumberCodec codec(table);
  std::vector<State> states(1000);
  for (std::size_t i = 0; i < states.size(); ++i) states[i] = static_cast<State>(i % 5);
  std::vector<double> values(states.size());
  codec.decode(states.data(), 1000, {7, nullptr, 3}, values.data());
  for (std::size_t i = 0; i < states.size(); ++i) {
    CHECK(values[i] == codec.decode(states[i], Random(7, i, 3).precise_uniform()));
  }
  CHECK(values[4] == -9);
  states[500] = 5;
  CHECK(throws<std::invalid_argument>([&] {
    codec.decode(states.data(), 1000, {7, nullptr, 3}, values.data());
    return 0;
  }));
}

void check_search() {
  std::vector<double> sorted;
  for (int size = 0; size < 70; ++size) {
    for (int half = -1; half < size; ++half) {
      const double target = half / 2.0;
      CHECK(count_at_most(sorted.data(), size, target) ==
            std::upper_bound(sorted.begin(), sorted.end(), target) - sorted.begin());
    }
    sorted.push_back(std::floor(size / 3.0));
  }
}

void check_labels() {
  std::vector<std::string> labels{"", "a", std::string("a\0", 2), "vélo", "exactly 16 bytes"};
  for (int i = 0; i < 300; ++i) labels.push_back("exactly 16 bytes" + std::to_string(i));
  const LabelCodec codec(labels);
  std::vector<State> states(labels.size());
  std::iota(states.rbegin(), states.rend(), 0);
  const auto rows = static_cast<std::int64_t>(states.size());
  std::vector<std::int64_t> offsets(rows + 1);
  codec.measure(states.data(), rows, offsets.data());
  std::vector<char> bytes(offsets.back());
  codec.decode(states.data(), rows, offsets.data(), bytes.data());
  const Texts<std::int64_t> texts{rows, offsets.data(), {bytes.data(), bytes.size()}, nullptr, 0};
  CHECK(texts.bytes == std::accumulate(labels.rbegin(), labels.rend(), std::string()));

  std::vector<State> found(rows);
  CHECK(codec.encode(texts, found.data()) == 0 && found == states);
  bytes[offsets[1] - 1] = 'x';
  CHECK(codec.encode(texts, found.data()) == 1 && found[0] == kStray);
}

void check_summaries(const NumberCodec& codec) {
  const std::array<float, 4> night{0.5, 0, 0.5, 0};
  CHECK(near(std::remainder(codec.mean(night.data()), 24), 0, 1e-9));
  std::array<double, 3> found{};
  codec.quantiles(night.data(), {0.25, 0.75, 0.25}, found.data());
  CHECK(found[0] == 20 && found[1] == 4 && found[2] == 20);
  const std::array<float, 4> noon{0, 0.5, 0, 0.5};
  codec.quantiles(noon.data(), {0.125, 0.7}, found.data());
  CHECK(found[0] == 10 && found[1] == 12);
}

template <typename Damage>
bool refused(const Damage& damage) {
  NumberTable table = clock_table();
  damage(table);
  return throws<std::invalid_argument>([&] { return NumberCodec(table); });
}

}  // namespace

int main() {
  const NumberCodec codec(clock_table());
  check_encoding(codec);
  check_decoding(codec);
  check_summaries(codec);
  check_many_decode_like_one();
  check_labels();
  check_search();
  CHECK(refused([](NumberTable& table) { table.state[0] = 4; }));
  CHECK(refused([](NumberTable& table) { table.states = 5; }));
  CHECK(refused([](NumberTable& table) { table.low[1] = 7; }));
  CHECK(refused([](NumberTable& table) { table.share.pop_back(); }));
  return failures != 0 ? 1 : 0;
}
