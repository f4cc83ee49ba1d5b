packages:
  - packages/*
onlyBuiltDependencies: []
# A link to node_modules/.bin/rt must keep its own name, which pnpm's shell wrappers would lose.
preferSymlinkedExecutables: true
# The root reaches the packages this way, as npm could not install it from git with `workspace:` dependencies.
publicHoistPattern:
  - "@rt/*"
  # Were it the root's own, an install from git would run its script, which downloads CUDA libraries.
  - onnxruntime-node
