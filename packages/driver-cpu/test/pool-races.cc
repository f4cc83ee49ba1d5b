// Issuers share the pool for jobs of changing sizes. Every unit writes plain memory that the issuer and the next job
// read, so ThreadSanitizer sees any missing order. Prints how many units the workers did.
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#include "run/pool.h"

namespace {

using rt::cpu::Claims;

std::atomic<uint64_t> units_on_workers = 0;

struct Counting : rt::cpu::Job {
  Counting() : Job{Work} {}

  static void Work(Job* job, Claims& claims, uint32_t lane) {
    do {
      static_cast<Counting*>(job)->counts[claims.unit()]++;
      // Lets the other threads in, on a machine with few processors too.
      if (claims.unit() % 16 == 0) std::this_thread::sleep_for(std::chrono::microseconds(50));
    } while (claims.Advance());
    if (lane > 0) units_on_workers.fetch_add(claims.count(), std::memory_order_relaxed);
  }

  std::vector<int> counts;
};

void Issue(uint32_t threads, int rounds) {
  constexpr int kJobsPerRun = 3;
  rt::cpu::Demand demand;
  for (int round = 0; round < rounds; round++) {
    rt::cpu::Issuer issuer(threads, round % 2 ? 0 : 30'000, demand);
    Counting job;
    job.counts.resize(1 + (round * 7 + threads) % 60);
    int jobs_run = 0;
    for (int i = 0; i < kJobsPerRun; i++) {
      if (issuer.Lease(2 + (round + i) % threads, round % 5 ? 100'000 : 10'000) == 1) continue;
      issuer.Run(job, job.counts.size());
      jobs_run++;
    }
    for (const int count : job.counts) {
      if (count == jobs_run) continue;
      fprintf(stderr, "a unit ran %d times in %d jobs\n", count, jobs_run);
      _Exit(1);
    }
  }
}

}  // namespace

int main(int, char** arguments) {
  const int rounds = atoi(arguments[1]);
  rt::cpu::SetPoolCapacity(12);
  {
    std::vector<std::jthread> issuers;
    for (const uint32_t threads : {2, 5, 8}) issuers.emplace_back(Issue, threads, rounds);
  }
  Issue(rt::cpu::kMaxThreads, rounds / 10);
  printf("%lu\n", units_on_workers.load());
}
