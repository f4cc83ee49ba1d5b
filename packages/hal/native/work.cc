#include "work.h"

#include <cinttypes>

#include "rt/interruption.h"
#include "scheduler.h"
#include "transfer.h"

namespace rt::hal {
namespace {

const char* NameOf(const rt_command& command) {
  constexpr const char* kNames[] = {"barrier", "fill", "update", "copy", "dispatch", "collective"};
  if (command.type != RT_COMMAND_DISPATCH) return kNames[command.type];
  return command.dispatch.executable->exports[command.dispatch.ordinal].name;
}

}  // namespace

Status Work::Decode(Device* device, BlockReader& reader) {
  device_ = Ref<Device>::Share(device);
  plan_ = Ref<Plan>::Share(reader.Optional<Plan>());
  if (plan_) plan_->ListOwnSources(&sources_);
  for (uint32_t places = reader.Count(3); places > 0; places--) {
    Range range{reader.Optional<Allocation>(), reader.Size(), reader.Size()};
    if (range.allocation) {
      RT_TRY(CheckRange(*range.allocation, range.offset, range.length));
      table_.push_back(Ref<Allocation>::Share(range.allocation));
    }
    sources_.push_back(range.allocation ? range : Range{});
  }
  RT_TRY(reader.Check());
  kind_ = plan_ ? WorkKind::kExecute : WorkKind::kBarrier;
  if (!plan_) return nullptr;
  if (plan_->device.get() != device) return Fail(RT_INVALID_ARGUMENT, "the command buffer was made for another device");
  return plan_->CheckTable(&sources_);
}

Status Work::SetKind(WorkKind kind, Allocation* buffer) {
  bool takes_buffer = kind == WorkKind::kAlloca || kind == WorkKind::kDealloca;
  if (kind > WorkKind::kExecute || bool(plan_) != (kind == WorkKind::kExecute) || bool(buffer) != takes_buffer) {
    return Fail(RT_INVALID_ARGUMENT, "queue operation %d got the wrong objects", int(kind));
  }
  kind_ = kind;
  buffer_ = Ref<Allocation>::Share(buffer);
  return nullptr;
}

void Work::SetLimits(const uint32_t* cancelled, uint64_t deadline) {
  run_.cancelled = cancelled;
  run_.deadline = deadline;
}

Status Work::Prepare() {
  RT_TRY(CheckInterruption(run_));
  if (kind_ == WorkKind::kAlloca) return buffer_->Commit();
  if (kind_ != WorkKind::kExecute) return nullptr;
  for (; pinned_ < sources_.size(); pinned_++) {
    if (Allocation* allocation = sources_[pinned_].allocation) RT_TRY(allocation->Pin());
  }
  ResolveBindings();
  if (device_->driver.handle_of) ResolveLocations();
  if (device_->limits.binding_alignment || device_->limits.max_binding_length) RT_TRY(CheckBindingLimits());
  run_.plan = &plan_->for_driver;
  run_.bindings = bindings_.data();
  run_.driver_state = nullptr;
  run_.profiler = recorder_ ? this : nullptr;
  record = [](rt_profiler* self, const rt_command* command, uint32_t lane, uint64_t start, uint64_t end) {
    static_cast<Work*>(self)->Record(*command, lane, start, end);
  };
  return nullptr;
}

void Work::SetRecorder(std::shared_ptr<Recorder> recorder) {
  recorder_ = std::move(recorder);
  id_ = recorder_->NewId();
}

void Work::Record(const rt_command& command, uint32_t lane, uint64_t start, uint64_t end) const {
  const bool is_transfer = command.type >= RT_COMMAND_FILL && command.type <= RT_COMMAND_COPY;
  recorder_->Add({Recorder::Kind::kKernel, NameOf(command), device_->queue->serial, lane, start, end, id_, plan_->tag,
                  uint32_t(&command - plan_->commands.data()),
                  is_transfer ? bindings_[command.first_binding].length : 0});
}

Range Work::RangeAt(uint32_t index) const { return plan_->ranges[index].In(sources_[plan_->ranges[index].source]); }

void Work::ResolveBindings() {
  bool may_need_host = false;
  resolved_sources_.clear();
  for (const auto& [allocation, offset, length] : sources_) {
    if (!allocation) {
      resolved_sources_.push_back({0, 0, nullptr, device_->driven.get()});
      continue;
    }
    may_need_host |= allocation->is_file() || !allocation->IsReachableFrom(*device_);
    const auto& [address, host] = allocation->memory();
    resolved_sources_.push_back(
        {address + offset, length, host ? host + offset : nullptr, allocation->device().driven.get()});
  }
  bindings_.resize(plan_->ranges.size());
  rt_binding* binding = bindings_.data();
  for (const auto& [source, offset, length] : plan_->ranges) {
    const rt_binding& whole = resolved_sources_[source];
    *binding++ = {whole.address + offset, length == kWhole ? whole.length - offset : length,
                  whole.host ? whole.host + offset : nullptr, whole.device};
  }
  for (uint32_t index : plan_->open_copies) bindings_[index + 1].length = bindings_[index].length;
  needs_host_ = false;
  if (!may_need_host) return;
  for (const rt_command& command : plan_->commands) needs_host_ = needs_host_ || NeedsHost(command);
}

void Work::ResolveLocations() {
  locations_.assign(bindings_.size(), {});
  for (uint32_t index = 0; index < bindings_.size(); index++) {
    Range range = RangeAt(index);
    bool is_ours = range.allocation && range.allocation->device().driver.handle_of == device_->driver.handle_of;
    if (is_ours) locations_[index] = range.allocation->LocationOf(range.offset);
  }
  run_.locations = locations_.data();
}

Status Work::CheckBindingLimits() const {
  const uint32_t alignment = std::max(device_->limits.binding_alignment, 1u);
  const uint64_t max_length = device_->limits.max_binding_length ? device_->limits.max_binding_length : UINT64_MAX;
  for (const rt_command& command : plan_->commands) {
    if (command.type != RT_COMMAND_DISPATCH) continue;
    for (uint32_t index = 0; index < command.binding_count - command.dispatch.is_indirect; index++) {
      Range range = RangeAt(command.first_binding + index);
      if (range.offset % alignment) {
        return Fail(RT_INVALID_ARGUMENT,
                    "binding %u of %s is at offset %" PRIu64 ", but its device needs a multiple of %u", index,
                    NameOf(command), range.offset, alignment);
      }
      if (range.length > max_length) {
        return Fail(RT_OUT_OF_RANGE, "binding %u of %s has %" PRIu64 " bytes, but its device takes at most %" PRIu64,
                    index, NameOf(command), range.length, max_length);
      }
    }
  }
  return nullptr;
}

bool Work::NeedsHost(const rt_command& command) const {
  for (uint32_t index = 0; index < command.binding_count; index++) {
    Range range = RangeAt(command.first_binding + index);
    if (!range.allocation || range.length == 0) continue;
    if (command.type == RT_COMMAND_COPY && range.allocation->is_file()) return true;
    if (!range.allocation->IsReachableFrom(*device_)) return true;
  }
  return false;
}

bool Work::FitsInSpareTime() const {
  if (kind_ != WorkKind::kExecute || spare_time_ == kForever) return true;
  return spare_time_ > 0 && !needs_host_ && device_->driver.is_quick(device_->driven.get(), &run_, spare_time_);
}

Status Work::Issue() {
  if (recorder_) start_ = Now();
  if (kind_ == WorkKind::kExecute) {
    Status status = needs_host_ ? RunWithHost() : ToStatus(device_->driver.issue(device_->driven.get(), &run_));
    // A kernel that faults on the zeros of a lost file is the symptom, not the cause.
    if (status) RT_TRY(End());
    if (status) return status;
    is_on_device_ = !needs_host_ && device_->is_asynchronous();
  }
  return device_->is_asynchronous() ? nullptr : End();
}

Status Work::Finish(uint64_t nanoseconds, bool* ended) {
  int has_ended = 1;
  Status status;
  if (is_on_device_) status = ToStatus(device_->driver.finish(device_->driven.get(), &run_, nanoseconds, &has_ended));
  *ended = has_ended || status;
  return has_ended && !status ? End() : status;
}

Status Work::End() {
  if (kind_ == WorkKind::kDealloca) buffer_->Deallocate();
  if (recorder_) {
    constexpr const char* kNames[] = {"barrier", "alloca", "dealloca", "turn", "execute"};
    recorder_->Add({Recorder::Kind::kQueue, kNames[int(kind_)], device_->queue->serial, 0, start_, Now()});
  }
  for (size_t index = 0; index < pinned_; index++) {
    if (Allocation* allocation = sources_[index].allocation) RT_TRY(allocation->CheckIntact());
  }
  return nullptr;
}

// Gives the driver the stretches of commands that it can run, and makes the copies between them itself.
Status Work::RunWithHost() {
  const std::vector<rt_command>& commands = plan_->commands;
  std::vector<Transfer> transfers;
  for (uint32_t at = 0; at < commands.size();) {
    uint32_t begin = at;
    while (at < commands.size() && !NeedsHost(commands[at])) at++;
    RT_TRY(RunPart(begin, at));
    transfers.clear();
    for (; at < commands.size() && NeedsHost(commands[at]); at++) {
      if (commands[at].type != RT_COMMAND_COPY) {
        return Fail(RT_INVALID_ARGUMENT,
                    "%s was given a buffer that its device cannot reach; copy it to that device first",
                    NameOf(commands[at]));
      }
      Range source = RangeAt(commands[at].first_binding);
      transfers.push_back({source, RangeAt(commands[at].first_binding + 1)});
    }
    RT_TRY(RunTransfers(transfers, &run_));
  }
  return nullptr;
}

Status Work::RunPart(uint32_t begin, uint32_t end) {
  while (begin < end && plan_->commands[begin].type == RT_COMMAND_BARRIER) begin++;
  if (begin == end) return nullptr;
  constexpr uint64_t kPatience = 1'000'000;
  const rt_driver& driver = device_->driver;
  rt_device* device = device_->driven.get();
  rt_plan part{&plan_->commands[begin], end - begin, uint32_t(bindings_.size()), 0, nullptr};
  rt_run run = run_;
  run.plan = &part;
  Status status = ToStatus(driver.issue(device, &run));
  for (int ended = !driver.finish; !status && !ended;)
    status = ToStatus(driver.finish(device, &run, kPatience, &ended));
  if (part.driver_state && driver.forget_plan) driver.forget_plan(device, &part);
  return status;
}

void Work::Release() {
  for (size_t index = 0; index < pinned_; index++) {
    if (Allocation* allocation = sources_[index].allocation) allocation->Unpin();
  }
  pinned_ = 0;
  sources_.clear();
  table_.clear();
  run_.locations = nullptr;
  plan_ = nullptr;
  buffer_ = nullptr;
  recorder_ = nullptr;
  device_ = nullptr;
}

}  // namespace rt::hal
