// The routes of the server, and who may use them.
import { createHash, timingSafeEqual } from "node:crypto";
import { unescape } from "node:querystring";
import { Refusal } from "../check.ts";
import type { Embedder } from "../embeddings/embedder.ts";
import type { Engine } from "../engine/engine.ts";
import { complete } from "./completions.ts";
import { CHAT, type Dialect, TEXT } from "./dialects.ts";
import { embed } from "./embeddings.ts";
import { ApiError, toApiError } from "./errors.ts";
import type { Exchange } from "./exchange.ts";
import { Metrics } from "./metrics.ts";
import {
  checkChatRequest,
  checkCompletionRequest,
  checkEmbeddingsRequest,
  type CompletionRequest,
} from "./requests.ts";

export interface ApiOptions {
  /** Answers completions. The caller keeps it, and disposes it after the server has closed. */
  readonly engine?: Engine;
  /** Answers embeddings, likewise. */
  readonly embedder?: Embedder;
  /** What the list of models calls the two. */
  readonly engineName?: string;
  readonly embedderName?: string;
  /** Refuses a request that names another model. By default it is answered all the same. */
  readonly checksNames?: boolean;
  /** Every route under /v1 then needs it as a bearer token. */
  readonly apiKey?: string;
  /** The default is 4 MiB. */
  readonly maxBodyBytes?: number;
  /** The most answers that may run or wait at once, where each choice and each request for embeddings is one. The default is 256. */
  readonly maxQueue?: number;
  /** Hears of each failure that is not the client's fault. The default is `console.error`. */
  readonly onError?: (error: unknown) => void;
}

type Route = readonly [method: "GET" | "POST", handle: (exchange: Exchange, path: string) => Promise<void> | void];

const MODEL_PATH = "/v1/models/";
const CLIENT_LEFT = 499;

const digestOf = (text: string): Buffer => createHash("sha256").update(text).digest();

export class Api {
  /** Whether new work is refused. */
  isDraining: boolean = false;
  readonly #metrics: Metrics;
  readonly #names: Readonly<Record<"engine" | "embedder", string>>;
  readonly #created = Math.floor(Date.now() / 1000);
  #queued = 0;

  readonly #routes = new Map<string, Route>([
    ["/health", ["GET", (exchange) => exchange.sendJson({ status: "ok" })]],
    ["/metrics", ["GET", (exchange) => this.#sendMetrics(exchange)]],
    ["/v1/models", ["GET", (exchange) => exchange.sendJson({ object: "list", data: this.#models() })]],
    [MODEL_PATH, ["GET", (exchange, path) => this.#sendModel(exchange, path.slice(MODEL_PATH.length))]],
    ["/v1/chat/completions", ["POST", (exchange) => this.#complete(exchange, checkChatRequest, CHAT)]],
    ["/v1/completions", ["POST", (exchange) => this.#complete(exchange, checkCompletionRequest, TEXT)]],
    ["/v1/embeddings", ["POST", (exchange) => this.#embed(exchange)]],
  ]);

  constructor(private readonly options: ApiOptions) {
    this.#metrics = new Metrics(options.engine);
    this.#names = { engine: options.engineName ?? "model", embedder: options.embedderName ?? "embeddings" };
  }

  /** It never rejects. */
  async handle(exchange: Exchange): Promise<void> {
    const [path] = (exchange.request.url ?? "").split("?");
    const key = path.startsWith(MODEL_PATH) ? MODEL_PATH : path;
    const [method, handle] = this.#routes.get(key) ?? [];
    let status = 200;
    try {
      if (this.isDraining) throw new ApiError(503, "shutting_down", "the server is shutting down");
      if (path.startsWith("/v1/")) this.#checkKey(exchange);
      if (!handle) throw new ApiError(404, "unknown_url", `there is no ${path.slice(0, 200)}; the API is under /v1`);
      if (exchange.request.method?.replace("HEAD", "GET") !== method)
        throw new ApiError(405, "invalid_method", `${key} takes ${method}`);
      await handle(exchange, path);
    } catch (error) {
      const failure = toApiError(error);
      status = exchange.signal.aborted || exchange.request.socket.destroyed ? CLIENT_LEFT : failure.status;
      if (status === 500) (this.options.onError ?? console.error)(error);
      if (status !== CLIENT_LEFT) exchange.fail(failure);
    }
    const route = handle ? key : "other";
    this.#metrics.requests.inc({ route, status });
    this.#metrics.duration.observe({ route }, (performance.now() - exchange.startedAt) / 1000);
  }

  #checkKey({ request }: Exchange): void {
    const { apiKey } = this.options;
    const [, given = ""] = /^Bearer +(.*)$/i.exec(request.headers.authorization ?? "") ?? [];
    if (apiKey === undefined || timingSafeEqual(digestOf(given), digestOf(apiKey))) return;
    throw new ApiError(
      401,
      "invalid_api_key",
      given ? "the API key is wrong" : 'send the API key as "Authorization: Bearer KEY"',
    );
  }

  #models(): { id: string }[] {
    const kinds = (["engine", "embedder"] as const).filter((kind) => this.options[kind]);
    return kinds.map((kind) => ({ id: this.#names[kind], object: "model", created: this.#created, owned_by: "rt" }));
  }

  #sendModel(exchange: Exchange, name: string): void {
    const model = this.#models().find(({ id }) => id === unescape(name));
    if (!model) throw new ApiError(404, "model_not_found", `there is no model ${name.slice(0, 200)}`, "model");
    exchange.sendJson(model);
  }

  async #sendMetrics(exchange: Exchange): Promise<void> {
    const { registry } = this.#metrics;
    exchange.send(await registry.metrics(), registry.contentType);
  }

  #find<Kind extends "engine" | "embedder">(kind: Kind, name: string | undefined): NonNullable<ApiOptions[Kind]> {
    const model = this.options[kind];
    const isOther = this.options.checksNames && name !== undefined && name !== this.#names[kind];
    if (model && !isOther) return model;
    const purpose = kind === "engine" ? "completions" : "embeddings";
    const has = model ? `only the model "${this.#names[kind]}"` : "no model";
    throw new ApiError(404, "model_not_found", `this server has ${has} for ${purpose}`, "model");
  }

  #readJson(exchange: Exchange): Promise<unknown> {
    return exchange.readJson(this.options.maxBodyBytes ?? 4 << 20);
  }

  async #inQueue(places: number, work: () => Promise<void>): Promise<void> {
    const { maxQueue = 256 } = this.options;
    if (places > maxQueue)
      throw new Refusal("INVALID_ARGUMENT", `the request is for ${places} answers, but the limit is ${maxQueue}`, "n");
    if (this.#queued + places > maxQueue)
      throw new ApiError(429, "rate_limit_exceeded", "the server's queue is full; try again later");
    this.#queued += places;
    try {
      await work();
    } finally {
      this.#queued -= places;
    }
  }

  async #complete(
    exchange: Exchange,
    checkRequest: (body: unknown) => CompletionRequest,
    dialect: Dialect,
  ): Promise<void> {
    const request = checkRequest(await this.#readJson(exchange));
    const completer = {
      engine: this.#find("engine", request.model),
      model: this.#names.engine,
      metrics: this.#metrics,
    };
    await this.#inQueue(request.prompts.length * request.choices, () =>
      complete(request, dialect, exchange, completer),
    );
  }

  async #embed(exchange: Exchange): Promise<void> {
    const request = checkEmbeddingsRequest(await this.#readJson(exchange));
    const embedder = this.#find("embedder", request.model);
    await this.#inQueue(1, () => embed(request, exchange, embedder, this.#names.embedder));
  }
}
