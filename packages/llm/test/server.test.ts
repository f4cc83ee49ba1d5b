import { connect } from "node:net";
import { setTimeout } from "node:timers/promises";
import { type Engine, openEngine, type Server, type ServerOptions, startServer } from "@rt/llm";
import OpenAI from "openai";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { scratchFolder } from "../../../test/support/files.ts";
import { casesOf, collect } from "../../../test/support/llm/answers.ts";
import { writeCheckpoint } from "../../../test/support/llm/checkpoints.ts";

const folder = writeCheckpoint(scratchFolder()("model"), "llama2", { max_position_embeddings: 32_768 });
const messages = [{ role: "user" as const, content: "Hello" }];
const SHORT = { model: "toy", messages, temperature: 0, max_tokens: 12, logit_bias: { 258: -100 } };
/** It would take minutes. */
const ENDLESS = { ...SHORT, max_tokens: 32_000, stream: true as const };

let engine: Engine;
beforeAll(async () => {
  engine = await openEngine(folder, { pages: 2048 });
  return () => engine.dispose();
});

async function serve(options: ServerOptions = {}): Promise<[OpenAI, Server]> {
  const server = await startServer({ engine, engineName: "toy", port: 0, ...options });
  onTestFinished(() => server.close({ signal: AbortSignal.abort() }));
  return [new OpenAI({ baseURL: `${server.url}/v1`, apiKey: "secret", maxRetries: 0 }), server];
}

const untilIdle = (): Promise<void> =>
  vi.waitFor(() => expect(engine.statistics()).toMatchObject({ usedPages: 0, waiting: 0 }), 10_000);

describe("OpenAI's client", () => {
  test("gets the engine's answer to a chat, whole and streamed", async () => {
    const [client, { url }] = await serve();
    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
    const tokens = await collect(engine, messages, {
      temperature: 0,
      maxTokens: 12,
      logprobs: 2,
      logitBias: SHORT.logit_bias,
    });
    const request = { ...SHORT, logprobs: true, top_logprobs: 2, stop: null, user: "someone" };
    const whole = await client.chat.completions.create(request);
    const streamed = await client.chat.completions
      .stream({ ...request, stream_options: { include_usage: true } })
      .finalChatCompletion();
    for (const {
      choices: [choice],
      usage,
      model,
    } of [whole, streamed]) {
      expect(choice).toMatchObject({
        message: { role: "assistant", content: tokens.map(({ text }) => text).join("") },
        finish_reason: "length",
      });
      expect(choice.logprobs?.content?.map(({ logprob, top_logprobs }) => [logprob, top_logprobs.length])).toEqual(
        tokens.map(({ logprob }) => [logprob, 2]),
      );
      expect([model, usage]).toEqual(["toy", { prompt_tokens: 24, completion_tokens: 12, total_tokens: 36 }]);
    }
  });

  test("gets a completion for each prompt and choice", async () => {
    const [client] = await serve();
    const cases = casesOf("llama2").slice(1, 3);
    const request = {
      model: "any",
      prompt: cases.map(({ ids }) => ids),
      n: 2,
      temperature: 0,
      return_token_ids: true,
      logprobs: 1,
    };
    const { choices } = await client.completions.create(request);
    expect(choices).toMatchObject(
      [0, 0, 1, 1].map((at, index) => ({ index, token_ids: cases[at].expected.slice(0, 16) })),
    );
    expect(choices[0].logprobs?.token_logprobs).toHaveLength(16);

    const letters = {
      model: "toy",
      prompt: "Say: ",
      echo: true,
      logit_bias: { 97: 100 },
      max_tokens: 3,
      stream: true as const,
    };
    const pieces = [];
    for await (const chunk of await client.completions.create(letters)) pieces.push(chunk.choices[0].text);
    expect(pieces).toEqual(["Say: a", "a", "a"]);
  });

  test("gets seeded choices that differ, and the same ones again", async () => {
    const [client] = await serve();
    const ask = async (): Promise<unknown[]> =>
      (await client.chat.completions.create({ ...SHORT, temperature: 1, seed: 4, n: 2 })).choices.map(
        ({ message }) => message.content,
      );
    const first = await ask();
    expect(first[0]).not.toBe(first[1]);
    expect(await ask()).toEqual(first);
  });

  test("lists the models", async () => {
    const [client] = await serve({ engineName: "owner/toy" });
    expect((await client.models.list()).data).toMatchObject([{ id: "owner/toy", object: "model" }]);
    expect((await client.models.retrieve("owner/toy")).id).toBe("owner/toy");
    await expect(client.models.retrieve("other")).rejects.toBeInstanceOf(OpenAI.NotFoundError);
  });

  test.each<[object, object]>([
    [{ max_tokens: 32_768 }, { status: 400, code: "context_length_exceeded" }],
    [
      { messages: [{ role: "user", content: "x".repeat(40_000) }], stream: true },
      { status: 400, code: "context_length_exceeded" },
    ],
    [{ messages: [{ role: "user", content: "x".repeat(2_000_000) }] }, { status: 413, code: "request_too_large" }],
    [{ messages: [] }, { status: 400, param: "messages", type: "invalid_request_error" }],
    [{ messages: [{ role: "user", content: [{ type: "image_url" }] }] }, { status: 400, param: "messages.0.content" }],
    [{ messages: [{ role: "tool", content: "" }] }, { status: 400, message: expect.stringContaining("no tools here") }],
    [{ temperature: 3 }, { status: 400, param: "temperature" }],
    [
      { logit_bias: { 99999: 1 }, stream: true },
      { status: 400, message: expect.stringContaining("is 99999") },
    ],
    [{ tools: [{ type: "function" }] }, { status: 400, code: "unsupported_parameter", param: "tools" }],
    [{ n: 5 }, { status: 400, param: "n" }],
    [{ model: "other" }, { status: 404, code: "model_not_found" }],
  ])("hears why request %# is refused", async (changes, error) => {
    const [client] = await serve({ maxBodyBytes: 100_000, maxQueue: 4, checksNames: true });
    await expect(client.chat.completions.create({ ...SHORT, ...changes })).rejects.toMatchObject(error);
    expect((await client.chat.completions.create(SHORT)).choices).toHaveLength(1);
  });
});

