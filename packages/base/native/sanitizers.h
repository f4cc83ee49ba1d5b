// What a sanitized build has to tell its sanitizer. In other builds these do nothing.
#pragma once

#include <cstddef>

#if defined(__has_feature)
#define RT_HAS_FEATURE(feature) __has_feature(feature)
#else
#define RT_HAS_FEATURE(feature) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || RT_HAS_FEATURE(address_sanitizer)
#include <sanitizer/asan_interface.h>
#define RT_ASAN 1
#else
#define RT_ASAN 0
#endif

#if defined(__SANITIZE_THREAD__) || RT_HAS_FEATURE(thread_sanitizer)
#define RT_TSAN 1
#else
#define RT_TSAN 0
#endif

namespace rt {

#if RT_ASAN
inline void Poison(void* memory, size_t size) { __asan_poison_memory_region(memory, size); }
inline void Unpoison(void* memory, size_t size) { __asan_unpoison_memory_region(memory, size); }
#else
inline void Poison(void*, size_t) {}
inline void Unpoison(void*, size_t) {}
#endif

}  // namespace rt
