/* The table through which a CPU driver reaches the kernels of @rt/kernels. */
#pragma once

#include <stdint.h>

#define RT_KERNELS_ABI 1

/* The words of the napi_type_tag that the table's external has. */
#define RT_KERNELS_TAG \
  { 0x72742f6b65726e6c, 0x5be2c47a19d08f63 }

/* What a kernel gets as its second argument. */
typedef struct rt_kernel_context {
  /* The most that share a dispatch. It guides how the work is cut, and any number gives a right result. */
  uint32_t threads;
} rt_kernel_context;

/* Returns 0, or 1 for scalars that have no meaning. It uses up to 4 MiB of stack, and no other memory of its own. */
typedef int (*rt_kernel)(void* parameters, void* context, void* reserved);

typedef struct rt_kernels {
  uint32_t abi;
  /* Null for a symbol that this release lacks. */
  rt_kernel (*find)(const struct rt_kernels* self, const char* symbol);
} rt_kernels;
