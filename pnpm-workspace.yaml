packages:
  - packages/*
onlyBuiltDependencies: []
# A link to node_modules/.bin/rt must keep its own name, which pnpm's shell wrappers would lose.
preferSymlinkedExecutables: true
