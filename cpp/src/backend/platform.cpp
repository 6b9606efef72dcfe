#include "backend/platform.h"

#include <array>
#include <filesystem>
#include <stdexcept>
#include <system_error>

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#endif

namespace mdcrbm::platform {
namespace {

/// Its address tells the loader which library this is.
const char kAnchor = 0;

}  // namespace

// These tests must match the compiler flags in cpp/platform.cmake.
#if defined(_MSC_VER) && defined(_M_X64)

namespace {

bool has_all(unsigned long long bits, unsigned wanted) { return (bits & wanted) == wanted; }

/// EAX, EBX, ECX and EDX.
std::array<int, 4> cpuid(int leaf) {
  std::array<int, 4> registers{};
  __cpuidex(registers.data(), leaf, 0);
  return registers;
}

}  // namespace

bool runs_avx2() {
  constexpr unsigned kFmaAndXgetbv = 1U << 12U | 1U << 27U;
  constexpr unsigned kSavesYmm = 0x06;
  constexpr unsigned kAvx2 = 1U << 5U;
  return cpuid(0)[0] >= 7 && has_all(cpuid(1)[2], kFmaAndXgetbv) &&
         has_all(_xgetbv(0), kSavesYmm) && has_all(cpuid(7)[1], kAvx2);
}

bool runs_avx512() {
  constexpr unsigned kSavesZmm = 0xE6;
  constexpr unsigned kFDqAndVl = 1U << 16U | 1U << 17U | 1U << 31U;
  return runs_avx2() && has_all(_xgetbv(0), kSavesZmm) && has_all(cpuid(7)[1], kFDqAndVl);
}

#elif defined(__x86_64__)

bool runs_avx2() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }

bool runs_avx512() {
  return runs_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vl");
}

#else

bool runs_avx2() { return false; }
bool runs_avx512() { return false; }

#endif

#ifdef _WIN32

std::string own_folder() {
  constexpr DWORD kByAddress =
      GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
  constexpr DWORD kLongestPath = 32768;
  HMODULE library = nullptr;
  if (!GetModuleHandleExA(kByAddress, &kAnchor, &library)) return {};
  std::wstring path(kLongestPath, 0);
  path.resize(GetModuleFileNameW(library, path.data(), kLongestPath));
  return std::filesystem::path(path).parent_path().u8string();
}

std::string module_path(const std::string& folder, const std::string& name) {
  return folder + "\\mdcrbm_" + name + ".dll";
}

void* find_in_module(const std::string& path, const char* function) {
  // Its own folder is searched for the libraries that it needs, which takes an absolute path.
  constexpr DWORD kSearch = LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS;
  const std::filesystem::path file = std::filesystem::absolute(std::filesystem::u8path(path));
  const HMODULE library = LoadLibraryExW(file.c_str(), nullptr, kSearch);
  const FARPROC found = library != nullptr ? GetProcAddress(library, function) : nullptr;
  if (found != nullptr) return reinterpret_cast<void*>(found);
  // The system's own text is in the local code page, where ours must be UTF-8.
  const DWORD error = GetLastError();
  throw std::runtime_error(path + ", or a library that it needs, cannot be loaded: Windows error " +
                           std::to_string(error));
}

#else

std::string own_folder() {
  Dl_info library{};
  if (dladdr(&kAnchor, &library) == 0 || library.dli_fname == nullptr) return {};
  std::error_code ignored;
  return std::filesystem::weakly_canonical(library.dli_fname, ignored).parent_path().string();
}

std::string module_path(const std::string& folder, const std::string& name) {
  return folder + "/libmdcrbm_" + name + ".so";
}

void* find_in_module(const std::string& path, const char* function) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* found = library != nullptr ? dlsym(library, function) : nullptr;
  if (found == nullptr) throw std::runtime_error(dlerror());
  return found;
}

#endif

}  // namespace mdcrbm::platform
