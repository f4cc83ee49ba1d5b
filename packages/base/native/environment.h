// The slots and the error maker of one Node environment.
#pragma once

#include <node_api.h>

#include <vector>

#include "rt/object.h"

namespace rt {

class Environment : public rt_base {
 public:
  // Lives until the environment has closed and the last guard is finalized, which may come in either order.
  static Environment* Create(napi_env env);

  void SetErrorMaker(napi_value function);
  // Returns false where Node made no guard.
  bool NewSlot(uint32_t* slot, napi_value* guard);
  rt_object* Get(uint32_t slot) const { return slot < slots_.size() ? slots_[slot].object : nullptr; }
  void Set(uint32_t slot, rt_object* object, uint64_t native_size);
  void Clear(uint32_t slot);

 private:
  struct Slot {
    rt_object* object = nullptr;
    int64_t native_size = 0;
    bool has_guard = false;
  };

  explicit Environment(napi_env env);
  napi_value MakeError(const rt_status* status);
  void ReportNativeSize();
  void FreeSlot(uint32_t slot);
  void Close();
  void Release();

  napi_env env_;  // null once closed
  napi_ref error_maker_ = nullptr;
  // This object lives on while it has references: one for each slot's guard, and one until Node closes it.
  size_t references_ = 1;
  std::vector<Slot> slots_;
  std::vector<uint32_t> free_slots_;
  int64_t held_size_ = 0;
  int64_t reported_size_ = 0;
  // Since the last fall that was reported.
  bool has_found_garbage_ = false;
};

}  // namespace rt
