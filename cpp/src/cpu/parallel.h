// The only OpenMP in the project.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <typeinfo>
#include <utility>
#include <vector>

#include "backend/backend.h"
#include "cpu/simd.h"
#include "cpu/softmax.h"

#ifdef _OPENMP
#include <omp.h>
#endif

namespace mdcrbm::cpu {

int thread_count(int requested);

/// Runs the loops of one call, and polls for cancellation between their tasks.
class Team {
 public:
  explicit Team(Execution execution)
      : threads_(thread_count(execution.threads)), poll_(execution.poll) {}

  [[nodiscard]] int threads() const { return threads_; }

  /// Calls `body(scratch, first, count)` on consecutive blocks of rows, which go to whichever
  /// thread is free. Each thread calls `make_scratch(thread)` once. An exception ends the loop, and
  /// that of the earliest block is thrown again here.
  template <typename MakeScratch, typename Body>
  void for_blocks(std::int64_t rows, int block, const MakeScratch& make_scratch, const Body& body) {
    std::atomic<std::int64_t> next{0};
    failed_at_ = rows;
    // libgomp ends and restarts threads when a team changes size, so it is all of them or one.
    [[maybe_unused]] const int threads = rows > block ? threads_ : 1;
#ifdef _OPENMP
#pragma omp parallel num_threads(threads)
#endif
    {
      Task task{this, -1};
      Task* const outer = std::exchange(own_task_, &task);
      try {
        [[maybe_unused]] const FlushDenormals flush;
        auto&& scratch = make_scratch(thread_number());
        while ((task.first = next.fetch_add(block)) < failed_at_) {
          body(scratch, task.first,
               static_cast<int>(std::min<std::int64_t>(block, rows - task.first)));
          poll();
        }
      } catch (...) {
        fail(task.first);
      }
      own_task_ = outer;
    }
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

  template <typename Body>
  void for_each(int tasks, const Body& body) {
    for_blocks(
        tasks, 1, [](int thread) { return thread; },
        [&](int /*thread*/, std::int64_t task, int /*count*/) { body(static_cast<int>(task)); });
  }

  /// A long task may call this too, from any thread.
  void poll();
  /// Polls the team whose task this thread is in, and ends the task if an earlier one has failed.
  static void poll_own();

 private:
  using Clock = std::chrono::steady_clock;

  struct Task {
    Team* team;
    std::int64_t first;
  };

  /// Keeps the current exception, unless an earlier task has one.
  void fail(std::int64_t first);

  static int thread_number() {
#ifdef _OPENMP
    return omp_get_thread_num();
#else
    return 0;
#endif
  }

  int threads_;
  void (*poll_)();
  Clock::time_point last_poll_ = Clock::now();
  std::atomic<std::int64_t> failed_at_{0};
  std::exception_ptr failure_;
  std::mutex failure_lock_;
  static inline thread_local Task* own_task_ = nullptr;
};

/// One worker of each type, made on first use.
class KeptWorkers final : public Scratch {
 public:
  template <typename Worker, typename Shared>
  Worker& get(const Shared& model) {
    for (const auto& [type, worker] : workers_) {
      if (type == &typeid(Worker)) return *static_cast<Worker*>(worker.get());
    }
    const auto worker = std::make_shared<Worker>(model);
    workers_.emplace_back(&typeid(Worker), worker);
    return *worker;
  }

 private:
  std::vector<std::pair<const std::type_info*, std::shared_ptr<void>>> workers_;
};

/// Calls `body(worker, first, count)` on every group of up to `Rows` rows. Each thread makes one
/// `Worker(model)`.
template <typename Worker, int Rows = kChains, typename Shared, typename Body>
void for_chains(const Shared& model, std::int64_t rows, Execution execution, const Body& body) {
  if (execution.scratch != nullptr) {
    [[maybe_unused]] const FlushDenormals flush;
    auto& worker = static_cast<KeptWorkers*>(execution.scratch)->get<Worker>(model);
    for (std::int64_t first = 0; first < rows; first += Rows) {
      body(worker, first, static_cast<int>(std::min<std::int64_t>(Rows, rows - first)));
      if (execution.poll != nullptr) execution.poll();
    }
    return;
  }
  // Enough that threads do not write to the same cache lines.
  constexpr int kTaskRows = std::max(8 * kChains, Rows);
  Team team(execution);
  team.for_blocks(
      rows, kTaskRows, [&](int /*thread*/) { return Worker(model); },
      [&](Worker& worker, std::int64_t first, int count) {
        for (int done = 0; done < count; done += Rows) {
          body(worker, first + done, std::min(Rows, count - done));
          team.poll();
        }
      });
}

}  // namespace mdcrbm::cpu
