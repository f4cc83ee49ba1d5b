process.execPath = require("node:path").join(__dirname, "bin/node");
