// A third party's driver, in C against the published headers alone: host memory, and no kernels.
#include "rt/driver.h"

#include <node_api.h>
#include <stdlib.h>
#include <string.h>

static const rt_process* process;

static rt_status* allocate(rt_device* device, rt_memory_kind kind, uint64_t size, rt_memory* memory) {
  void* host = NULL;
  rt_status* status = process->allocate(size, &host);
  *memory = (rt_memory){(uint64_t)host, host};
  return status;
}

static void release(rt_device* device, rt_memory_kind kind, uint64_t size, rt_memory memory) {
  process->deallocate(memory.host, size);
}

static int is_quick(rt_device* device, const rt_run* run, uint64_t nanoseconds) { return 0; }

static rt_status* issue(rt_device* device, rt_run* run) {
  for (uint32_t index = 0; index < run->plan->command_count; index++) {
    const rt_command* command = &run->plan->commands[index];
    const rt_binding* ranges = run->bindings + command->first_binding;
    if (command->type == RT_COMMAND_BARRIER || ranges[0].length == 0) continue;
    if (command->type == RT_COMMAND_FILL) {
      for (uint64_t at = 0; at < ranges[0].length; at += command->fill.pattern_length) {
        memcpy(ranges[0].host + at, &command->fill.pattern, command->fill.pattern_length);
      }
    } else if (command->type == RT_COMMAND_UPDATE) {
      memcpy(ranges[0].host, command->update.data, ranges[0].length);
    } else if (command->type == RT_COMMAND_COPY) {
      memcpy(ranges[1].host, ranges[0].host, ranges[0].length);
    } else {
      return process->make_status(RT_UNIMPLEMENTED, "this device only moves bytes");
    }
  }
  return NULL;
}

static void destroy(rt_object* device) { free(device); }

// openDevice(baseTable, slot, abi), where `abi` may pretend that this was built for another interface.
static napi_value open_device(napi_env env, napi_callback_info info) {
  size_t count = 3;
  napi_value arguments[3];
  rt_base* base = NULL;
  uint32_t slot = 0;
  uint32_t abi = RT_DRIVER_ABI;
  napi_get_cb_info(env, info, &count, arguments, NULL, NULL);
  napi_get_value_external(env, arguments[0], (void**)&base);
  napi_get_value_uint32(env, arguments[1], &slot);
  napi_get_value_uint32(env, arguments[2], &abi);
  process = base->process;

  struct {
    rt_device device;
    rt_driver driver;
  }* made = malloc(sizeof *made);
  made->driver =
      (rt_driver){abi, sizeof(rt_driver), .allocate = allocate, .free = release, .is_quick = is_quick, .issue = issue};
  made->device = (rt_device){{1, RT_KIND_DRIVER_DEVICE, destroy}, &made->driver, .shares_host_memory = 1};
  base->slot_set(base, slot, &made->device.object, 0);
  return NULL;
}

NAPI_MODULE_INIT() {
  napi_value function;
  napi_create_function(env, "openDevice", NAPI_AUTO_LENGTH, open_device, NULL, &function);
  napi_set_named_property(env, exports, "openDevice", function);
  return exports;
}
