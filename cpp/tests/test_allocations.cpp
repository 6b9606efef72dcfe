// Once a query for one agent exists, no call on it allocates. Starting a thread would allocate too.
#include <atomic>
#include <cstdlib>

#include "check.h"
#include "exercise.h"

namespace {

std::atomic<long> allocations{0};

}  // namespace

// Eigen calls malloc itself, so counting `new` would not do.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" __attribute__((visibility("default"))) void __sanitizer_malloc_hook(
    const volatile void* /*block*/, std::size_t /*size*/) {
  ++allocations;
}
#else
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" void* __libc_malloc(std::size_t size);
extern "C" __attribute__((visibility("default"))) void* malloc(std::size_t size) noexcept {
  ++allocations;
  return __libc_malloc(size);
}
#endif

using namespace mdcrbm::tests;

int main(int count, char** arguments) {
  if (count != 2) return 2;
  for (const char* name : kStoredModels) {
    std::fprintf(stderr, "%s\n", name);
    const auto model = mdcrbm::Model::from_bytes(stored(arguments[1], name));
    const long before_query = allocations;
    Exercise exercise(model, 1, 0);
    const long before_calls = allocations;
    for (int agent = 0; agent < 60; ++agent)
      exercise.run(agent, [](std::int64_t /*row*/, double /*value*/) {});
    CHECK(allocations == before_calls);
    CHECK(before_calls > before_query);
  }
  return failures != 0 ? 1 : 0;
}
