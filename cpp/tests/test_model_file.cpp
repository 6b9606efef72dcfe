#include <limits>

#include "check.h"
#include "examples.h"
#include "file/loading.h"

using namespace mdcrbm;
using namespace mdcrbm::tests;

int main() {
  Model model = random_model(5);
  const std::string file = serialise(model);
  const Model loaded = std::get<Model>(deserialise(file));
  CHECK(loaded.weights == model.weights && loaded.columns[0].labels[2] == "vélo");
  CHECK(serialise(loaded) == file);

  for (std::size_t at = 0; at < file.size(); ++at) {
    CHECK(throws<ModelFileError>([&] { return deserialise(file.substr(0, at)); }));
    std::string damaged = file;
    damaged[at] = static_cast<char>(damaged[at] ^ (1 << at % 7));
    CHECK(throws<ModelFileError>([&] { return deserialise(damaged); }));
  }
  CHECK(throws<ModelFileError>([&] { return deserialise(file + "x"); }));

  model.weights[0] = std::numeric_limits<float>::quiet_NaN();
  CHECK(throws<std::invalid_argument>([&] { return serialise(model); }));
  return failures != 0 ? 1 : 0;
}
