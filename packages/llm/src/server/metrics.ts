import { Counter, exponentialBuckets, Gauge, Histogram, Registry } from "prom-client";
import type { Engine } from "../engine/engine.ts";
import type { EngineStatistics } from "../engine/scheduler.ts";

/** Prometheus takes a name that ends in `_total` for a counter. */
const OF_ENGINE: Readonly<Record<keyof EngineStatistics, readonly [name: string, help: string]>> = {
  running: ["rt_sequences_running", "Answers that hold pages of the cache."],
  waiting: ["rt_sequences_waiting", "Answers that wait for pages."],
  pages: ["rt_cache_pages", "Pages of the cache."],
  usedPages: ["rt_cache_pages_used", "Pages that an answer holds."],
  steps: ["rt_steps_total", "Batches that the model has run."],
  computedTokens: ["rt_computed_tokens_total", "Tokens that the model has run on."],
  reusedTokens: ["rt_reused_tokens_total", "Tokens of prompts that were found in the cache."],
  preemptions: ["rt_preemptions_total", "Times that an answer gave up its pages."],
};

export class Metrics {
  readonly registry: Registry = new Registry();
  readonly requests: Counter<"route" | "status">;
  readonly duration: Histogram<"route">;
  readonly firstToken: Histogram;
  readonly promptTokens: Counter;
  readonly generatedTokens: Counter;

  constructor(engine: Engine | undefined) {
    const named = (name: string, help: string) => ({ name, help, registers: [this.registry] });
    const buckets = exponentialBuckets(0.005, 2, 16);
    const requests = named("rt_requests_total", "Requests that have ended. The status 499 means that the client left.");
    this.requests = new Counter({ ...requests, labelNames: ["route", "status"] });
    this.duration = new Histogram({
      ...named("rt_request_seconds", "Times of requests."),
      labelNames: ["route"],
      buckets,
    });
    this.firstToken = new Histogram({
      ...named("rt_first_token_seconds", "Times to a request's first token."),
      buckets,
    });
    this.promptTokens = new Counter(named("rt_prompt_tokens_total", "Tokens of prompts."));
    this.generatedTokens = new Counter(named("rt_generated_tokens_total", "Tokens of answers."));

    const report = (name: string, help: string, read: () => number): void => {
      const collect = (): void => {
        metric.reset();
        metric.inc(read());
      };
      const metric = new (name.endsWith("_total") ? Counter : Gauge)({ ...named(name, help), collect });
    };
    report("process_resident_memory_bytes", "Resident memory.", process.memoryUsage.rss);
    if (!engine) return;
    for (const [key, [name, help]] of Object.entries(OF_ENGINE))
      report(name, help, () => engine.statistics()[key as keyof EngineStatistics]);
  }
}
