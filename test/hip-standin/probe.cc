// Makes the mistake that its first argument names, to show that the stand-in catches it. The second is a module for
// gfx942, whose first kernel it uses.
#include <cstdio>
#include <cstring>
#include <initializer_list>

#include "hip_api.h"

using namespace rt::hip;

#define DECLARE(Result, name, parameters) extern "C" Result name parameters;
RT_HIP_FUNCTIONS(DECLARE)

namespace {

constexpr size_t kSize = 256;

void* stream;
char* memory;
void* module;
void* function;

void LoadKernel(const char* path) {
  static char file[1 << 20];
  const size_t size = fread(file, 1, sizeof file, fopen(path, "rb"));
  hipModuleLoadDataEx(&module, memmem(file, size, "\177ELF", 4), 0, nullptr, nullptr);
  hipModuleGetFunction(&function, module, "main_dispatch_0_matmul_2x4x16_f16");
}

void Launch(unsigned grid, void* first_buffer) {
  void* buffers[] = {first_buffer, memory + 64, nullptr};
  unsigned constant = 7;
  void* arguments[] = {&buffers[0], &buffers[1], &buffers[2], &constant};
  hipModuleLaunchKernel(function, grid, 1, 1, 2, 4, 1, 0, stream, arguments, nullptr);
}

char* Allocate() {
  void* address;
  hipMalloc(&address, kSize);
  return static_cast<char*>(address);
}

void* AllocateOnOtherDevice() {
  hipSetDevice(1);
  void* address = Allocate();
  hipSetDevice(0);
  return address;
}

void PrintBeforeAndAfterWait() {
  void* pinned;
  hipHostMalloc(&pinned, kSize, 0);
  hipMemsetD8Async(memory, 1, kSize, stream);
  hipMemcpyAsync(pinned, memory, kSize, kMemcpyDefault, stream);
  const unsigned before = *static_cast<unsigned char*>(pinned);
  hipStreamSynchronize(stream);
  printf("%#x then %#x\n", before, *static_cast<unsigned char*>(pinned));
}

void PrintWinnersOfUnorderedNodes() {
  void *graph, *node, *instance;
  hipGraphCreate(&graph, 0);
  for (const unsigned value : {'a', 'b'}) {
    const MemsetParams fill = {memory, 1, 1, 0, value, kSize};
    hipGraphAddMemsetNode(&node, graph, nullptr, 0, &fill);
  }
  hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0);
  for (int launch = 0; launch < 32; ++launch) {
    char winner;
    hipGraphLaunch(instance, stream);
    hipMemcpyAsync(&winner, memory, 1, kMemcpyDefault, stream);
    putchar(winner);
  }
}

void RecordTwice() {
  void* event;
  hipEventCreateWithFlags(&event, 0);
  hipEventRecord(event, stream);
  hipEventRecord(event, stream);
}

void TouchFreedPinnedMemory() {
  void* pinned;
  hipHostMalloc(&pinned, kSize, 0);
  hipHostFree(pinned);
  *static_cast<volatile char*>(pinned) = 1;
}

const struct {
  const char* name;
  void (*make)();
} kMistakes[] = {
    {"none", [] { Launch(3, memory + 16), hipStreamSynchronize(stream); }},
    {"no wait", PrintBeforeAndAfterWait},
    {"no edge", PrintWinnersOfUnorderedNodes},
    {"host touches device memory", [] { *static_cast<volatile char*>(memory) = 1; }},
    {"host touches freed pinned memory", TouchFreedPinnedMemory},
    {"use after free", [] { hipFree(memory), Launch(1, memory); }},
    {"double free", [] { hipFree(memory), hipFree(memory); }},
    {"free in use", [] { Launch(1, memory), hipFree(memory); }},
    {"unload in use", [] { Launch(1, memory), hipModuleUnload(module); }},
    {"overrun", [] { hipMemsetD32Async(memory + 4, 0, kSize / 4, stream); }},
    {"pageable argument", [] { Launch(1, &stream); }},
    {"no peer access", [] { Launch(1, AllocateOnOtherDevice()); }},
    {"wrong device", [] { hipSetDevice(1), Launch(1, memory); }},
    {"stale handle", [] { hipStreamDestroy(stream), Launch(1, memory); }},
    {"empty grid", [] { Launch(0, memory); }},
    {"huge grid", [] { Launch(1u << 31, memory); }},
    {"event in flight", RecordTwice},
};

}  // namespace

int main(int, char** arguments) {
  hipStreamCreateWithFlags(&stream, kStreamNonBlocking);
  memory = Allocate();
  LoadKernel(arguments[2]);
  for (const auto& [name, make] : kMistakes) {
    if (strcmp(name, arguments[1]) == 0) make();
  }
}
