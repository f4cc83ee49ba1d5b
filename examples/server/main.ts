// An HTTP server that embeds text with one shared model. A call stops when its client leaves.
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { parseArgs } from "node:util";
import { Embedder } from "../minilm/embedder.ts";
import { embeddingServer } from "./server.ts";

const { values } = parseArgs({ options: { device: { type: "string" }, quantized: { type: "boolean" } } });
using embedder = await Embedder.open(values.device, values);
const server = embeddingServer((texts, signal) => embedder.embed(texts, signal));
await once(server.listen(Number(process.env.PORT ?? 8080), "127.0.0.1"), "listening");
console.log(`Listening on http://127.0.0.1:${(server.address() as AddressInfo).port}/embed`);

// The requests that are running get their answers, and then the model is disposed.
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => server.close());
await once(server, "close");
