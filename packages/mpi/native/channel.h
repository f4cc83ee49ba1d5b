// The `rt_channel` of devices whose memory is the host's.
#pragma once

#include <string_view>

#include "collective.h"

namespace rt::mpi {

// All the job's ranks, or this one alone. The nth channel made under a name is the same channel on every rank.
Ref<rt_channel> CreateChannel(std::string_view name, bool is_alone);
// Every rank of `parent` must call it. A negative color leaves `part` null.
Status SplitChannel(rt_channel* parent, int32_t color, int32_t key, Ref<rt_channel>* part);
// Gives every rank of the job the bytes of rank 0.
Status BroadcastBytes(uint8_t* bytes, uint64_t length);

}  // namespace rt::mpi
