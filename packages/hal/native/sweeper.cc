#include "sweeper.h"

#include <list>
#include <thread>

#include "platform.h"
#include "pool.h"

namespace rt::hal {
namespace {

// A block goes back after one or two of these.
constexpr auto kSweepPeriod = std::chrono::seconds(2);

// A pool calls in under its own mutex, so none is called, or dropped, under this one.
struct Sweeper {
  std::mutex mutex;
  std::list<std::weak_ptr<Pool>> pools;
  bool has_thread = false;
};

Sweeper& TheSweeper() {
  static Sweeper& sweeper = *new Sweeper;
  return sweeper;
}

bool SweepOne(const std::weak_ptr<Pool>& entry) {
  std::shared_ptr<Pool> pool = entry.lock();
  return pool && pool->TrimUnused();
}

void Sweep() {
  Sweeper& sweeper = TheSweeper();
  for (bool goes_on = true; goes_on;) {
    std::this_thread::sleep_for(kSweepPeriod);
    std::unique_lock lock(sweeper.mutex);
    // Only this thread removes entries, so its place in the list stays valid.
    for (auto entry = sweeper.pools.begin(); entry != sweeper.pools.end();) {
      lock.unlock();
      bool stays = SweepOne(*entry);
      lock.lock();
      entry = stays ? std::next(entry) : sweeper.pools.erase(entry);
    }
    goes_on = sweeper.has_thread = !sweeper.pools.empty();
  }
}

}  // namespace

bool StartSweeping(std::weak_ptr<Pool> pool) {
  Sweeper& sweeper = TheSweeper();
  std::lock_guard lock(sweeper.mutex);
  if (!sweeper.has_thread && StartThread("rt-sweeper", Sweep)) return false;
  sweeper.has_thread = true;
  // In front, where a sweep that is under way does not come to it.
  sweeper.pools.push_front(std::move(pool));
  return true;
}

bool TrimSweptPools() {
  std::unique_lock lock(TheSweeper().mutex);
  const std::list<std::weak_ptr<Pool>> pools = TheSweeper().pools;
  lock.unlock();
  for (const std::weak_ptr<Pool>& entry : pools) {
    if (std::shared_ptr<Pool> pool = entry.lock()) pool->Trim();
  }
  return !pools.empty();
}

}  // namespace rt::hal
