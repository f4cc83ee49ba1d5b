#include "channel.h"

#include <algorithm>
#include <atomic>
#include <numeric>

namespace rt::mpi {
namespace {

constexpr uint64_t kBroadcastName = 1;
constexpr uint64_t kChannelsName = 2;

struct HostChannel : rt_channel {
  static constexpr uint32_t kKind = RT_KIND_CHANNEL;

  explicit HostChannel(Group ranks)
      : rt_channel{{}, ranks.rank, static_cast<int32_t>(ranks.members.size()), Run}, group(std::move(ranks)) {}

  static rt_status* Run(rt_channel* channel, uint32_t operation, uint32_t parameter, const void* send, void* receive,
                        uint64_t element_count, const rt_run* run) {
    auto& self = *static_cast<HostChannel*>(channel);
    const Request request = {Operation::Unpack(operation),   parameter,     static_cast<const uint8_t*>(send),
                             static_cast<uint8_t*>(receive), element_count, run};
    std::lock_guard guard(self.mutex);
    return RunCollective(self.group, self.workspace, request).Leak();
  }

  const Group group;
  std::atomic<uint64_t> split_count = 0;
  std::mutex mutex;
  Workspace workspace;
};

Ref<rt_channel> MakeChannel(Group group) { return Ref<rt_channel>::Adopt(Make<HostChannel>(std::move(group)).Leak()); }

Group WholeJob(uint64_t name) {
  Group group = {name, Job::Get().rank(), std::vector<int>(Job::Get().count())};
  std::iota(group.members.begin(), group.members.end(), 0);
  return group;
}

uint64_t NextChannelName(std::string_view text) {
  static auto& mutex = *new std::mutex;
  static auto& made_counts = *new std::map<uint64_t, uint64_t>;
  uint64_t name = kChannelsName;
  for (const unsigned char character : text) name = MixName(name, character);
  std::lock_guard guard(mutex);
  return MixName(name, made_counts[name]++);
}

}  // namespace

Ref<rt_channel> CreateChannel(std::string_view name, bool is_alone) {
  return MakeChannel(is_alone ? Group{0, 0, {0}} : WholeJob(NextChannelName(name)));
}

Status SplitChannel(rt_channel* channel, int32_t color, int32_t key, Ref<rt_channel>* part) {
  if (channel->run_on_host != HostChannel::Run) return Fail(RT_INVALID_ARGUMENT, "expected a channel of a CPU device");
  auto& parent = *static_cast<HostChannel*>(channel);
  // Under a name of its own, since the parent's queued collectives may come before or after it.
  Group splitters = parent.group;
  splitters.name = MixName(splitters.name, parent.split_count++);

  struct Choice {
    int32_t color;
    int32_t key;
  };
  const Choice own = {color, key};
  std::vector<Choice> choices(splitters.members.size());
  Workspace workspace;
  RT_TRY(RunCollective(splitters, workspace,
                       {.operation = {Kind::kAllGather, Reduction::kNone, ElementType::kI32},
                        .send = reinterpret_cast<const uint8_t*>(&own),
                        .receive = reinterpret_cast<uint8_t*>(choices.data()),
                        .element_count = 2}));
  if (color < 0) return nullptr;

  std::vector<std::pair<int32_t, int>> keyed_ranks;
  for (int rank = 0; rank < parent.count; ++rank) {
    if (choices[rank].color == color) keyed_ranks.emplace_back(choices[rank].key, rank);
  }
  std::sort(keyed_ranks.begin(), keyed_ranks.end());
  Group group = {MixName(splitters.name, color), 0, {}};
  for (const auto& [its_key, rank] : keyed_ranks) {
    if (rank == parent.rank) group.rank = static_cast<int>(group.members.size());
    group.members.push_back(splitters.members[rank]);
  }
  *part = MakeChannel(std::move(group));
  return nullptr;
}

Status BroadcastBytes(uint8_t* bytes, uint64_t length) {
  static auto& mutex = *new std::mutex;
  std::lock_guard guard(mutex);
  Workspace workspace;
  const Operation broadcast = {Kind::kBroadcast, Reduction::kNone, ElementType::kU8};
  return RunCollective(WholeJob(kBroadcastName), workspace,
                       {.operation = broadcast, .send = bytes, .receive = bytes, .element_count = length});
}

}  // namespace rt::mpi
