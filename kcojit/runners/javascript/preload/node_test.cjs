// Following node:test in the process of one test file.
//
// Its public hooks miss failed hooks and cancelled tests, and cannot skip a test. So this wraps three methods
// of its Test class, which is found through async_hooks because every test is an async resource.
"use strict";

const { createHook } = require("node:async_hooks");
const journal = require("./journal.cjs");
const recorder = require("./recorder.cjs");
const { leadsToWanted, nameOfFile, TestFactory } = require("./selection.cjs");

/**
 * @typedef {import("./selection.cjs").Test} Test
 * @typedef {any} NodeTest One of Node's tests, suites or hooks.
 */

const file = nameOfFile(process.argv[1] ?? "");
const factory = new TestFactory();
/** @type {WeakMap<NodeTest, Test>} */
const tests = new WeakMap();
/** @type {WeakSet<NodeTest>} */
const started = new WeakSet();
/** @type {WeakSet<NodeTest>} */
const finished = new WeakSet();
/** @type {Set<NodeTest>} The hooks of the whole file. */
const rootHooks = new Set();
/** @type {Test | undefined} */
let last;
/** @type {"unknown" | "loading" | "loaded"} */
let stage = "unknown";
let hasFailed = false;
/** @type {unknown} An error that belongs to no test. */
let strayError;

function watchTests() {
  recorder.startCoverage();
  // Without this variable, the script may be one that only starts other test files.
  if (process.env.NODE_TEST_CONTEXT) {
    beginFile();
  }
  const hook = createHook({
    init: journal.guard((_id, type, _trigger, resource) => {
      if (type === "Test") {
        hook.disable();
        wrapMethods(Object.getPrototypeOf(resource));
      }
    }),
  });
  hook.enable();
  process.on("uncaughtExceptionMonitor", (error) => (strayError ??= error));
  process.prependListener("exit", journal.guard(onExit));
}

function beginFile() {
  if (stage === "unknown") {
    stage = "loading";
    recorder.begin("node-test");
    recorder.startLoading(file);
  }
}

function markLoaded() {
  beginFile();
  if (stage === "loading") {
    stage = "loaded";
    recorder.finishLoading(file);
  }
}

/** @param {any} prototype */
function wrapMethods(prototype) {
  /** @type {Record<string, (test: NodeTest) => void>} */
  const handlers = { start: onQueued, run: onRun, postRun: onFinished };
  for (const [name, handler] of Object.entries(handlers)) {
    const original = prototype[name];
    const guarded = journal.guard(handler);
    prototype[name] = function (/** @type {unknown[]} */ ...args) {
      guarded(this);
      return original.apply(this, args);
    };
  }
}

/** @param {NodeTest} node */
function kindOf(node) {
  return node.parent ? node.constructor.name : "other";
}

/**
 * @param {NodeTest} node
 * @returns {string[]}
 */
function titlesOf(node) {
  return node.parent ? [...titlesOf(node.parent), node.name] : [];
}

/**
 * @param {NodeTest} node
 * @returns {NodeTest | undefined} The nearest test around this one, with any suites between them.
 */
function outerTest(node) {
  if (!node.parent || kindOf(node.parent) === "Test") {
    return node.parent;
  }
  return outerTest(node.parent);
}

/**
 * @param {NodeTest} node
 * @returns {Test}
 */
function testOf(node) {
  let test = tests.get(node);
  if (!test) {
    const outer = outerTest(node);
    test = factory.create(file, titlesOf(node), outer ? testOf(outer) : undefined);
    tests.set(node, test);
    recorder.declare([test]);
  }
  return test;
}

/**
 * Skip what is not wanted. A test that runs keeps all its subtests, because they often depend on each other.
 * @param {NodeTest} node
 */
function onQueued(node) {
  const kind = kindOf(node);
  if (kind === "Test") {
    testOf(node);
  }
  if (
    (kind === "Test" || kind === "Suite") &&
    !outerTest(node) &&
    !leadsToWanted({ file, titles: titlesOf(node) })
  ) {
    node.hooks.before = [];
    node.hooks.after = [];
    if (kind === "Test") {
      node.fn = () => {};
      node.expectedAssertions = node.plan = null;
      node.skip();
    }
  }
}

/** @param {NodeTest} node */
function onRun(node) {
  if (node.hookType) {
    onHook(node);
  } else if (kindOf(node) === "Test" && !node.skipped) {
    markLoaded();
    started.add(node);
    last = testOf(node);
    recorder.start(last);
  }
}

/** @param {NodeTest} hook */
function onHook(hook) {
  const owner = hook.parentTest;
  if (!owner?.parent) {
    rootHooks.add(hook);
  } else if (hook.hookType === "before" && kindOf(owner) === "Suite") {
    markLoaded();
    recorder.startSetup(titlesOf(owner));
  }
}

/** @param {NodeTest} node */
function onFinished(node) {
  if (finished.has(node)) {
    return;
  }
  finished.add(node);
  if (kindOf(node) === "Test") {
    finishTest(node);
  } else if (kindOf(node) === "Suite" && node.error) {
    failSuite(node);
  }
}

/** @param {NodeTest} node */
function finishTest(node) {
  markLoaded();
  const test = testOf(node);
  if (node.skipped || node.isTodo || (node.expectFailure && !node.error)) {
    recorder.finish(test, "skipped");
  } else if (node.error) {
    hasFailed = true;
    recorder.finish(test, "failed", { error: node.error });
  } else {
    // A failed subtest is recorded itself. It says nothing about the test around it.
    recorder.finish(test, hasFailedChild(node) ? "skipped" : "passed");
  }
}

/** @param {NodeTest} node */
function hasFailedChild(node) {
  return node.subtests.some((/** @type {NodeTest} */ child) => !child.passed && !child.isTodo);
}

/**
 * @param {NodeTest} suite
 * @returns {NodeTest[]}
 */
function testsUnder(suite) {
  return suite.subtests.flatMap((/** @type {NodeTest} */ child) => {
    return kindOf(child) === "Suite" ? testsUnder(child) : [child];
  });
}

/** @param {NodeTest} suite One whose hook or own function threw. */
function failSuite(suite) {
  markLoaded();
  const inside = testsUnder(suite).filter((node) => !node.skipped && !node.isTodo);
  const lastRun = inside.findLast((node) => started.has(node));
  strayError ??= suite.error;
  for (const node of lastRun ? [lastRun] : inside) {
    hasFailed = true;
    finished.add(node);
    recorder.finish(testOf(node), "failed", { error: suite.error, phase: lastRun ? "teardown" : "setup" });
  }
}

/** @param {number} code */
function onExit(code) {
  if (stage === "unknown" || hasFailed) {
    return;
  }
  const failedHook = [...rootHooks].find((hook) => hook.error);
  if (failedHook && last) {
    recorder.finish(last, "failed", { error: failedHook.error, phase: "teardown" });
  } else if (strayError || (code && !last)) {
    recorder.finishLoading(file, { error: strayError });
  } else {
    markLoaded();
  }
}

module.exports = { watchTests };
