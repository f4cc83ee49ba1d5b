// Handles are numbers that are never given out twice, so a stale one is always recognized.
#pragma once

#include <map>
#include <memory>

#include "call.h"

namespace standin {

// A subclass names itself in `kKind`.
struct Object {
  virtual ~Object() = default;
  int device = current_device;
};

inline auto& objects = *new std::map<hipHandle, std::shared_ptr<Object>>;

// For what goes away with its owner, as a module's functions do.
inline hipHandle AddPart(std::shared_ptr<Object> object) {
  static uintptr_t next = uintptr_t{0x11} << 48;
  const auto handle = reinterpret_cast<hipHandle>(next += 64);
  objects[handle] = std::move(object);
  return handle;
}

template <typename T>
void Publish(std::shared_ptr<T> object, hipHandle* result) {
  hipHandle& handle = Required(result);
  handle = AddPart(std::move(object));
  CountLive(T::kKind, 1);
}

template <typename T>
std::shared_ptr<T> Find(hipHandle handle) {
  const auto entry = objects.find(handle);
  auto found = entry == objects.end() ? nullptr : std::dynamic_pointer_cast<T>(entry->second);
  if (!found) Misuse(hipErrorInvalidHandle, Format("%p is not a live %s", handle, T::kKind));
  return found;
}

template <typename T>
std::shared_ptr<T> Withdraw(hipHandle handle) {
  std::shared_ptr<T> found = Find<T>(handle);
  objects.erase(handle);
  CountLive(T::kKind, -1);
  return found;
}

template <typename T>
void RequireDevice(const T& object, int device) {
  if (object.device == device) return;
  Misuse(hipErrorInvalidHandle, Format("a %s of device %d is used on device %d", T::kKind, object.device, device));
}

// What queued work relies on: memory, a module, a graph.
struct Usable {
  int pending_uses = 0;

  void RequireIdle(const std::string& what) const {
    if (pending_uses > 0) LogViolation(what + " is released while queued work uses it");
  }
};

}  // namespace standin
