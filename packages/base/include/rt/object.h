// C++ ownership over rt/base.h. Header-only, so addons share no C++ symbol.
#pragma once

#include <cstdarg>
#include <cstdio>
#include <utility>

#include "rt/base.h"

namespace rt {

// The process-wide table, which `AttachBase` sets when the addon is initialized.
inline const rt_process* process_table = nullptr;
inline const rt_process& Process() { return *__atomic_load_n(&process_table, __ATOMIC_ACQUIRE); }

// One reference to a T, which has an rt_object named `object`.
template <typename T>
class Ref {
 public:
  Ref() = default;
  Ref(std::nullptr_t) {}
  Ref(const Ref& other) : pointer_(other.pointer_) {
    if (pointer_) rt_retain(&pointer_->object);
  }
  Ref(Ref&& other) noexcept : pointer_(other.Leak()) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(pointer_, other.pointer_);
    return *this;
  }
  ~Ref() {
    if (pointer_) rt_release(&pointer_->object);
  }

  // Takes over the caller's reference.
  static Ref Adopt(T* pointer) {
    Ref ref;
    ref.pointer_ = pointer;
    return ref;
  }
  // Makes a new reference.
  static Ref Share(T* pointer) {
    if (pointer) rt_retain(&pointer->object);
    return Adopt(pointer);
  }
  // Hands the reference to the caller.
  [[nodiscard]] T* Leak() { return std::exchange(pointer_, nullptr); }

  T* get() const { return pointer_; }
  T* operator->() const { return pointer_; }
  T& operator*() const { return *pointer_; }
  explicit operator bool() const { return pointer_ != nullptr; }

 private:
  T* pointer_ = nullptr;
};

// The base of a counted object that has no C struct of its own.
struct Object {
  rt_object object;
};

// Makes a T, whose first base (Object, or a C struct such as rt_bytes) starts with `object`, and which states its
// `kKind`.
template <typename T, typename... Arguments>
Ref<T> Make(Arguments&&... arguments) {
  T* made = new T(std::forward<Arguments>(arguments)...);
  made->object = {1, T::kKind, [](rt_object* object) {
                    delete reinterpret_cast<T*>(object);
                    Process().count_objects(-1);
                  }};
  static_assert(!__is_polymorphic(T), "a vtable pointer would come before the rt_object");
  Process().count_objects(1);
  return Ref<T>::Adopt(made);
}

// True means failure.
using Status = Ref<rt_status>;

[[gnu::format(printf, 2, 3), gnu::cold]] inline Status Fail(rt_code code, const char* format, ...) {
  char message[2048];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  return Status::Adopt(Process().make_status(code, message));
}

inline Status ToStatus(Status status) { return status; }
inline Status ToStatus(rt_status* status) { return Status::Adopt(status); }

// Calls `work`, which loads or starts a foreign library, and keeps that from taking over the handling of faults.
template <typename Work>
auto KeepingFaultHandlers(Work work) {
  decltype(work()) result{};
  auto call = [&] { result = work(); };
  Process().keep_fault_handlers([](void* argument) { (*static_cast<decltype(call)*>(argument))(); }, &call);
  return result;
}

// Returns from a function of type Status where `expression`, a Status or an owned rt_status*, is a failure.
#define RT_TRY(expression)                                                       \
  do {                                                                           \
    if (::rt::Status rt_failure = ::rt::ToStatus(expression)) return rt_failure; \
  } while (false)

}  // namespace rt
