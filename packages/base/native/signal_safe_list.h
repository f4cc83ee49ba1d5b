#pragma once

#include <atomic>

namespace rt {

// A list that a signal handler may walk. It takes no lock, so entries are used again and never freed.
template <typename T>
class SignalSafeList {
 public:
  struct Entry : T {
    void GiveBack() { is_taken = false; }

    std::atomic<bool> is_taken = true;
    Entry* next = nullptr;
  };

  Entry* first() const { return first_; }

  Entry* Take() {
    for (Entry* entry = first(); entry; entry = entry->next) {
      if (!entry->is_taken && !entry->is_taken.exchange(true)) return entry;
    }
    auto* entry = new Entry;
    entry->next = first();
    while (!first_.compare_exchange_weak(entry->next, entry)) continue;
    return entry;
  }

 private:
  std::atomic<Entry*> first_ = nullptr;
};

}  // namespace rt
