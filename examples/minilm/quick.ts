import { compile } from "@rt/compiler-bridge";
import { load, tensor } from "@rt/runtime";
import { hubFile, hubTokenizer } from "../support/hub.ts";

const { ids } = (await hubTokenizer("Xenova/all-MiniLM-L6-v2")).encode("The cat sat on the mat.");
const model = await load(await compile(await hubFile("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")));
const row = (values: number[]) => tensor(values, [1, ids.length], "i64");
const inputs = { input_ids: row(ids), attention_mask: row(ids.map(() => 1)), token_type_ids: row(ids.map(() => 0)) };
const tokens = (await (await model.call("main", inputs)).read()) as Float32Array;
const sum = Array.from({ length: 384 }, (_, i) => ids.reduce((total, _, token) => total + tokens[token * 384 + i], 0));
console.log(JSON.stringify(sum.map((value) => value / Math.hypot(...sum))));
