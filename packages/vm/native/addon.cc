// The functions of `VmAddon`: the work on a module's image that takes as long as the image is large.
#include "crc32.h"
#include "rt/off_loop.h"

namespace rt::vm {
namespace {

using Numbers = std::vector<uint32_t>;

napi_value ToArray(const Values& values, const Numbers& numbers) {
  std::vector<napi_value> items;
  for (const uint32_t number : numbers) items.push_back(values.MakeNumber(number));
  return values.MakeArray(items);
}

// Gives the call the numbers of `run`, or with `is_off_loop` a promise of them.
Status Start(Call& call, bool is_off_loop, std::function<Status(Numbers&)> run) {
  if (is_off_loop) return RunOffLoop<Numbers, ToArray>(call, "rt:image", std::move(run));
  Numbers numbers;
  RT_TRY(run(numbers));
  call.result = ToArray(call, numbers);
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
  return Start(call, call.Flag(2), [owner = Ref<rt_bytes>::Share(image), parts](Numbers& checksums) {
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
