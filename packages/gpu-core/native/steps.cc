#include "steps.h"

#include <algorithm>
#include <cstring>

namespace rt::gpu {
namespace {

constexpr uint32_t kGridWords = 3;
// How much of a fill that no memset can do is copied from the host. The GPU then doubles that until it is done.
constexpr uint64_t kFillSeedLength = 4096;

uint64_t PinnedEnds(bool source, bool target) { return (source ? 1 : 0) | (target ? 2 : 0); }

uint64_t LowBytes(uint64_t value, uint32_t count) { return count == 8 ? value : value & ((1ull << 8 * count) - 1); }

bool FitsMemset(uint64_t address, uint64_t element_size) {
  return (element_size == 1 || element_size == 2 || element_size == 4) && address % element_size == 0;
}

}  // namespace

Status StepList::Lower(const rt_device* device, const rt_run& run) {
  steps_.clear();
  words_.clear();
  payload_.clear();
  payload_words_.clear();
  reports_.clear();
  report_words_.clear();
  device_ = device;
  follows_barrier_ = true;
  for (const rt_command& command : std::span(run.plan->commands, run.plan->command_count)) {
    command_ = &command;
    const rt_binding* bindings = run.bindings + command.first_binding;
    switch (command.type) {
      case RT_COMMAND_BARRIER:
        follows_barrier_ = true;
        break;
      case RT_COMMAND_FILL:
        AddFill(bindings[0], command.fill.pattern, command.fill.pattern_length);
        break;
      case RT_COMMAND_UPDATE:
        AddUpdate(bindings[0], command.update.data, bindings[0].length);
        break;
      case RT_COMMAND_COPY:
        AddCopy(bindings[0], bindings[1]);
        break;
      case RT_COMMAND_DISPATCH:
        RT_TRY(AddDispatch(bindings));
        break;
      case RT_COMMAND_COLLECTIVE:
        Add(StepKind::kCollective, 0, {});
        break;
      default:
        return Fail(RT_UNIMPLEMENTED, "the %s driver has no command of type %d", kDriverName, command.type);
    }
  }
  return nullptr;
}

void StepList::Add(StepKind kind, uint64_t detail, std::initializer_list<uint64_t> words) {
  StepShape shape = {detail, kind, std::exchange(follows_barrier_, false)};
  steps_.push_back({shape, static_cast<uint32_t>(words_.size()), static_cast<uint32_t>(words.size()), command_, {}});
  words_.insert(words_.end(), words);
}

void StepList::AddFill(const rt_binding& target, uint64_t pattern, uint32_t pattern_length) {
  if (target.length == 0) return;
  // A pattern that repeats itself is a shorter pattern.
  uint32_t size = pattern_length;
  while (!FitsMemset(target.address, size) && LowBytes(pattern >> 4 * size, size / 2) == LowBytes(pattern, size / 2)) {
    size /= 2;
  }
  if (FitsMemset(target.address, size)) {
    return Add(StepKind::kFill, size, {target.address, LowBytes(pattern, size), target.length / size});
  }

  uint8_t seed[kFillSeedLength];
  uint64_t done = std::min(kFillSeedLength, target.length);
  for (uint64_t at = 0; at < done; at += size) std::memcpy(seed + at, &pattern, size);
  AddUpdate(target, seed, done);
  for (; done < target.length; done *= 2) {
    follows_barrier_ = true;
    Add(StepKind::kCopy, PinnedEnds(target.host, target.host),
        {target.address + done, target.address, std::min(done, target.length - done)});
  }
}

void StepList::AddUpdate(const rt_binding& target, const uint8_t* data, uint64_t length) {
  if (length == 0) return;
  if (FitsMemset(target.address, length)) {
    uint64_t value = 0;
    std::memcpy(&value, data, length);
    return Add(StepKind::kFill, length, {target.address, value, 1});
  }
  payload_words_.push_back(words_.size() + 1);
  Add(StepKind::kCopy, PinnedEnds(true, target.host), {target.address, payload_.size(), length});
  payload_.insert(payload_.end(), data, data + length);
}

void StepList::AddCopy(const rt_binding& source, const rt_binding& target) {
  if (target.length == 0) return;
  StepKind kind = source.device == device_ && target.device == device_ ? StepKind::kCopy : StepKind::kPeerCopy;
  Add(kind, PinnedEnds(source.host, target.host), {target.address, source.address, target.length});
}

Status StepList::AddDispatch(const rt_binding* bindings) {
  const auto& dispatch = command_->dispatch;
  if (dispatch.executable->device != device_) {
    return Fail(RT_INVALID_ARGUMENT, "%s was loaded for another device", NameOf(*command_).c_str());
  }
  const uint32_t* grid = dispatch.workgroup_count;
  if (!dispatch.is_indirect && (grid[0] == 0 || grid[1] == 0 || grid[2] == 0)) return nullptr;

  const Kernel& kernel = static_cast<const Executable*>(dispatch.executable)->kernel(dispatch.ordinal);
  Add(dispatch.is_indirect ? StepKind::kIndirectLaunch : StepKind::kLaunch, kernel.serial, {grid[0], grid[1], grid[2]});
  for (uint32_t i = 0; i < kernel.binding_count; i++) words_.push_back(bindings[i].address);
  words_.insert(words_.end(), dispatch.constants, dispatch.constants + kernel.constant_count);
  steps_.back().kernel = &kernel;
  steps_.back().word_count += kernel.binding_count + kernel.constant_count;
  if (kernel.is_data_check) {
    reports_.push_back(payload_.size());
    report_words_.push_back(words_.size() - 2);
    payload_.resize(payload_.size() + kReportLength);
  }
  return nullptr;
}

std::span<const uint64_t> StepList::words(std::span<const Step> steps) const {
  uint32_t first = steps.front().first_word;
  return std::span(words_).subspan(first, steps.back().first_word + steps.back().word_count - first);
}

std::span<const uint64_t> StepList::addresses(const Step& step) const {
  if (step.kernel) return std::span(words_).subspan(step.first_word + kGridWords, step.kernel->binding_count);
  return std::span(words_).subspan(step.first_word, step.shape.kind == StepKind::kFill ? 1 : 2);
}

void StepList::PlacePayload(uint64_t address) {
  for (uint32_t index : payload_words_) words_[index] += address;
  for (size_t i = 0; i < reports_.size(); i++) {
    words_[report_words_[i]] = static_cast<uint32_t>(address + reports_[i]);
    words_[report_words_[i] + 1] = (address + reports_[i]) >> 32;
  }
}

Launch StepList::LaunchOf(const Step& step) {
  uint64_t* word = words(step);
  // A 32-bit constant is the first half of its word, as the host is little-endian.
  argument_pointers_.clear();
  for (uint32_t i = kGridWords; i < step.word_count; i++) argument_pointers_.push_back(&word[i]);
  std::array<uint32_t, 3> grid;
  std::copy_n(word, kGridWords, grid.begin());
  return {step.kernel->function, grid, step.kernel->block, step.kernel->shared_bytes, argument_pointers_.data()};
}

std::string NameOf(const rt_command& command) {
  switch (command.type) {
    case RT_COMMAND_DISPATCH:
      return std::string("kernel ") + command.dispatch.executable->exports[command.dispatch.ordinal].name;
    case RT_COMMAND_FILL:
      return "a fill";
    case RT_COMMAND_UPDATE:
      return "an update";
    case RT_COMMAND_COLLECTIVE:
      return "a collective";
    default:
      return "a copy";
  }
}

}  // namespace rt::gpu
