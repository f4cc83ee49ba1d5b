#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <thread>

#include "job.h"

namespace rt::kernels {
namespace {

double Now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

// Threads that spin between rounds, as those of rt's pool do between dispatches.
class Team {
 public:
  explicit Team(uint64_t size) {
    for (uint64_t member = 1; member < size; member++) threads_.emplace_back([this, member] { Serve(member); });
  }
  ~Team() {
    work_ = nullptr;
    round_++;
    for (std::thread& thread : threads_) thread.join();
  }

  // Returns the seconds until every member has done `work`.
  double Run(const std::function<void(uint64_t member)>& work) {
    const double start = Now();
    work_ = &work;
    busy_ = threads_.size();
    round_++;
    work(0);
    while (busy_ > 0) continue;
    return Now() - start;
  }

 private:
  void Serve(uint64_t member) {
    for (uint64_t done = 0;; done++, busy_--) {
      while (round_ == done) continue;
      if (!work_) return;
      (*work_)(member);
    }
  }

  std::vector<std::thread> threads_;
  const std::function<void(uint64_t)>* work_ = nullptr;
  alignas(64) std::atomic<uint64_t> round_ = 0;
  alignas(64) std::atomic<uint64_t> busy_ = 0;
};

// Does nothing but independent multiply-adds, and returns how many FLOP they are.
template <int kLanes, int kSums>
[[gnu::always_inline]] inline double Spin() {
  constexpr int kSteps = 10'000;
  typedef float Vec __attribute__((vector_size(4 * kLanes)));
  volatile float seed = 0.5f;
  const Vec factor = seed - Vec{};
  Vec sums[kSums];
  _Pragma("GCC unroll 24") for (Vec& sum : sums) sum = seed - Vec{};
  for (int step = 0; step < kSteps; step++) {
    _Pragma("GCC unroll 24") for (Vec& sum : sums) sum = sum * factor + factor;
  }
  _Pragma("GCC unroll 24") for (const Vec& sum : sums) {
    volatile Vec kept = sum;
    (void)kept;
  }
  return 2.0 * kLanes * kSums * kSteps;
}

#if defined(__x86_64__)
[[gnu::target("avx2,fma")]] double SpinAvx2() { return Spin<8, 12>(); }
[[gnu::target("avx512f")]] double SpinAvx512() { return Spin<16, 12>(); }
double SpinOn(const char* set) {
  return strcmp(set, "portable") == 0                              ? Spin<4, 12>()
         : strcmp(set, "avx2") == 0 || strcmp(set, "avxvnni") == 0 ? SpinAvx2()
                                                                   : SpinAvx512();
}
#else
double SpinOn(const char*) { return Spin<4, 24>(); }
#endif

// Small numbers of both signs, as f32 or as either type of 16 bits.
char* MakeUp(uint64_t bytes) {
  auto* words = static_cast<uint32_t*>(aligned_alloc(4096, (bytes / 4096 + 1) * 4096));
  for (uint64_t i = 0; i <= bytes / 4; i++) words[i] = ((i * 0x9e3779b97f4a7c15 >> 32) & 0x80ff80ff) | 0x3c003c00;
  return reinterpret_cast<char*>(words);
}

}  // namespace

void Time(const Job& job, const InstructionSet& set, double seconds, double cold_bytes) {
  // The second tensor is the weights. In a model, all the other layers' pass through the caches between two uses.
  const uint64_t weight_bytes = (job.tensors[1].bytes / 64 + 1) * 64;
  const uint64_t copies = std::max<uint64_t>(cold_bytes / weight_bytes, 1);
  std::vector<char*> buffers;
  for (const Job::TensorSize& tensor : job.tensors) {
    buffers.push_back(MakeUp(buffers.size() == 1 ? copies * weight_bytes : tensor.bytes));
  }

  const uint64_t threads = job.header.threads, groups = job.header.groups;
  Team team(threads);
  std::vector<char*> data = buffers;
  const std::function<void(uint64_t)> dispatch = [&](uint64_t member) {
    if (!job.Run(data, groups * member / threads, groups * (member + 1) / threads)) abort();
  };
  std::vector<double> times;
  for (const double end = Now() + seconds; times.size() < 5 || Now() < end;) {
    data[1] = buffers[1] + times.size() % copies * weight_bytes;
    times.push_back(team.Run(dispatch));
  }

  const double flop = SpinOn(set.name) * threads;
  std::vector<double> peaks;
  while (peaks.size() < 300) peaks.push_back(flop / team.Run([&](uint64_t) { SpinOn(set.name); }));
  printf("%g %g\n", std::ranges::min(times), std::ranges::max(peaks));
  fflush(stdout);
  for (char* buffer : buffers) free(buffer);
}

}  // namespace rt::kernels