test("other wrong requests get OpenAI's errors too", async () => {
  const [, { url }] = await serve({ maxBodyBytes: 1000 });
  const outcomeOf = async (path: string, body?: RequestInit["body"]): Promise<unknown> => {
    const response = await fetch(url + path, { method: body ? "POST" : "GET", body, duplex: "half" });
    return [response.status, ((await response.json()) as { error: { code: string } }).error.code];
  };
  expect(await outcomeOf("/v1/completions", "{")).toEqual([400, "invalid_json"]);
  expect(await outcomeOf("/v1/completions", "null")).toEqual([400, "invalid_value"]);
  expect(await outcomeOf("/v1/completions", '\ufeff{"prompt":[[1],[1,272]],"stream":true}')).toEqual([
    400,
    "invalid_value",
  ]);
  expect(await outcomeOf("/v1/completions", new Blob([" ".repeat(200_000)]).stream())).toEqual([
    413,
    "request_too_large",
  ]);
  expect(await outcomeOf("/v1/completions")).toEqual([405, "invalid_method"]);
  expect(await outcomeOf("/completions")).toEqual([404, "unknown_url"]);
  expect(await outcomeOf("/v1/embeddings", '{"input":"a"}')).toEqual([404, "model_not_found"]);
});

test("an API key guards all but health and metrics", async () => {
  const [client, { url }] = await serve({ apiKey: "secret" });
  await client.chat.completions.create(SHORT);
  await expect(client.withOptions({ apiKey: "secre" }).models.list()).rejects.toBeInstanceOf(
    OpenAI.AuthenticationError,
  );
  expect([(await fetch(`${url}/v1/models`)).status, (await fetch(`${url}/health`)).status]).toEqual([401, 200]);
  const lines = (await (await fetch(`${url}/metrics`)).text()).split("\n");
  const expected = [
    'rt_requests_total{route="/v1/models",status="401"} 2',
    "rt_generated_tokens_total 12",
    "rt_first_token_seconds_count 1",
    "rt_cache_pages 2048",
  ];
  expect(lines).toEqual(expect.arrayContaining(expected));
  await expect(startServer({ engine, apiKey: "" })).rejects.toThrow('"apiKey"');
});

test("a full queue refuses, and a client that leaves frees its place and its pages", async () => {
  const [client] = await serve({ maxQueue: 2 });
  const controller = new AbortController();
  const waiting = client.chat.completions
    .create({ ...ENDLESS, stream: false }, { signal: controller.signal })
    .catch(() => {});
  const stream = await client.chat.completions.create(ENDLESS);
  await vi.waitFor(() => expect(engine.statistics().running).toBe(2), 10_000);
  await expect(client.chat.completions.create(SHORT)).rejects.toBeInstanceOf(OpenAI.RateLimitError);
  stream.controller.abort();
  controller.abort();
  await Promise.all([waiting, untilIdle()]);
  await client.chat.completions.create(SHORT);
});

test("a client that pipelines two requests and leaves stops both", async () => {
  const [, { url }] = await serve();
  const body = JSON.stringify(ENDLESS);
  const socket = connect(Number(new URL(url).port), "127.0.0.1");
  socket.write(
    `POST /v1/chat/completions HTTP/1.1\r\nHost: a\r\nContent-Length: ${body.length}\r\n\r\n${body}`.repeat(2),
  );
  await vi.waitFor(() => expect(engine.statistics().running).toBe(2), 10_000);
  socket.destroy();
  await untilIdle();
});

test("closing lets the answers under way end, until its signal cuts them off", async () => {
  const [client, server] = await serve();
  const streams = await Promise.all(
    [300, 32_000].map((max_tokens) => client.chat.completions.create({ ...ENDLESS, max_tokens })),
  );
  const controller = new AbortController();
  const closed = server.close({ signal: controller.signal }).then(() => "closed");
  await expect(client.models.list()).rejects.toThrow();
  const reasons = [];
  for await (const { choices } of streams[0]) reasons.push(choices[0].finish_reason);
  expect([reasons.length, reasons.at(-1)]).toEqual([301, "length"]);
  expect(await Promise.race([closed, setTimeout(20, "open")])).toBe("open");
  controller.abort();
  await Promise.all([closed, untilIdle()]);
});

test("a failure in the middle of a stream reaches the client and the log", async () => {
  const [own, onError] = [await openEngine(folder, { pages: 2048 }), vi.fn()];
  const [client] = await serve({ engine: own, onError });
  const read = async (): Promise<void> => {
    for await (const _ of await client.chat.completions.create(ENDLESS)) own.dispose();
  };
  await expect(read()).rejects.toMatchObject({ type: "server_error" });
  expect(onError).toHaveBeenCalledOnce();
});
