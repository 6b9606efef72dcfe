// A lane runs until it must meet the others, and a warp until it must meet the grid. The order of
// both keeps changing, so that a kernel which lacks a barrier gets wrong or unrepeatable results.
#include "emulator.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <mutex>
#include <numeric>
#include <vector>

#include "backend/random.h"

#ifndef __x86_64__
#error "the emulator switches stacks in x86-64 assembly"
#endif

// Tests make billions of switches, and `swapcontext` would make a system call for each.
extern "C" void mdcrbm_switch_stacks(void*** from, void** to);
asm(R"(
  .pushsection .text
  .globl mdcrbm_switch_stacks
  .hidden mdcrbm_switch_stacks
  .type mdcrbm_switch_stacks, @function
mdcrbm_switch_stacks:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");

namespace mdcrbm::cuda::emulator {

int current_lane = 0;

namespace {

constexpr int kMostBlocks = 3;
constexpr std::size_t kSavedRegisters = 6;
// An odd number of cache lines, so that the lanes' frames spread over the cache's sets.
constexpr std::size_t kStackWords = 16384 + 24;

struct Team {
  std::array<void**, kLanes> stacks;
  std::array<Exchange, 2> exchanges;  ///< one is still being read while the next is filled
  Meeting kind;
  int first_lane;
  int arrived;
  int round;
  int index;
};

struct Launch {
  const std::function<void(Warp)>& kernel;
  Grid grid;
  std::vector<std::vector<char>> shared;  ///< by block
  void** scheduler = nullptr;
};

std::mutex one_at_a_time;
Random order;
Launch* launch = nullptr;
Team* team = nullptr;

[[noreturn]] void fail(const char* fault) {
  std::fprintf(stderr, "mdcrbm emulator: %s\n", fault);
  std::abort();
}

void run_lane() {
  const int block = team->index / kBlockWarps;
  const int thread = team->index % kBlockWarps * kLanes + current_lane;
  launch->kernel(launch->grid.warp(block, thread, launch->shared[block].data()));
  meet(Meeting::kEnd);
}

Team new_team(int index) {
  static std::vector<void*> memory(kStackWords * kMostBlocks * kBlockThreads);
  Team fresh{{}, {}, Meeting::kBarrier, order.below(2) * (kLanes - 1), 0, 0, index};
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    void** bottom = &memory[(static_cast<std::size_t>(index) * kLanes + lane) * kStackWords];
    // The frames of the last launch never returned.
    ASAN_UNPOISON_MEMORY_REGION(bottom, kStackWords * sizeof(void*));
    void** entry = bottom + kStackWords - 2;  // leaves the stack aligned as a call would
    *entry = reinterpret_cast<void*>(&run_lane);
    fresh.stacks[lane] = entry - kSavedRegisters;
  }
  return fresh;
}

}  // namespace

const Exchange& meet(Meeting kind, std::uint64_t value) {
  Team& own = *team;
  Exchange& exchange = own.exchanges[own.round];
  const int lane = current_lane;
  if (own.arrived++ == 0) {
    own.kind = kind;
    exchange.votes = 0;
  }
  if (own.kind != kind) fail("the lanes of a warp have parted");
  exchange.values[lane] = value;
  exchange.votes |= static_cast<unsigned>(value != 0) << lane;
  if (own.arrived < kLanes) {
    current_lane += own.first_lane == 0 ? 1 : -1;
    mdcrbm_switch_stacks(&own.stacks[lane], own.stacks[current_lane]);
    return exchange;
  }
  // The last lane to arrive goes on first.
  own.first_lane = lane;
  own.arrived = 0;
  own.round ^= 1;
  if (kind >= Meeting::kGrid) mdcrbm_switch_stacks(&own.stacks[lane], launch->scheduler);
  return exchange;
}

int some_blocks() {
  const std::lock_guard lock(one_at_a_time);
  return 1 + order.below(kMostBlocks);
}

void run(const std::function<void(Warp)>& kernel, Grid grid, bool cooperative) {
  const std::lock_guard lock(one_at_a_time);
  if (grid.blocks < 1 || grid.blocks > kMostBlocks) fail("the grid does not fit");
  Launch own{kernel, grid, {}};
  own.shared.assign(grid.blocks, std::vector<char>(grid.shared_bytes(), -1));
  launch = &own;
  std::vector<Team> teams(static_cast<std::size_t>(grid.blocks) * kBlockWarps);
  for (std::size_t i = 0; i < teams.size(); ++i) teams[i] = new_team(static_cast<int>(i));
  for (bool ended = false; !ended; ended = teams[0].kind == Meeting::kEnd) {
    for (int i = static_cast<int>(teams.size()); i > 1; --i) {
      std::swap(teams[i - 1], teams[order.below(i)]);
    }
    for (Team& next : teams) {
      team = &next;
      current_lane = next.first_lane;
      mdcrbm_switch_stacks(&own.scheduler, next.stacks[current_lane]);
      if (next.kind != teams[0].kind) fail("some warps have ended while others wait for them");
      if (next.kind == Meeting::kGrid && !cooperative) fail("this launch cannot wait for its grid");
    }
  }
  launch = nullptr;
  team = nullptr;
}

}  // namespace mdcrbm::cuda::emulator
