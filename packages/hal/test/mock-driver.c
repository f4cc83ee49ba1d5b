// An asynchronous device that names its memory by handles, has limits, and counts what the main thread issues.
#define _GNU_SOURCE
#include <node_api.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rt/driver.h"

static const rt_process* process;
static uint32_t issued_on_main_thread;

// An address is the handle with its top bit set, so that using it as a pointer would fault.
static const uint64_t kAddressBit = 1ull << 62;

static uint8_t* at(rt_location location) { return (uint8_t*)location.handle + location.offset; }

static rt_status* allocate(rt_device* device, rt_memory_kind kind, uint64_t size, rt_memory* memory) {
  void* block = NULL;
  rt_status* status = process->allocate(size, &block);
  *memory = (rt_memory){(uint64_t)block | kAddressBit, kind == RT_MEMORY_STAGING ? block : NULL};
  return status;
}

static void* handle_of(rt_device* device, rt_memory memory) { return (void*)(memory.address & ~kAddressBit); }

static void release(rt_device* device, rt_memory_kind kind, uint64_t size, rt_memory memory) {
  process->deallocate(handle_of(device, memory), size);
}

static rt_status* upload_to(rt_device* device, rt_location target, const void* source, uint64_t length) {
  memcpy(at(target), source, length);
  return NULL;
}

static rt_status* download_from(rt_device* device, void* target, rt_location source, uint64_t length) {
  memcpy(target, at(source), length);
  return NULL;
}

static void get_limits(rt_device* device, rt_limits* limits) {
  limits->binding_alignment = 256;
  limits->max_binding_length = 1 << 20;
  limits->max_allocation_size = 1 << 30;
}

// As on a GPU, a dispatch whose size is in a buffer has to wait for the device.
static int is_quick(rt_device* device, const rt_run* run, uint64_t nanoseconds) {
  const rt_command* first = run->plan->commands;
  return run->plan->command_count == 0 || first->type != RT_COMMAND_DISPATCH || !first->dispatch.is_indirect;
}

static rt_status* issue(rt_device* device, rt_run* run) {
  if (gettid() == getpid()) issued_on_main_thread++;
  for (uint32_t index = 0; index < run->plan->command_count; index++) {
    const rt_command* command = &run->plan->commands[index];
    if (command->binding_count == 0) continue;
    const rt_location* places = run->locations + command->first_binding;
    const uint64_t length = run->bindings[command->first_binding].length;
    if (command->type == RT_COMMAND_FILL) {
      for (uint64_t done = 0; done < length; done += command->fill.pattern_length) {
        memcpy(at(places[0]) + done, &command->fill.pattern, command->fill.pattern_length);
      }
    } else if (command->type == RT_COMMAND_UPDATE && length > 0) {
      memcpy(at(places[0]), command->update.data, length);
    } else if (command->type == RT_COMMAND_COPY && length > 0) {
      memcpy(at(places[1]), at(places[0]), length);
    }
  }
  return NULL;
}

static rt_status* finish(rt_device* device, rt_run* run, uint64_t nanoseconds, int* ended) {
  *ended = 1;
  return NULL;
}

static rt_status* unreachable(void) { abort(); }

static const rt_driver kDriver = {
    RT_DRIVER_ABI,
    sizeof(rt_driver),
    .allocate = allocate,
    .free = release,
    .is_quick = is_quick,
    .issue = issue,
    .finish = finish,
    .get_limits = get_limits,
    .handle_of = handle_of,
    .upload_to = upload_to,
    .download_from = download_from,
};

// The table as it was first released. What follows its end must never be called.
static const rt_driver kFirstDriver = {
    RT_DRIVER_ABI,
    offsetof(rt_driver, get_limits),
    .allocate = allocate,
    .free = release,
    .is_quick = is_quick,
    .issue = issue,
    .get_limits = (void*)unreachable,
    .handle_of = (void*)unreachable,
};

static void destroy(rt_object* object) { free(object); }

static rt_base* read_arguments(napi_env env, napi_callback_info info, uint32_t numbers[2]) {
  size_t count = 3;
  napi_value arguments[3];
  rt_base* base = NULL;
  napi_get_cb_info(env, info, &count, arguments, NULL, NULL);
  napi_get_value_external(env, arguments[0], (void**)&base);
  for (int index = 0; index < 2; index++) napi_get_value_uint32(env, arguments[index + 1], &numbers[index]);
  process = base->process;
  return base;
}

// openDevice(baseTable, slot, hasFirstTable)
static napi_value open_device(napi_env env, napi_callback_info info) {
  uint32_t numbers[2];
  rt_base* base = read_arguments(env, info, numbers);
  rt_device* device = malloc(sizeof *device);
  *device = (rt_device){{1, RT_KIND_DRIVER_DEVICE, destroy}, numbers[1] ? &kFirstDriver : &kDriver, numbers[1]};
  base->slot_set(base, numbers[0], &device->object, 0);
  return NULL;
}

// loadExecutable(baseTable, slot, device), with one kernel that does nothing.
static napi_value load_executable(napi_env env, napi_callback_info info) {
  static const rt_export kernel = {"idle", 0, 0};
  uint32_t numbers[2];
  rt_base* base = read_arguments(env, info, numbers);
  rt_executable* executable = malloc(sizeof *executable);
  *executable =
      (rt_executable){{1, RT_KIND_EXECUTABLE, destroy}, (rt_device*)base->slot_get(base, numbers[1]), 1, &kernel};
  base->slot_set(base, numbers[0], &executable->object, 0);
  return NULL;
}

static napi_value count_issues(napi_env env, napi_callback_info info) {
  napi_value count;
  napi_create_uint32(env, issued_on_main_thread, &count);
  return count;
}

NAPI_MODULE_INIT() {
  const napi_property_descriptor functions[] = {
      {"openDevice", .method = open_device},
      {"loadExecutable", .method = load_executable},
      {"issuedOnMainThread", .method = count_issues},
  };
  napi_define_properties(env, exports, 3, functions);
  return exports;
}
