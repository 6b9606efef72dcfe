// Memory for a query's short-lived arrays, so that a call for one agent need not use the heap.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

#include "backend/platform.h"

namespace mdcrbm {

/// Hands out blocks of its reserve in powers of two, and reuses those that come back.
class Arena {
 public:
  explicit Arena(std::size_t bytes)
      : reserve_(new std::byte[bytes]), end_(reserve_.get() + bytes) {}

  /// While this lives, the thread's new `List`s draw on the arena. None may outlive it.
  class Use {
   public:
    explicit Use(Arena* arena) : earlier_(std::exchange(current_, arena)) {}
    ~Use() { current_ = earlier_; }
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;

   private:
    Arena* earlier_;
  };

  /// From the heap if there is no arena in use, or if it is exhausted.
  static void* take(std::size_t bytes) {
    Arena* arena = current_;
    if (arena == nullptr) return ::operator new(bytes);
    const int size_class = class_of(bytes);
    if (Free* block = arena->free_[size_class])
      return std::exchange(arena->free_[size_class], block->next);
    const std::size_t size = std::size_t{1} << size_class;
    if (size > static_cast<std::size_t>(arena->end_ - arena->next_)) return ::operator new(bytes);
    return std::exchange(arena->next_, arena->next_ + size);
  }

  static void give_back(void* block, std::size_t bytes) {
    Arena* arena = current_;
    const std::less<const void*> before;
    if (arena == nullptr || before(block, arena->reserve_.get()) || !before(block, arena->end_)) {
      ::operator delete(block);
      return;
    }
    Free*& first = arena->free_[class_of(bytes)];
    first = new (block) Free{first};
  }

 private:
  struct Free {
    Free* next;
  };

  static int class_of(std::size_t bytes) { return 1 + platform::highest_bit((bytes - 1) | 15U); }

  static inline thread_local Arena* current_ = nullptr;
  std::unique_ptr<std::byte[]> reserve_;
  std::byte* next_ = reserve_.get();
  std::byte* end_;
  std::array<Free*, 65> free_{};
};

template <typename T>
struct FromArena {
  using value_type = T;

  FromArena() = default;
  template <typename Other>
  FromArena(FromArena<Other> /*other*/) {}

  T* allocate(std::size_t count) { return static_cast<T*>(Arena::take(count * sizeof(T))); }
  void deallocate(T* block, std::size_t count) {
    Arena::give_back(static_cast<void*>(block), count * sizeof(T));
  }
  friend bool operator==(FromArena /*a*/, FromArena /*b*/) { return true; }
  friend bool operator!=(FromArena /*a*/, FromArena /*b*/) { return false; }
};

template <typename T>
using List = std::vector<T, FromArena<T>>;

template <typename Key, typename Value>
using Map = std::unordered_map<Key, Value, std::hash<Key>, std::equal_to<>,
                               FromArena<std::pair<const Key, Value>>>;

}  // namespace mdcrbm
