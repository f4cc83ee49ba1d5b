export { env, type Env, type OnnxValue, Tensor, type TypedTensor } from "onnxruntime-common";
export { InferenceSession } from "./inference-session.ts";
export { listSupportedBackends } from "./providers.ts";
