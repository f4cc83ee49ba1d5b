packages:
  - packages/*
onlyBuiltDependencies: []
