// Turning a runner's events into records, and giving each test the lines that ran for it.
"use strict";

const { Coverage } = require("./coverage.cjs");
const { describeError } = require("./errors.cjs");
const journal = require("./journal.cjs");
const { settings } = require("./settings.cjs");
const { onHang } = require("./watchdog.cjs");

/**
 * @typedef {import("./selection.cjs").Test} Test
 * @typedef {import("./coverage.cjs").Lines} Lines
 * @typedef {{error: unknown, phase?: "setup" | "teardown"}} Failure
 */

// Tests may replace these functions later.
const now = process.hrtime.bigint;
const kill = process.kill;

/** @type {InstanceType<typeof Coverage> | undefined} */
let coverage;
let hasBegun = false;
/** @type {Map<Test, {lines: Lines, started: bigint, cancel?: () => void}>} */
const running = new Map();
/** @type {Map<string, Lines>} What ran before the first test of a file or suite, such as its hooks. */
const setupLines = new Map();
/** @type {Lines | undefined} The entry of `setupLines` whose hooks are running. */
let currentSetup;
/** @type {Lines} */
let unclaimedLines = new Map();

/**
 * Start to count lines. Code that was compiled earlier cannot be recorded.
 * @param {import("./coverage.cjs").MapFinder} [findMap]
 */
function startCoverage(findMap) {
  if (settings.recordsLines) {
    coverage ??= new Coverage(findMap);
  }
}

/**
 * Declare that this process runs tests.
 * @param {string} runner
 * @param {boolean} stopsEarly Whether the runner ends its other workers after a failure.
 */
function begin(runner, stopsEarly = false) {
  if (!hasBegun) {
    hasBegun = true;
    journal.write({ type: "runner", runner, stopsEarly });
    journal.hideFrom(process.env);
  }
}

/** @param {string} file */
function startLoading(file) {
  setupLines.clear();
  currentSetup = undefined;
  journal.write({ type: "loading", file });
}

/**
 * @param {string} file
 * @param {Failure} [failure]
 */
function finishLoading(file, failure) {
  const error = failure && describeError(failure.error, true);
  journal.write({ type: "loaded", file, error, lines: asRecord(claimLines()) });
}

/** @param {Test[]} tests All that a file defines, in order. Their ids are numbered from this list. */
function declare(tests) {
  journal.write({ type: "tests", keys: tests.map((test) => test.key) });
}

/**
 * Credit what runs from now until the next test or suite starts to every test of this suite.
 * @param {string[]} titles None for the whole file.
 */
function startSetup(titles) {
  endSetup();
  claimLines(); // These are the earlier suite's tear-down.
  const suite = JSON.stringify(titles);
  currentSetup = setupLines.get(suite) ?? new Map();
  setupLines.set(suite, currentSetup);
}

function endSetup() {
  if (currentSetup) {
    addLines(currentSetup, claimLines());
    currentSetup = undefined;
  }
}

/** @param {Test} test */
function start(test) {
  if (running.has(test)) {
    return;
  }
  const lines = linesBefore(test);
  journal.write({ type: "start", key: test.key });
  const cancel = coverage && settings.hung.includes(test.key) ? onHang(endHungProcess) : undefined;
  running.set(test, { lines, started: now(), cancel });
}

/**
 * Record one attempt at a test. A test whose set-up hook failed need not have started.
 * @param {Test} test
 * @param {"passed" | "failed" | "skipped" | "retried"} outcome "retried" is a failed attempt and then a pass.
 * @param {Failure} [failure]
 */
function finish(test, outcome, failure) {
  const attempt = running.get(test);
  /** @type {Lines} */
  let lines = new Map();
  if (attempt) {
    collectLines();
    attempt.cancel?.();
    lines = attempt.lines;
    running.delete(test);
  } else if (outcome !== "skipped") {
    lines = failure?.phase === "teardown" ? claimLines() : linesBefore(test);
  }
  journal.write({
    type: "result",
    key: test.key,
    outcome,
    duration: attempt ? Number(now() - attempt.started) / 1e9 : 0,
    error: failure && describeError(failure.error, false),
    phase: failure?.phase,
    lines: asRecord(lines),
  });
}

/** @param {number} code */
function exit(code) {
  saveUnfinished();
  journal.write({ type: "exit", code });
}

/** The test hung before, and its lines are all that this run is for. */
function endHungProcess() {
  saveUnfinished();
  kill(process.pid, "SIGKILL");
}

function saveUnfinished() {
  if (running.size) {
    collectLines();
  }
  for (const [test, { lines }] of running) {
    journal.write({ type: "start", key: test.key, lines: asRecord(lines) });
  }
}

/**
 * Return the lines that prepared this test: those of its suites' hooks, and of the test that holds it.
 * @param {Test} test
 */
function linesBefore(test) {
  endSetup();
  const lines = claimLines();
  for (let depth = 0; depth < test.titles.length; depth++) {
    addLines(lines, setupLines.get(JSON.stringify(test.titles.slice(0, depth))));
  }
  addLines(lines, test.parent && running.get(test.parent)?.lines);
  return lines;
}

/** Credit what ran since the last call. Concurrent tests share V8's counters, so each of them gets it all. */
function collectLines() {
  if (!coverage) {
    return;
  }
  const lines = coverage.take();
  const parents = new Set([...running.keys()].map((test) => test.parent));
  for (const [test, attempt] of running) {
    if (!parents.has(test)) {
      addLines(attempt.lines, lines);
    }
  }
  if (!running.size) {
    addLines(unclaimedLines, lines);
  }
}

/** Return the lines that ran outside any test, and forget them. */
function claimLines() {
  collectLines();
  const lines = unclaimedLines;
  unclaimedLines = new Map();
  return lines;
}

/**
 * @param {Lines} target
 * @param {Lines | undefined} source
 */
function addLines(target, source) {
  for (const [file, numbers] of source ?? []) {
    target.set(file, new Set([...(target.get(file) ?? []), ...numbers]));
  }
}

/** @param {Lines} lines */
function asRecord(lines) {
  return Object.fromEntries([...lines].map(([file, numbers]) => [file, [...numbers]]));
}

module.exports = {
  startCoverage,
  begin,
  startLoading,
  finishLoading,
  declare,
  startSetup,
  start,
  finish,
  exit,
};
