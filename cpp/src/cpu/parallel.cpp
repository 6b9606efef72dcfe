#include "cpu/parallel.h"

#include "backend/platform.h"

namespace mdcrbm::cpu {

#ifdef _OPENMP
namespace {
const int kLoadedIn = platform::fork_mark();
}

int thread_count(int requested) {
  // libgomp hangs in a forked child once the parent has run a parallel region.
  if (platform::fork_mark() != kLoadedIn) return 1;
  return requested > 0 ? requested : omp_get_max_threads();
}
#else
int thread_count(int /*requested*/) { return 1; }
#endif

}  // namespace mdcrbm::cpu
