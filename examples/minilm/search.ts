// Ranks documents by how well they answer a query.
import { parseArgs } from "node:util";
import { Embedder } from "./embedder.ts";

const QUERY = "Where does a pet like to sleep?";
const DOCUMENTS = [
  "Interest rates rose sharply in the third quarter.",
  "A kitten is resting on a small rug near the door.",
  "Node.js runs JavaScript outside the browser.",
  "Most dogs nap on the sofa for much of the afternoon.",
  "Knead the dough, then let it rise for an hour.",
];

function dot(a: Float32Array, b: Float32Array): number {
  return a.reduce((sum, value, index) => sum + value * b[index], 0);
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { device: { type: "string" }, quantized: { type: "boolean" } },
});
const [query = QUERY, ...given] = positionals;
const documents = given.length > 0 ? given : DOCUMENTS;

using embedder = await Embedder.open(values.device, values);
const [wanted, ...embeddings] = await embedder.embed([query, ...documents]);
const ranking = documents.map((text, index) => ({ text, score: dot(wanted, embeddings[index]) }));

console.log(query);
for (const { text, score } of ranking.sort((a, b) => b.score - a.score)) {
  console.log(`${score.toFixed(3).padStart(7)}  ${text}`);
}
