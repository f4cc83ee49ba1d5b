import { packageBuild } from "../../tools/tsdown.base.mjs";

// Each file costs a millisecond of start-up, so what `rt run` needs goes into two.
const groups = [
  { name: "common", test: /src\/(flags\/|(failure|files|lazy|stall|terminal|text)\.ts)/, priority: 1 },
  { name: "session", test: /src\/(run\/|session\/|values\/|crash-reporter\.ts)/ },
];

export default packageBuild(["src/index.ts", "src/main.ts"], { outputOptions: { codeSplitting: { groups } } });
