/**
 * The bundler settings of every package. CommonJS alone serves both `import` and `require` with one copy of each
 * class, and Node starts it faster than ES modules.
 */
export function packageBuild(entry, overrides = {}) {
  return {
    entry,
    format: "cjs",
    platform: "node",
    target: "node20",
    dts: true,
    hash: false,
    clean: false,
    ...overrides,
  };
}

/** Puts all that a package's entries share into one file, since each file costs half a millisecond of start-up. */
export const ONE_CHUNK = {
  outputOptions: { codeSplitting: { groups: [{ name: "core", test: /src\/.*(?<!\.d)\.ts$/, minShareCount: 2 }] } },
};
