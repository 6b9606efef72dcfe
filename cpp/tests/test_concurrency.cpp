// An agent gets the same answers alone, in a batch, and while other threads share the model.
#include <thread>

#include "check.h"
#include "exercise.h"
#include "households.h"

using namespace mdcrbm::tests;

namespace {

constexpr int kAgents = 40;
constexpr int kThreads = 4;
using Answers = std::vector<double>;

/// A skipped number is NaN.
bool same(const Answers& one, const Answers& other) {
  return std::equal(one.begin(), one.end(), other.begin(), other.end(),
                    [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); });
}

/// Each thread calls `apart(first, answers)` for its agents, while this one answers for them all.
template <typename Apart, typename Together>
void compare(const Apart& apart, const Together& all_together) {
  std::vector<Answers> alone(kAgents);
  std::vector<Answers> together(kAgents);
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  // These come first, so that they also race to build what the model prepares on first use.
  for (int first = 0; first < kThreads; ++first)
    threads.emplace_back([&, first] { apart(first, alone); });
  all_together(together);
  for (std::thread& thread : threads) thread.join();
  CHECK(std::equal(alone.begin(), alone.end(), together.begin(), same));
  CHECK(!same(alone[0], alone[5]));
}

void check_trips(const mdcrbm::Model& model) {
  compare(
      [&](int first, std::vector<Answers>& answers) {
        Exercise exercise(model);
        for (int agent = first; agent < kAgents; agent += kThreads) {
          exercise.run(
              agent, [&](std::int64_t /*row*/, double value) { answers[agent].push_back(value); });
        }
      },
      [&](std::vector<Answers>& answers) {
        Exercise(model, kAgents).run(0, [&](std::int64_t row, double value) {
          answers[row].push_back(value);
        });
      });
}

void check_households(const mdcrbm::PopulationModel& model) {
  const auto draw = [&](int first, int step, std::vector<Answers>& answers) {
    mdcrbm::Household household(model);
    for (int key = first; key < kAgents; key += step)
      answers[key] = draw_household(model, household, key);
  };
  compare([&](int first, std::vector<Answers>& answers) { draw(first, kThreads, answers); },
          [&](std::vector<Answers>& answers) { draw(0, 1, answers); });
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 2) return 2;
  for (const char* name : kStoredModels) {
    std::fprintf(stderr, "%s\n", name);
    check_trips(mdcrbm::Model::from_bytes(stored(arguments[1], name)));
  }
  std::fprintf(stderr, "%s\n", kStoredPopulation);
  check_households(mdcrbm::PopulationModel::from_bytes(stored(arguments[1], kStoredPopulation)));
  return failures != 0 ? 1 : 0;
}
