#include "channel.h"

#include <algorithm>
#include <atomic>

#include "collective.h"
#include "device.h"

namespace rt::gpu {
namespace {

// What tells this addon's channels from those of others.
std::atomic<void (*)(rt_object*)> channel_destroyer = nullptr;

Status LoadNccl(const LibraryRequest& library, Nccl* nccl) {
  std::string opened;
  return OpenLibrary(
      library, [&](Symbols& symbols) { nccl->Bind(symbols); }, &opened);
}

}  // namespace

Channel::Channel(Device* owner, const Nccl& nccl) : rt_channel{}, owner_(Ref<Device>::Share(owner)), nccl_(nccl) {}

Channel::~Channel() {
  Entered entered(owner_->gpu);
  if (group_) nccl_.ncclCommDestroy(group_);
}

Ref<Channel> Channel::Create(Device* device, const Nccl& nccl) {
  Ref<Channel> channel = Make<Channel>(device, nccl);
  channel_destroyer = channel->object.destroy;
  return channel;
}

Channel* Channel::From(rt_channel* channel) {
  return channel->object.destroy == channel_destroyer ? static_cast<Channel*>(channel) : nullptr;
}

Status Channel::Check(int result, const char* action) const {
  if (result == 0) return nullptr;
  return Fail(RT_INTERNAL, "%s failed to %s: %s (error %d of the collectives library)", owner_->gpu.uri().c_str(),
              action, nccl_.ncclGetErrorString(result), result);
}

Status Channel::MakeId(Device* device, const LibraryRequest& library, NcclId* id) {
  Nccl nccl;
  RT_TRY(LoadNccl(library, &nccl));
  Entered entered(device->gpu);
  RT_TRY(entered.status());
  return Create(device, nccl)->Check(nccl.ncclGetUniqueId(id), "make the id of a group");
}

Status Channel::Join(Device* device, const LibraryRequest& library, const NcclId& id, int rank, int count,
                     Ref<Channel>* joined) {
  Nccl nccl;
  RT_TRY(LoadNccl(library, &nccl));
  Entered entered(device->gpu);
  RT_TRY(entered.status());
  Ref<Channel> channel = Create(device, nccl);
  void* group;
  // This loads the library's network plugins, and UCX among them installs handlers of faults.
  const auto join = [&] { return nccl.ncclCommInitRank(&group, count, id, rank); };
  RT_TRY(channel->Check(KeepingFaultHandlers(join), "join a group of ranks"));
  channel->group_ = group;
  channel->rank = rank;
  channel->count = count;
  *joined = std::move(channel);
  return nullptr;
}

Status Channel::Split(int color, int key, Ref<Channel>* result) {
  if (!nccl_.ncclCommSplit) return Fail(RT_UNIMPLEMENTED, "to split a channel takes NCCL or RCCL 2.18 or later");
  Entered entered(owner_->gpu);
  RT_TRY(entered.status());
  std::lock_guard lock(mutex_);
  if (failure_) return failure_;
  Ref<Channel> part = Create(owner_.get(), nccl_);
  void* group = nullptr;
  RT_TRY(Check(nccl_.ncclCommSplit(group_, color, key, &group, nullptr), "split a channel"));
  if (!group) return nullptr;
  part->group_ = group;
  RT_TRY(Check(nccl_.ncclCommUserRank(group, &part->rank), "split a channel"));
  RT_TRY(Check(nccl_.ncclCommCount(group, &part->count), "split a channel"));
  *result = std::move(part);
  return nullptr;
}

Status Channel::EnqueueGroup(const Gpu& gpu, Stream stream, std::span<const rt_command* const> commands,
                             const rt_binding* bindings) {
  std::vector<Channel*> channels;
  for (const rt_command* command : commands) {
    Channel* channel = From(command->collective.channel);
    if (!channel || &channel->owner_->gpu != &gpu) {
      return Fail(RT_INVALID_ARGUMENT, "a collective on %s uses a channel of another device", gpu.uri().c_str());
    }
    if (std::ranges::count(channels, channel) == 0) channels.push_back(channel);
  }
  // No abort may free a group between here and the end of the library's own grouping.
  std::vector<std::unique_lock<std::mutex>> locks;
  std::ranges::sort(channels);
  for (Channel* channel : channels) {
    locks.emplace_back(channel->mutex_);
    if (channel->failure_) return channel->failure_;
  }

  Channel& first = *channels.front();
  RT_TRY(first.Check(first.nccl_.ncclGroupStart(), "start a collective"));
  Status failure;
  for (const rt_command* command : commands) {
    failure = From(command->collective.channel)->Enqueue(stream, *command, bindings + command->first_binding);
    if (failure) break;
  }
  Status ending = first.Check(first.nccl_.ncclGroupEnd(), "start a collective");
  return failure ? failure : ending;
}

Status Channel::Enqueue(Stream stream, const rt_command& command, const rt_binding* bindings) {
  Collective collective(command, bindings[0], bindings[1], count);
  RT_TRY(collective.CheckSupported());
  if (uint64_t length = collective.LengthToZero()) {
    const Gpu& gpu = owner_->gpu;
    RT_TRY(gpu.Check(gpu.vendor().Enqueue(stream, Fill{bindings[1].address, 0, 1, length}), "start a fill"));
  }
  return Check(collective.Enqueue(nccl_, group_, stream), "start a collective");
}

void Channel::Watch(Status reason) {
  // Whoever holds the lock may be waiting for other ranks, and the next poll comes soon.
  std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || !group_) return;
  int result = 0;
  if (!reason && nccl_.ncclCommGetAsyncError(group_, &result) == 0 && result != kNcclInProgress) {
    reason = Check(result, "finish a collective");
  }
  if (!reason) return;
  nccl_.ncclCommAbort(std::exchange(group_, nullptr));
  failure_ = Fail(reason->code, "%s; its channel was aborted", reason->message);
}

Status Channel::FailureOf(const rt_plan& plan) {
  if (!channel_destroyer) return nullptr;
  for (const rt_command& command : std::span(plan.commands, plan.command_count)) {
    if (command.type != RT_COMMAND_COLLECTIVE) continue;
    Channel* channel = From(command.collective.channel);
    std::lock_guard lock(channel->mutex_);
    if (channel->failure_) return channel->failure_;
  }
  return nullptr;
}

}  // namespace rt::gpu
