// A group of ranks, over NCCL or RCCL.
#pragma once

#include <mutex>
#include <span>

#include "gpu.h"
#include "nccl_api.h"

namespace rt::gpu {

struct Device;

struct Channel : rt_channel {
  static constexpr uint32_t kKind = RT_KIND_CHANNEL;

  // One rank makes the id, and every rank of the group passes it to `Join`, which waits for them all.
  static Status MakeId(Device* device, const LibraryRequest& library, NcclId* id);
  static Status Join(Device* device, const LibraryRequest& library, const NcclId& id, int rank, int count,
                     Ref<Channel>* joined);
  // A rank whose color is -1 takes part, and gets no channel.
  Status Split(int color, int key, Ref<Channel>* part);

  // Null for a channel that another driver made.
  static Channel* From(rt_channel* channel);

  // Starts collectives together. The caller has entered the GPU.
  static Status EnqueueGroup(const Gpu& gpu, Stream stream, std::span<const rt_command* const> commands,
                             const rt_binding* bindings);
  // Aborts the group's work where the library has found a failure, or where there is a `reason`.
  void Watch(Status reason);
  // Why a channel that the plan uses was aborted, if one was.
  static Status FailureOf(const rt_plan& plan);

  Channel(Device* owner, const Nccl& nccl);
  ~Channel();

 private:
  static Ref<Channel> Create(Device* device, const Nccl& nccl);
  Status Check(int result, const char* action) const;
  Status Enqueue(Stream stream, const rt_command& command, const rt_binding* bindings);

  Ref<Device> owner_;
  Nccl nccl_;
  std::mutex mutex_;
  // Null after an abort.
  void* group_ = nullptr;
  Status failure_;
};

}  // namespace rt::gpu
