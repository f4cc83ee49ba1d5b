// A librccl.so that moves no data, and prints each call. RCCL_STANDIN_ERROR is what it says of work under way.
#include <cstdio>
#include <cstdlib>

namespace {

struct Id {
  char bytes[128];
};

struct Group {
  int rank;
  int count;
};

int Note(const char* name, size_t count = 0, int type = 0, int detail = 0) {
  fprintf(stderr, "rccl %s %zu %d %d\n", name, count, type, detail);
  return 0;
}

int Give(int value, int* target) {
  *target = value;
  return 0;
}

int End(const char* name, Group* group) {
  delete group;
  return Note(name);
}

}  // namespace

extern "C" {

const char* ncclGetErrorString(int) { return "remote process exited"; }
int ncclGetUniqueId(Id* id) {
  *id = {"an id"};
  return 0;
}
int ncclCommInitRank(Group** group, int count, Id id, int rank) {
  *group = new Group{rank, count};
  fprintf(stderr, "rccl join '%s' as %d of %d\n", id.bytes, rank, count);
  return 0;
}
int ncclCommSplit(Group* group, int, int, Group** part, void*) {
  *part = new Group(*group);
  return Note("split");
}
int ncclCommUserRank(Group* group, int* rank) { return Give(group->rank, rank); }
int ncclCommCount(Group* group, int* count) { return Give(group->count, count); }
int ncclCommGetAsyncError(Group*, int* result) {
  const char* error = getenv("RCCL_STANDIN_ERROR");
  return Give(error ? atoi(error) : 0, result);
}
int ncclCommAbort(Group* group) { return End("abort", group); }
int ncclCommDestroy(Group* group) { return End("destroy", group); }
int ncclGroupStart() { return 0; }
int ncclGroupEnd() { return 0; }
int ncclAllGather(void*, void*, size_t count, int type, Group*, void*) { return Note("all_gather", count, type); }
int ncclAllReduce(void*, void*, size_t count, int type, int reduction, Group*, void*) {
  return Note("all_reduce", count, type, reduction);
}
int ncclBroadcast(void*, void*, size_t count, int type, int root, Group*, void*) {
  return Note("broadcast", count, type, root);
}
int ncclReduce(void*, void*, size_t count, int type, int reduction, int, Group*, void*) {
  return Note("reduce", count, type, reduction);
}
int ncclReduceScatter(void*, void*, size_t count, int type, int reduction, Group*, void*) {
  return Note("reduce_scatter", count, type, reduction);
}
int ncclSend(void*, size_t count, int type, int peer, Group*, void*) { return Note("send", count, type, peer); }
int ncclRecv(void*, size_t count, int type, int peer, Group*, void*) { return Note("receive", count, type, peer); }
}
