// Finding out which test runner a process is. Other programs, such as npm and linters, are left alone.
"use strict";

const { existsSync, readFileSync } = require("node:fs");
const Module = require("node:module");
const path = require("node:path");
const { isMainThread } = require("node:worker_threads");
const jest = require("./jest.cjs");
const journal = require("./journal.cjs");
const mocha = require("./mocha.cjs");
const nodeTest = require("./node_test.cjs");
const recorder = require("./recorder.cjs");
const { projectPath, settings } = require("./settings.cjs");
const vitest = require("./vitest.cjs");

/** The oldest and the newest major version whose private hooks are known to work. */
const VERSIONS = { vitest: [3, 5], jest: [29, 30], mocha: [8, 12], node: [20, 26] };

/** @type {[RegExp, "jest" | "mocha", (module: NodeJS.Module, major: number) => void][]} */
const MODULE_HOOKS = [
  [/^(.*[\\/]jest-circus)[\\/](build[\\/])?runner\.js$/, "jest", jest.watchTests],
  [/^(.*[\\/]@jest[\\/]core)[\\/]build[\\/](index|jest)\.js$/, "jest", jest.selectFiles],
  [/^(.*[\\/]mocha)[\\/]lib[\\/]mocha\.c?js$/, "mocha", mocha.watchTests],
];

function detectRunners() {
  if (settings.isRerun && vitest.isTypeChecker()) {
    process.exit(0);
  }
  journal.describeProcess();
  process.on("exit", journal.guard(recorder.exit));
  watchModules();
  if (process.env.VITEST) {
    vitest.watchWorker((folder) => isSupported("vitest", versionIn(folder)));
  }
  if (isNodeTestFile() && isSupported("node", process.versions.node)) {
    nodeTest.watchTests();
  }
}

function watchModules() {
  const prototype = /** @type {any} */ (Module.prototype);
  const load = prototype.load;
  const onLoaded = journal.guard(hookModule);
  /** @param {string} filename */
  prototype.load = function (filename) {
    const result = load.apply(this, arguments);
    onLoaded(this, filename);
    return result;
  };
}

/**
 * @param {NodeJS.Module} module
 * @param {string} filename
 */
function hookModule(module, filename) {
  for (const [pattern, runner, hook] of MODULE_HOOKS) {
    const folder = pattern.exec(filename)?.[1];
    const version = folder && versionIn(folder);
    if (version && isSupported(runner, version)) {
      hook(module, parseInt(version, 10));
    }
  }
}

/**
 * @param {string} folder A package's folder.
 * @returns {string}
 */
function versionIn(folder) {
  return JSON.parse(readFileSync(path.join(folder, "package.json"), "utf8")).version;
}

/**
 * @param {keyof typeof VERSIONS} runner
 * @param {string} version
 */
function isSupported(runner, version) {
  const [oldest, newest] = VERSIONS[runner];
  const major = parseInt(version, 10);
  if (major >= oldest && major <= newest) {
    return true;
  }
  journal.write({ type: "unsupported", runner, version, oldest, newest });
  return false;
}

/** Return whether this process runs one file of node:test, under `node --test` or on its own. */
function isNodeTestFile() {
  const script = process.argv[1];
  if (!isMainThread || !script || process.execArgv.includes("--test")) {
    return false;
  }
  if (process.env.NODE_TEST_CONTEXT) {
    return true;
  }
  return projectPath(script) !== null && existsSync(script) && importsNodeTest(script);
}

/** @param {string} script */
function importsNodeTest(script) {
  try {
    return /["']node:test["']/.test(readFileSync(script, "utf8"));
  } catch {
    return false; // Node also accepts a folder.
  }
}

module.exports = { detectRunners };
