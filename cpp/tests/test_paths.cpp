// A path is UTF-8 on every system, whatever its code page.
#include <filesystem>
#include <fstream>
#include <string>

#include "check.h"
#include "exercise.h"

using namespace mdcrbm::tests;

int main(int count, char** arguments) {
  if (count != 2) return 2;
  const std::string name = "Montréal Łódź 東京.safetensors";
  const std::string bytes = stored(arguments[1], "version_1");
  std::ofstream(std::filesystem::u8path(name), std::ios::binary) << bytes;
  CHECK(mdcrbm::Model::load(name).columns() == mdcrbm::Model::from_bytes(bytes).columns());
  CHECK(std::filesystem::remove(std::filesystem::u8path(name)));
  CHECK(throws<mdcrbm::Error>([&] { mdcrbm::Model::load(name); }));
  return failures != 0 ? 1 : 0;
}
