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

void Team::poll() {
  if (poll_ == nullptr || thread_number() != 0) return;
  if (Clock::now() - last_poll_ < std::chrono::milliseconds(50)) return;
  try {
    poll_();
  } catch (...) {
    fail(-1);  // it cancels every task
    throw;
  }
  last_poll_ = Clock::now();
}

void Team::poll_own() {
  if (own_task_->team->failed_at_ < own_task_->first) throw std::exception();
  own_task_->team->poll();
}

void Team::fail(std::int64_t first) {
  const std::scoped_lock lock(failure_lock_);
  if (failure_ && failed_at_ <= first) return;
  failure_ = std::current_exception();
  failed_at_ = first;
}

}  // namespace mdcrbm::cpu
