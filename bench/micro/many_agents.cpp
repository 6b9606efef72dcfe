// Loads a model and draws for many agents, one call each, so that bench/scaling.py can time it:
// bench_many_agents trips|choices|households MODEL_FILE COUNT
#include <cstdio>
#include <mdcrbm/population.hpp>
#include <string>

namespace {

void draw_rows(const std::string& path, std::uint64_t count, bool has_inputs) {
  const auto model = mdcrbm::Model::load(path);
  mdcrbm::Query query(model);
  for (int column = 0; has_inputs && column < model.columns(); ++column) {
    if (model.describe(column).kind != MDCRBM_LABELS) query.set_number(column, 1);
  }
  for (std::uint64_t agent = 0; agent < count; ++agent) {
    query.set_key(agent);
    query.sample(1);
  }
}

void draw_households(const std::string& path, std::uint64_t count) {
  mdcrbm::Household household(mdcrbm::PopulationModel::load(path));
  for (std::uint64_t key = 0; key < count; ++key) {
    household.reset();
    household.draw(1, key);
  }
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 4) {
    std::fputs("usage: bench_many_agents trips|choices|households MODEL_FILE COUNT\n", stderr);
    return 2;
  }
  const std::string kind = arguments[1];
  if (kind == "households") {
    draw_households(arguments[2], std::stoull(arguments[3]));
  } else {
    draw_rows(arguments[2], std::stoull(arguments[3]), kind == "choices");
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
