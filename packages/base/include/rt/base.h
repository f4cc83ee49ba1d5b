// The C interface of @rt/base. Addons share objects through it, never through C++ symbols.
#ifndef RT_BASE_H_
#define RT_BASE_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Changes when a table or struct below changes in any way other than growing at its end. Only rt_process and rt_base
// grow, and each states its size.
#define RT_BASE_ABI 1

typedef enum rt_code {
  RT_OK = 0,
  RT_CANCELLED = 1,
  RT_UNKNOWN = 2,
  RT_INVALID_ARGUMENT = 3,
  RT_DEADLINE_EXCEEDED = 4,
  RT_NOT_FOUND = 5,
  RT_ALREADY_EXISTS = 6,
  RT_PERMISSION_DENIED = 7,
  RT_RESOURCE_EXHAUSTED = 8,
  RT_FAILED_PRECONDITION = 9,
  RT_ABORTED = 10,
  RT_OUT_OF_RANGE = 11,
  RT_UNIMPLEMENTED = 12,
  RT_INTERNAL = 13,
  RT_UNAVAILABLE = 14,
  RT_DATA_LOSS = 15,
  RT_INCOMPATIBLE = 18,
} rt_code;

// Kinds from 16 belong to @rt/hal, and from 1000 to any one addon's private objects (1000 + a number of its choice).
enum { RT_KIND_STATUS = 1, RT_KIND_BYTES = 2 };

// The head of every counted object. The last release calls `destroy`, on any thread and perhaps inside a garbage
// collection: it must not call into JavaScript, or wait for a thread that may be the caller.
typedef struct rt_object {
  uint32_t references;
  uint32_t kind;
  void (*destroy)(struct rt_object*);
} rt_object;

static inline void rt_retain(rt_object* object) { __atomic_fetch_add(&object->references, 1, __ATOMIC_RELAXED); }

static inline void rt_release(rt_object* object) {
  if (__atomic_fetch_sub(&object->references, 1, __ATOMIC_ACQ_REL) == 1) object->destroy(object);
}

// A failure: immutable, and shared by counting. A function that returns one gives its caller a reference. Null is
// success.
typedef struct rt_status {
  rt_object object;
  rt_code code;
  const char* message;
} rt_status;

// Host memory, 64-byte aligned, that lives as long as the object does.
typedef struct rt_bytes {
  rt_object object;
  uint8_t* data;
  uint64_t size;
  // Mapped files only, null otherwise. Fails with DATA_LOSS once the file has been cut short. Takes nanoseconds.
  rt_status* (*check)(struct rt_bytes*);
  // Mapped files only, null otherwise. Copies from the file without making the mapping's pages resident.
  rt_status* (*read)(struct rt_bytes*, uint64_t offset, void* target, uint64_t length);
} rt_bytes;

// A signal that stopped guarded code.
#define RT_UNKNOWN_ADDRESS ((void*)UINTPTR_MAX)

typedef struct rt_fault {
  int signal;
  int is_stack_overflow;
  void* address;
  void* instruction;
} rt_fault;

// What belongs to the whole process. It is never freed, and any thread may call it.
typedef struct rt_process {
  // Never returns null: out of memory, it returns a status that says so.
  rt_status* (*make_status)(rt_code code, const char* message);

  // Memory that kernels touch: 64-byte aligned, not zeroed, far from Node's heap and between guard regions.
  // `deallocate` takes the size that was asked for.
  rt_status* (*allocate)(uint64_t size, void** memory);
  void (*deallocate)(void* memory, uint64_t size);
  // Counts one request for memory, and fails it where a test has asked for that. `allocate` does this itself; pools and
  // other allocators call it for each request that does not reach `allocate`.
  rt_status* (*admit_allocation)(uint64_t size);
  // Adds to the count of live objects in the statistics.
  void (*count_objects)(int change);

  // Runs `work(argument)` on this thread, but on a stack of at least 8 MiB with a guard below it. Returns 0, or 1 after
  // a memory fault, an illegal instruction, a division trap or a stack overflow in it: then its frames are abandoned,
  // so they must own nothing. Returns -1 where there is no memory for the stack. Makes no system call in the steady
  // state.
  int (*run_guarded)(void (*work)(void*), void* argument, rt_fault* fault);

  // For crash reports. A driver stores the name of the kernel that this thread runs in the cell, and null afterwards.
  const char** (*kernel_name_cell)(void);
  // Gives the names in all threads' cells, and returns how many. A signal handler may call it.
  size_t (*running_kernels)(const char** names, size_t max_count);

  // The fields from here on exist where rt_base's `process_size` covers them.

  // The system limits a process's memory mappings, and Node aborts where it gets none. Call this before making
  // `count` of them: it fails once rt would hold more than half. A negative count gives them back, and cannot fail.
  rt_status* (*admit_mappings)(int count);
  // Runs `work(argument)`, and then undoes any change that it made to the handlers of faults. Load and start foreign
  // libraries inside it: with a handler of theirs, a kernel's fault would end the process.
  void (*keep_fault_handlers)(void (*work)(void*), void* argument);
} rt_process;

// What belongs to one Node environment. Only its JavaScript thread may call it, during a call from JavaScript.
typedef struct rt_base {
  uint32_t abi;
  uint32_t size;  // sizeof(rt_base) as the provider knows it
  const rt_process* process;
  // What a slot holds, borrowed. Null for an empty slot or an unknown number.
  rt_object* (*slot_get)(struct rt_base*, uint32_t slot);
  // Takes over a reference, and releases it where the slot is unknown. The collector is told that the slot holds
  // `native_size` bytes until it is cleared.
  void (*slot_set)(struct rt_base*, uint32_t slot, rt_object* object, uint64_t native_size);
  // An RtError for a borrowed status, as a napi_value.
  void* (*make_error)(struct rt_base*, const rt_status* status);

  // The fields from here on exist where `size` covers them.

  uint32_t process_size;  // sizeof(rt_process) as the provider knows it
} rt_base;

#ifdef __cplusplus
}
#endif

#endif  // RT_BASE_H_
