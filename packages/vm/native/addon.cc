// The functions of `VmAddon`: the work on a module's image that takes as long as the image is large.
#include <functional>
#include <memory>
#include <vector>

#include "crc32.h"
#include "rt/call.h"

namespace rt::vm {
namespace {

// Work that holds its own references, and so can run on any thread.
struct Job {
  std::function<Status(std::vector<uint32_t>& numbers)> run;
  rt_base* base;
  std::vector<uint32_t> numbers = {};
  Status failure = {};
  napi_deferred deferred = nullptr;
  napi_async_work work = nullptr;
};

napi_value ToArray(napi_env env, const std::vector<uint32_t>& numbers) {
  napi_value array = nullptr, number = nullptr;
  napi_create_array_with_length(env, numbers.size(), &array);
  for (size_t index = 0; index < numbers.size(); index++) {
    napi_create_uint32(env, numbers[index], &number);
    napi_set_element(env, array, index, number);
  }
  return array;
}

void Execute(napi_env, void* argument) {
  Job& job = *static_cast<Job*>(argument);
  job.failure = job.run(job.numbers);
}

void Settle(napi_env env, napi_status, void* argument) {
  const std::unique_ptr<Job> job(static_cast<Job*>(argument));
  napi_delete_async_work(env, job->work);
  job->run = nullptr;
  // A worker that is being terminated runs no JavaScript, and its table of @rt/base may be gone.
  napi_value global, value;
  if (napi_get_global(env, &global) != napi_ok || napi_get_named_property(env, global, "Array", &value) != napi_ok)
    return;
  if (!job->failure) {
    napi_resolve_deferred(env, job->deferred, ToArray(env, job->numbers));
  } else if (void* error = job->base->make_error(job->base, job->failure.get())) {
    napi_reject_deferred(env, job->deferred, static_cast<napi_value>(error));
  }
}

// Gives the call the job's numbers, or with `is_off_loop` a promise of them.
Status Start(Call& call, bool is_off_loop, decltype(Job::run) run) {
  std::unique_ptr<Job> job(new Job{std::move(run), call.base});
  if (!is_off_loop) {
    RT_TRY(job->run(job->numbers));
    call.result = ToArray(call.env, job->numbers);
    return nullptr;
  }
  napi_value name = nullptr;
  napi_create_string_utf8(call.env, "rt:image", NAPI_AUTO_LENGTH, &name);
  if (napi_create_promise(call.env, &job->deferred, &call.result) != napi_ok ||
      napi_create_async_work(call.env, nullptr, name, Execute, Settle, job.get(), &job->work) != napi_ok ||
      napi_queue_async_work(call.env, job->work) != napi_ok) {
    return Fail(RT_UNAVAILABLE, "Node took no work for its thread pool");
  }
  job.release();
  return nullptr;
}

Status CheckIntact(rt_bytes& bytes) { return bytes.check ? ToStatus(bytes.check(&bytes)) : nullptr; }

Status Copy(Call& call) {
  rt_bytes *source = nullptr, *target = nullptr;
  RT_TRY(call.Bytes(0, &source));
  RT_TRY(call.Bytes(1, &target));
  if (source->size != target->size) return Fail(RT_OUT_OF_RANGE, "an image and its copy differ in size");
  return Start(call, call.Flag(2), [from = Ref<rt_bytes>::Share(source), to = Ref<rt_bytes>::Share(target)](auto&) {
    std::copy_n(from->data, to->size, to->data);
    return CheckIntact(*from);
  });
}

Status Checksum(Call& call) {
  rt_bytes* image = nullptr;
  std::span<const double> bounds;
  RT_TRY(call.Array(1, napi_float64_array, &bounds));
  RT_TRY(call.Bytes(0, &image));
  std::vector<std::span<const uint8_t>> parts;
  for (; bounds.size() >= 2; bounds = bounds.subspan(2)) {
    const double offset = bounds[0], length = bounds[1];
    if (!(offset >= 0 && length >= 0 && offset + length <= image->size)) {
      return Fail(RT_OUT_OF_RANGE, "a part to check lies outside its image");
    }
    parts.emplace_back(image->data + static_cast<size_t>(offset), static_cast<size_t>(length));
  }
  return Start(call, call.Flag(2), [owner = Ref<rt_bytes>::Share(image), parts](std::vector<uint32_t>& checksums) {
    for (const auto part : parts) checksums.push_back(Crc32(part));
    return CheckIntact(*owner);
  });
}

void Export(napi_env env, napi_value exports, rt_base* base) {
  Define<Copy>(env, exports, base, "copy");
  Define<Checksum>(env, exports, base, "checksum");
}

}  // namespace
}  // namespace rt::vm

NAPI_MODULE_INIT() { return rt::DefineInitialize<rt::vm::Export>(env, exports, "@rt/vm"); }
