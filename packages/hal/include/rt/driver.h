// What a driver implements. Drivers are synchronous: @rt/hal owns the queues, their threads, the semaphores and the
// memory pool, has checked every command before a driver sees it, and keeps all that a plan touches alive until it
// ends.
#ifndef RT_DRIVER_H_
#define RT_DRIVER_H_

#include "rt/base.h"

#ifdef __cplusplus
extern "C" {
#endif

// Changes when a struct below changes in any way other than growing at its end. Only rt_driver, rt_run and rt_limits
// grow. A hook past a driver's `size` counts as null, and one that the installed @rt/hal does not know is never called.
#define RT_DRIVER_ABI 1

enum { RT_KIND_DRIVER_DEVICE = 16, RT_KIND_EXECUTABLE = 17, RT_KIND_CHANNEL = 18 };

struct rt_device;
struct rt_run;

// One kernel of an executable.
typedef struct rt_export {
  const char* name;
  // The least that a dispatch must supply.
  uint32_t constant_count;
  uint32_t binding_count;
} rt_export;

// Loaded kernels. A driver makes these in its own addon, extends the struct, and keeps `device` alive from it.
typedef struct rt_executable {
  rt_object object;
  struct rt_device* device;
  uint32_t export_count;
  const rt_export* exports;
} rt_executable;

// A group of ranks, which the addon that made it extends.
typedef struct rt_channel {
  rt_object object;
  int32_t rank;
  int32_t count;
  // For devices whose memory is the host's: runs one collective to its end, or until `run` is cancelled or past its
  // deadline. Null for a channel that a driver made itself.
  rt_status* (*run_on_host)(struct rt_channel*, uint32_t operation, uint32_t parameter, const void* send, void* receive,
                            uint64_t element_count, const struct rt_run* run);
} rt_channel;

typedef enum rt_memory_kind {
  // For kernels. The host may be unable to reach it.
  RT_MEMORY_DEVICE = 0,
  // Both the host and the device reach it: pinned memory on a GPU.
  RT_MEMORY_STAGING = 1,
} rt_memory_kind;

typedef struct rt_memory {
  uint64_t address;  // as kernels see it; a multiple of 64
  uint8_t* host;     // as the host sees it, or null
} rt_memory;

// Where memory lies, for an API that names it by an object and not by an address, as Vulkan and Metal do.
typedef struct rt_location {
  void* handle;  // from `handle_of`; null for an empty binding, and for another driver's memory
  uint64_t offset;
} rt_location;

// What a device cannot go past. @rt/hal refuses all that would. A field left at 0 sets no limit.
typedef struct rt_limits {
  uint32_t size;               // sizeof(rt_limits) as @rt/hal knows it: write no field past it
  uint32_t binding_alignment;  // divides the offset of each binding of a dispatch
  uint64_t max_binding_length;
  uint64_t max_allocation_size;
} rt_limits;

// A range that a command touches, resolved anew for each run of its plan.
typedef struct rt_binding {
  uint64_t address;  // 0 for a binding that the program left empty
  uint64_t length;
  uint8_t* host;  // null where the host cannot reach it
  // Whose memory it is. Another device's only where `can_reach` said so, or for the host's memory in a copy.
  struct rt_device* device;
} rt_binding;

typedef enum rt_command_type {
  // What comes after starts once all that came before has ended. Commands with no barrier between them may overlap.
  RT_COMMAND_BARRIER = 0,
  RT_COMMAND_FILL = 1,        // bindings: target
  RT_COMMAND_UPDATE = 2,      // bindings: target
  RT_COMMAND_COPY = 3,        // bindings: source, target
  RT_COMMAND_DISPATCH = 4,    // bindings: the kernel's, then for an indirect one 12 bytes that hold the workgroup count
  RT_COMMAND_COLLECTIVE = 5,  // bindings: send, receive
} rt_command_type;

typedef struct rt_command {
  rt_command_type type;
  // Its part of the run's bindings.
  uint32_t first_binding;
  uint32_t binding_count;
  union {
    struct {
      uint64_t pattern;
      uint32_t pattern_length;  // 1, 2, 4 or 8; it divides the target's length
    } fill;
    struct {
      const uint8_t* data;  // as many bytes as the target has
    } update;
    struct {
      rt_executable* executable;
      uint32_t ordinal;
      uint32_t is_indirect;
      uint32_t workgroup_count[3];  // any may be 0, and then nothing runs
      uint32_t constant_count;
      const uint32_t* constants;
    } dispatch;
    struct {
      rt_channel* channel;
      uint32_t operation;  // kind | reduction << 8 | element type << 16, as the `hal` module numbers them
      uint32_t parameter;
      uint64_t element_count;
    } collective;
  };
} rt_command;

// Commands to run, once or many times. It does not change after it is made, but for `driver_state`.
typedef struct rt_plan {
  const rt_command* commands;
  uint32_t command_count;
  uint32_t binding_count;
  uint32_t is_reusable;
  // Null at first. The driver may keep here what it works out about the plan, and gets it back in `forget_plan`.
  void* driver_state;
} rt_plan;

// Gets the time that each command took, while a profile is being taken. Any thread may call it.
typedef struct rt_profiler {
  // Times are nanoseconds on CLOCK_MONOTONIC. `lane` numbers the thread or stream from 0.
  void (*record)(struct rt_profiler*, const rt_command* command, uint32_t lane, uint64_t start, uint64_t end);
} rt_profiler;

// One run of a plan. It stays valid until the run has ended.
typedef struct rt_run {
  rt_plan* plan;
  const rt_binding* bindings;
  // Read it atomically between pieces of work. Once it is not 0, stop soon and fail with CANCELLED.
  const uint32_t* cancelled;
  // Nanoseconds on CLOCK_MONOTONIC, or 0 for none. Past it, stop soon and fail with DEADLINE_EXCEEDED.
  uint64_t deadline;
  rt_profiler* profiler;  // or null
  // The driver's own, from `issue` until `finish`.
  void* driver_state;

  // One for each binding. It exists once @rt/hal has called the driver's `handle_of`.
  const rt_location* locations;
} rt_run;

typedef struct rt_driver {
  uint32_t abi;
  uint32_t size;  // sizeof(rt_driver) as the driver knows it

  // Any thread may call these, at once. `free` is called only when no run uses the memory.
  rt_status* (*allocate)(struct rt_device*, rt_memory_kind kind, uint64_t size, rt_memory* memory);
  void (*free)(struct rt_device*, rt_memory_kind kind, uint64_t size, rt_memory memory);
  // Copy between any host memory and device memory with no host address, and return when that is done. They are not
  // ordered with runs. Null where all memory has a host address.
  rt_status* (*upload)(struct rt_device*, uint64_t target, const void* source, uint64_t length);
  rt_status* (*download)(struct rt_device*, void* target, uint64_t source, uint64_t length);
  // Whether commands on this device may use memory of `other`, which may belong to any driver. Null means never.
  int (*can_reach)(struct rt_device*, struct rt_device* other);

  // Calls of these two on one device never overlap, but may come from different threads.
  // Whether `issue` is known to return within about `nanoseconds`, so that an event loop may call it.
  int (*is_quick)(struct rt_device*, const rt_run*, uint64_t nanoseconds);
  // Starts a run. With no `finish`, it also ends it. After a failure nothing of the run is still going on.
  rt_status* (*issue)(struct rt_device*, rt_run*);

  // For devices that work on their own, null otherwise. Their runs take effect in the order of issue, so a run may be
  // issued before those it depends on have ended. `finish` is called for each issued run, oldest first, until it sets
  // `ended`; never twice at once on one device, but perhaps during an `issue`. It waits about `nanoseconds` at most.
  // A failure also ends the run.
  rt_status* (*finish)(struct rt_device*, rt_run*, uint64_t nanoseconds, int* ended);

  // Frees a plan's `driver_state`, where that is not null. Any thread may call it, once no run uses the plan. May be
  // null.
  void (*forget_plan)(struct rt_device*, rt_plan*);

  // All the hooks from here on may be null.

  // Called once, when the device is opened.
  void (*get_limits)(struct rt_device*, rt_limits* limits);
  // Names the memory that `allocate` just gave, whose `address` then only has to be unique.
  void* (*handle_of)(struct rt_device*, rt_memory memory);
  // With `handle_of`, these take the place of `upload` and `download`.
  rt_status* (*upload_to)(struct rt_device*, rt_location target, const void* source, uint64_t length);
  rt_status* (*download_from)(struct rt_device*, void* target, rt_location source, uint64_t length);
} rt_driver;

// A driver makes these in its own addon, and extends the struct.
typedef struct rt_device {
  rt_object object;
  const rt_driver* driver;
  // Not 0 where kernels can use any host memory at its host address, as on a CPU. Such devices reach each other's
  // memory and all staging memory, and use mapped files with no copy.
  uint32_t shares_host_memory;
} rt_device;

#ifdef __cplusplus
}
#endif

#endif  // RT_DRIVER_H_
