#include "library/guard.h"

#include <array>
#include <cstdio>
#include <filesystem>
#include <fstream>

namespace mdcrbm::library {
namespace {

constexpr std::uintmax_t kLargestFile = std::uintmax_t{4} << 30U;

thread_local std::array<char, 512> last_error{};

}  // namespace

mdcrbm_status fail(mdcrbm_status status, const char* message, const char* opening) noexcept {
  std::snprintf(last_error.data(), last_error.size(), "%s%s", opening, message);
  return status;
}

std::string read_file(const std::string& path) {
  const auto file = std::filesystem::u8path(path);
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(file, error);
  if (error) throw ModelFileError(path + ": " + error.message());
  if (size > kLargestFile) throw ModelFileError(path + " is larger than any model");
  std::string content(size, 0);
  if (!std::ifstream(file, std::ios::binary)
           .read(content.data(), static_cast<std::streamsize>(size))) {
    throw ModelFileError(path + " cannot be read");
  }
  return content;
}

}  // namespace mdcrbm::library

const char* mdcrbm_error() { return mdcrbm::library::last_error.data(); }
