// All that differs by operating system or compiler. Paths are UTF-8 everywhere.
#pragma once

#include <cstdint>
#include <string>

#ifdef _MSC_VER
#include <intrin.h>
#endif
#ifndef _WIN32
#include <unistd.h>
#endif

/// Marks the entry of a module. Windows takes it from backend.def instead.
#ifdef _WIN32
#define MDCRBM_EXPORT
#else
#define MDCRBM_EXPORT __attribute__((visibility("default")))
#endif

/// Unrolls the next loop, of at most 8 turns.
#ifdef __GNUC__
#define MDCRBM_UNROLL _Pragma("GCC unroll 8")
#else
#define MDCRBM_UNROLL
#endif

namespace mdcrbm::platform {

// The modules of the back ends link no source from here, so what they call is inline.

inline void prefetch(const void* address) {
#ifndef _MSC_VER
  __builtin_prefetch(address);
#elif defined(_M_X64)
  _mm_prefetch(static_cast<const char*>(address), _MM_HINT_T0);
#else
  __prefetch(address);
#endif
}

/// The place of the lowest bit that is set. There must be one.
inline int lowest_bit(std::uint64_t word) {
#ifdef _MSC_VER
  unsigned long place = 0;
  _BitScanForward64(&place, word);
  return static_cast<int>(place);
#else
  return __builtin_ctzll(word);
#endif
}

/// The place of the highest bit that is set. There must be one.
inline int highest_bit(std::uint64_t word) {
#ifdef _MSC_VER
  unsigned long place = 0;
  _BitScanReverse64(&place, word);
  return static_cast<int>(place);
#else
  return 63 - __builtin_clzll(word);
#endif
}

/// A number that a fork changes. Windows has no fork.
inline int fork_mark() {
#ifdef _WIN32
  return 0;
#else
  return getpid();
#endif
}

/// Whether the processor and the system run AVX2 with FMA.
bool runs_avx2();

/// Whether they also run AVX-512 F, DQ and VL.
bool runs_avx512();

/// The absolute folder of the library or program that this code is linked into, or "" if unknown.
std::string own_folder();

/// The path of the module `name`, such as "avx2", in `folder`.
std::string module_path(const std::string& folder, const std::string& name);

/// A function of the module at `path`, which stays loaded. It throws if either is absent.
void* find_in_module(const std::string& path, const char* function);

}  // namespace mdcrbm::platform
