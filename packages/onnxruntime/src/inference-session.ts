// onnxruntime-common's sessions, which check a caller's arguments, on a back end that is rt.
import * as common from "onnxruntime-common";
import { SessionHandler } from "./handler.ts";

type Options = common.InferenceSession.SessionOptions;

/** Under a name of its own and no priority, so that an onnxruntime-node in the same process keeps its sessions. */
const BACKEND = `rt in ${import.meta.dirname}`;
const GIVEN = Symbol("the caller's options");

common.registerBackend(
  BACKEND,
  {
    init: async () => {},
    createInferenceSessionHandler: (source, options) =>
      SessionHandler.create(source, (options as { [GIVEN]: Options })[GIVEN]),
  },
  -1,
);

/** The options come last, after the source and perhaps a range of it. */
function create(source: unknown, ...rest: unknown[]): Promise<common.InferenceSession> {
  const range = rest.filter((each) => typeof each === "number");
  const options = rest.findLast((each) => each !== undefined && typeof each !== "number") ?? {};
  if (typeof options !== "object") return Promise.reject(new TypeError("'options' must be an object."));
  const ours = { executionProviders: [BACKEND], [GIVEN]: options };
  if (range.length === 1 && source instanceof ArrayBuffer) range.push(source.byteLength - range[0]);
  return (common.InferenceSession.create as (...args: unknown[]) => Promise<common.InferenceSession>)(
    source,
    ...range,
    ours,
  );
}

export const InferenceSession: typeof common.InferenceSession = new Proxy(common.InferenceSession, {
  get: (target, key) => (key === "create" ? create : (Reflect.get(target, key) as unknown)),
});

export type InferenceSession = common.InferenceSession;

// eslint-disable-next-line @typescript-eslint/no-namespace -- Callers name these types through the class.
export declare namespace InferenceSession {
  export type SessionOptions = common.InferenceSession.SessionOptions;
  export type RunOptions = common.InferenceSession.RunOptions;
  export type FeedsType = common.InferenceSession.FeedsType;
  export type FetchesType = common.InferenceSession.FetchesType;
  export type ReturnType = common.InferenceSession.ReturnType;
  export type OnnxValueMapType = common.InferenceSession.OnnxValueMapType;
  export type ValueMetadata = common.InferenceSession.ValueMetadata;
  export type ExecutionProviderConfig = common.InferenceSession.ExecutionProviderConfig;
}
