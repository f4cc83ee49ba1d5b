import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";

/** Stops with an error once `signal` aborts. */
export type Embed = (texts: readonly string[], signal: AbortSignal) => Promise<Float32Array[]>;

const MAX_BYTES = 1 << 20;

class BadRequest extends Error {}

async function readTexts(request: IncomingMessage): Promise<string[]> {
  const parts: Buffer[] = [];
  let size = 0;
  for await (const part of request as AsyncIterable<Buffer>) {
    size += part.length;
    if (size <= MAX_BYTES) parts.push(part);
  }
  if (size > MAX_BYTES) throw new BadRequest(`a request has at most ${MAX_BYTES} bytes, but this has ${size}`);
  let texts: unknown;
  try {
    texts = JSON.parse(Buffer.concat(parts).toString());
  } catch {
    throw new BadRequest("the body is not JSON");
  }
  if (Array.isArray(texts) && texts.every((text) => typeof text === "string")) return texts;
  throw new BadRequest("expected an array of strings");
}

function reply(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

/** Answers `POST /embed`, whose body is a JSON array of texts, with their vectors. */
export function embeddingServer(embed: Embed): Server {
  const server = createServer(async (request, response) => {
    const client = new AbortController();
    response.on("close", () => {
      client.abort();
      // While the server shuts down, a connection that has had its answer is not kept for another.
      if (!server.listening) server.closeIdleConnections();
    });
    if (request.method !== "POST" || request.url !== "/embed")
      return reply(response, 404, { error: "use POST /embed" });
    try {
      const vectors = await embed(await readTexts(request), client.signal);
      reply(
        response,
        200,
        vectors.map((vector) => [...vector]),
      );
    } catch (error) {
      if (!client.signal.aborted)
        reply(response, error instanceof BadRequest ? 400 : 500, { error: (error as Error).message });
    }
  });
  return server;
}
