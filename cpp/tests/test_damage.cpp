// Seeded mutations of the stored models. Most of its worth is under the sanitizers.
#include <cctype>

#include "check.h"
#include "damage.h"

using namespace mdcrbm::tests;

namespace {

constexpr int kMutations = 80;
constexpr std::array kNumbers{"0",          "1",     "2",      "3",   "7",    "-1", "65535",
                              "2147483648", "1e308", "1e-308", "0.5", "null", "[]"};
constexpr std::array<std::uint64_t, 6> kPatterns{
    0, ~0ULL, 0x7FF0000000000000, 0x7F7FFFFF7F7FFFFF, 0x7FEFFFFFFFFFFFFF, 0x0000000100000001};

void replace_a_number(std::string& header, std::mt19937& random) {
  const std::size_t first = header.find_first_of("0123456789", random() % header.size());
  if (first == std::string::npos) return;
  header.replace(first, header.find_first_not_of("0123456789.e-", first) - first,
                 kNumbers[random() % kNumbers.size()]);
}

void overwrite_a_word(std::string& data, std::mt19937& random) {
  const std::size_t words = std::min<std::size_t>(data.size() / 8, 4U << random() % 10);
  std::memcpy(&data[8 * (random() % words)], &kPatterns[random() % kPatterns.size()], 8);
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 2) return 2;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  std::vector<const char*> names(kStoredModels.begin(), kStoredModels.end());
  names.push_back(kStoredPopulation);
  for (const char* name : names) {
    std::fprintf(stderr, "%s\n", name);
    const std::string file = stored(arguments[1], name);
    CHECK(Pieces::of(file).sealed() == file);
    std::array<int, 3> outcomes{};
    for (int i = 0; i < kMutations; ++i) {
      Pieces pieces = Pieces::of(file);
      i % 3 == 0 ? overwrite_a_word(pieces.data, random) : replace_a_number(pieces.header, random);
      ++outcomes.at(static_cast<int>(try_file(pieces.sealed())));
      CHECK(try_file(file.substr(0, random() % file.size())) == Outcome::kRefused);
    }
    const auto [refused, served, wrongly_refused] = outcomes;
    CHECK(refused > 0 && served > 0 && wrongly_refused == 0);
  }
  return failures != 0 ? 1 : 0;
}
