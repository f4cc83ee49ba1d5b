// What a sample may use without declaring it.
const { Parameters } = require("@rt/io");
const { Fence, load, tensor } = require("@rt/runtime");

const ids = (...values) => tensor(values, [1, values.length], "i64");
Object.assign(globalThis, {
  Fence,
  load,
  Parameters,
  x: tensor([1, 2, 3, 4]),
  signal: new AbortController().signal,
  packageFolder: process.cwd(),
  input_ids: ids(101, 4937, 102),
  attention_mask: ids(1, 1, 1),
  token_type_ids: ids(0, 0, 0),
});
