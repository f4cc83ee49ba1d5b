// The addon's state in one Node environment, and the shape of the functions that src/native.ts calls.
#pragma once

#include <initializer_list>

#include "rt/binding.h"
#include "scheduler.h"

namespace rt::hal {

struct Environment {
  rt_base* base = nullptr;
  std::span<double> block;
  napi_ref block_owner = nullptr;
  napi_threadsafe_function on_progress = nullptr;
  bool keeps_node_alive = false;
  std::shared_ptr<Scheduler> scheduler;
  std::shared_ptr<Recorder> recorder;
  // Reused by work that runs at once, so that it allocates nothing.
  Work immediate_work;
};

// A call whose arguments and answers are numbers in the shared block, which is faster than the `Call` of rt/call.h.
struct BlockCall {
  napi_env env;
  Environment& environment;
  BlockReader reader;
  napi_value argument;
  napi_value result = nullptr;

  // Leaves numbers at the start of the block.
  void Answer(std::initializer_list<double> numbers) { std::ranges::copy(numbers, environment.block.begin()); }
  void ReturnError(const Status& status) {
    if (status) result = static_cast<napi_value>(environment.base->make_error(environment.base, status.get()));
  }
};

struct Function {
  const char* name;
  Status (*body)(BlockCall&);
};

std::span<const Function> MemoryFunctions();
std::span<const Function> QueueFunctions();

}  // namespace rt::hal
