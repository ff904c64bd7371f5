// NODE_OPTIONS makes every Node process and thread of the test command load this file first.
"use strict";

const MIN_NODE_VERSION = 20;

// An older Node cannot parse the other files.
if (parseInt(process.versions.node, 10) >= MIN_NODE_VERSION) {
  require("./journal.cjs").guard(require("./detect.cjs").detectRunners)();
}
