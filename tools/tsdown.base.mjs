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
