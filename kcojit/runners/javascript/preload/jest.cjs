// Following Jest. Its test environments may listen to the events of jest-circus, so each one is made to.
"use strict";

const journal = require("./journal.cjs");
const recorder = require("./recorder.cjs");
const { chooseTests, nameOfFile, TestFactory, wantsFile } = require("./selection.cjs");
const { settings } = require("./settings.cjs");

/**
 * @typedef {import("./selection.cjs").Test} Test
 *
 * @typedef {object} Entry A `describe` block or a test.
 * @property {string} name
 * @property {string} [mode]
 * @property {Entry} [parent]
 * @property {Entry[]} [children]
 * @property {unknown[]} errors
 * @property {boolean} [concurrent]
 * @property {boolean} [failing]
 *
 * @typedef {{name: string, test?: Entry, hook?: {type: string, parent: Entry}, error?: unknown}} Event
 */

/**
 * Make the main process find only the files that hold wanted tests.
 * @param {NodeJS.Module} core
 */
function selectFiles(core) {
  if (!settings.wanted) {
    return;
  }
  const prototype = core.exports.SearchSource.prototype;
  const getTestPaths = prototype.getTestPaths;
  prototype.getTestPaths = async function (/** @type {unknown[]} */ ...args) {
    const found = await getTestPaths.apply(this, args);
    /** @type {{path: string}[]} */
    const files = found.tests;
    return { ...found, tests: files.filter((file) => wantsFile(nameOfFile(file.path))) };
  };
}

/**
 * @param {NodeJS.Module} circus It exports the function that runs one file.
 * @param {number} major
 */
function watchTests(circus, major) {
  const runFile = circus.exports.default ?? circus.exports;
  recorder.startCoverage();
  circus.exports = async (/** @type {any[]} */ ...args) => {
    const [globalConfig, , environment, , file] = args;
    const listener = new FileListener(nameOfFile(file), major);
    journal.guard(() => {
      recorder.begin("jest", Boolean(globalConfig.bail));
      journal.hideFrom(environment.global.process.env);
      listener.attach(environment);
    })();
    try {
      return await runFile(...args);
    } catch (error) {
      journal.guard(() => recorder.finishLoading(listener.file, { error }))();
      throw error;
    }
  };
}

class FileListener {
  /** @type {Map<Entry | undefined, Test>} */
  #tests = new Map();
  /** @type {Map<Entry, unknown>} */
  #errors = new Map();
  /** @type {Test | undefined} */
  #last;
  #hasFailedAfterwards = false;
  #major;

  /**
   * @param {string} file
   * @param {number} major
   */
  constructor(file, major) {
    this.file = file;
    this.#major = major;
  }

  /** @param {any} environment */
  attach(environment) {
    const ownHandler = environment.handleTestEvent;
    const onEvent = journal.guard(this.#onEvent.bind(this));
    environment.handleTestEvent = (/** @type {Event} */ event, /** @type {any} */ state) => {
      onEvent(event, state);
      return ownHandler?.call(environment, event, state);
    };
    recorder.startLoading(this.file);
  }

  /**
   * @param {Event} event
   * @param {{rootDescribeBlock: Entry, unhandledErrors: unknown[]}} state
   */
  #onEvent(event, state) {
    const test = this.#tests.get(event.test);
    if (event.name === "run_start") {
      this.#prepare(state.rootDescribeBlock);
    } else if (event.name === "hook_start" && event.hook?.type === "beforeAll") {
      recorder.startSetup(titlesOf(event.hook.parent));
    } else if (event.name === "hook_failure" && event.hook?.type === "afterAll") {
      this.#failAfterwards(event.error);
    } else if (event.name === "run_finish" && state.unhandledErrors.length && !this.#hasFailedAfterwards) {
      this.#failAfterwards(thrownError(state.unhandledErrors[0]));
    } else if (event.name === "hook_failure" || event.name === "test_fn_failure") {
      this.#noteError(event);
    } else if (test && event.name === "test_started") {
      recorder.start(test);
    } else if (test && (event.name === "test_skip" || event.name === "test_todo")) {
      recorder.finish(test, "skipped");
    } else if (test && event.test && event.name === "test_done") {
      this.#finish(test, event.test);
    }
  }

  /**
   * Jest later replaces an error of `node:assert` with a message, so each test's first error is kept here.
   * @param {Event} event
   */
  #noteError({ test, hook, error }) {
    const entry = test ?? hook?.parent;
    for (const each of entry ? testsUnder(entry) : []) {
      if (typeof error === "object") {
        this.#errors.set(each, this.#errors.get(each) ?? error);
      }
    }
  }

  /** @param {unknown} error One that fails the file, and that Jest gives to no test. */
  #failAfterwards(error) {
    this.#hasFailedAfterwards = true;
    if (this.#last) {
      recorder.finish(this.#last, "failed", { error, phase: "teardown" });
    } else {
      recorder.finishLoading(this.file, { error });
    }
  }

  /** @param {Entry} root */
  #prepare(root) {
    recorder.finishLoading(this.file);
    const factory = new TestFactory();
    for (const entry of testsUnder(root)) {
      this.#tests.set(entry, factory.create(this.file, titlesOf(entry)));
    }
    const all = [...this.#tests.values()];
    recorder.declare(all);
    const chosen = chooseTests(all);
    for (const [entry, test] of this.#tests) {
      if (entry && !chosen.has(test)) {
        entry.mode = "skip";
      } else if (entry?.concurrent && this.#major < 30 && settings.recordsLines) {
        recorder.start(test); // Jest 29 starts all of these at once, and announces each only later.
      }
    }
  }

  /**
   * @param {Test} test
   * @param {Entry} entry
   */
  #finish(test, entry) {
    this.#last = test;
    if (entry.errors.length) {
      recorder.finish(test, "failed", { error: this.#errors.get(entry) ?? thrownError(entry.errors[0]) });
    } else {
      recorder.finish(test, entry.failing ? "skipped" : "passed");
    }
    this.#errors.delete(entry);
  }
}

/**
 * Jest pairs what was thrown with an error whose stack shows where the test was defined.
 * @param {any} error
 */
function thrownError(error) {
  if (!Array.isArray(error)) {
    return error;
  }
  return error[0]?.stack ? error[0] : error[1];
}

/**
 * @param {Entry} entry
 * @returns {Entry[]}
 */
function testsUnder(entry) {
  return entry.children ? entry.children.flatMap(testsUnder) : [entry];
}

/**
 * @param {Entry | undefined} entry
 * @returns {string[]}
 */
function titlesOf(entry) {
  return entry?.parent ? [...titlesOf(entry.parent), entry.name] : [];
}

module.exports = { selectFiles, watchTests };
