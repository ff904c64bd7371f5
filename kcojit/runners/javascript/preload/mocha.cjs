// Following Mocha through the events that its reporters hear.
"use strict";

const { pathToFileURL } = require("node:url");
const journal = require("./journal.cjs");
const recorder = require("./recorder.cjs");
const { chooseTests, nameOfFile, TestFactory } = require("./selection.cjs");

/**
 * @typedef {import("./selection.cjs").Test} Test
 * @typedef {import("./recorder.cjs").Failure} Failure
 * @typedef {any} Runnable One of Mocha's tests or hooks.
 * @typedef {any} Suite
 */

// A test may run Mocha itself, and those tests are not the project's.
let isRunning = false;

/** @param {NodeJS.Module} module */
function watchTests(module) {
  const Mocha = module.exports;
  recorder.startCoverage();

  const loadFilesAsync = Mocha.prototype.loadFilesAsync;
  Mocha.prototype.loadFilesAsync = async function (/** @type {unknown[]} */ ...args) {
    if (isRunning) {
      return loadFilesAsync.apply(this, args);
    }
    const onError = watchLoading(this.suite);
    try {
      return await loadFilesAsync.apply(this, args);
    } catch (error) {
      onError(await withPlace(error));
      throw error;
    }
  };

  // With --parallel, the main process has another `run`, so it does not record its workers' tests again.
  const run = Mocha.Runner.prototype.run;
  Mocha.Runner.prototype.run = function (/** @type {unknown[]} */ ...args) {
    if (!isRunning) {
      isRunning = true;
      journal.guard(() => new RunListener(this).attach())();
    }
    return run.apply(this, args);
  };
}

/**
 * Mocha 12 replaces an ES module's syntax error with a copy that lacks the place. Importing again gives the real one.
 * @param {any} error
 */
async function withPlace(error) {
  const file = /^SyntaxError\[ @(.*?) \]/.exec(error?.stack)?.[1];
  if (!file) {
    return error;
  }
  return import(pathToFileURL(file).href).then(
    () => error,
    (original) => original,
  );
}

/**
 * Return the function to call if a file does not load.
 * @param {Suite} root
 */
function watchLoading(root) {
  let file = "";
  const onStart = (/** @type {unknown} */ _globals, /** @type {string} */ path) => {
    file = nameOfFile(path);
    recorder.begin("mocha");
    recorder.startLoading(file);
  };
  const onEnd = () => recorder.finishLoading(file);
  root.on("pre-require", journal.guard(onStart));
  root.on("post-require", journal.guard(onEnd));
  return journal.guard((/** @type {unknown} */ error) => recorder.finishLoading(file, { error }));
}

class RunListener {
  /** @type {Map<Runnable, Test>} */
  #tests = new Map();
  /** @type {{test: Test, outcome: "passed" | "failed" | "skipped", failure?: Failure} | undefined} */
  #current;
  /** @type {Test | undefined} */
  #last;
  #runner;

  /** @param {any} runner */
  constructor(runner) {
    this.#runner = runner;
  }

  attach() {
    recorder.begin("mocha");
    /** @type {Record<string, (...args: any[]) => void>} */
    const handlers = {
      start: () => this.#prepare(),
      test: (runnable) => this.#start(runnable),
      pass: () => this.#pass(),
      retry: (runnable, error) => this.#fail(runnable, error),
      fail: (runnable, error) => this.#fail(runnable, error),
      pending: (runnable) => this.#skip(runnable),
      // A test ends only here, so that its `afterEach` hooks count as part of it.
      hook: (hook) => this.#startHook(hook),
      suite: () => this.#finish(),
      "suite end": () => this.#finish(),
      end: () => {
        this.#finish();
        isRunning = false;
      },
    };
    for (const [event, handler] of Object.entries(handlers)) {
      this.#runner.prependListener(event, journal.guard(handler));
    }
  }

  #prepare() {
    const factory = new TestFactory();
    this.#runner.suite.eachTest((/** @type {Runnable} */ runnable) => {
      this.#tests.set(runnable, factory.create(nameOfFile(runnable.file ?? ""), runnable.titlePath()));
    });
    const all = [...this.#tests.values()];
    recorder.declare(all);
    this.#keep(this.#runner.suite, chooseTests(all));
  }

  /**
   * Every file is loaded, because any of them may define hooks for all tests.
   * @param {Suite} suite
   * @param {Set<Test | undefined>} chosen
   */
  #keep(suite, chosen) {
    suite.tests = suite.tests.filter((/** @type {Runnable} */ runnable) =>
      chosen.has(this.#testOf(runnable)),
    );
    for (const inner of suite.suites) {
      this.#keep(inner, chosen);
    }
  }

  /** @param {Runnable} runnable A retry is a copy of its test. */
  #testOf(runnable) {
    return this.#tests.get(runnable.retriedTest?.() ?? runnable);
  }

  /** @param {Runnable} runnable */
  #start(runnable) {
    this.#finish();
    const test = this.#testOf(runnable);
    if (test) {
      this.#current = { test, outcome: "skipped" };
      this.#last = test;
      recorder.start(test);
    }
  }

  /** @param {Runnable} hook */
  #startHook(hook) {
    if (hook.parent._beforeAll.includes(hook)) {
      recorder.startSetup(hook.parent.titlePath());
    } else if (hook.parent._afterAll.includes(hook)) {
      this.#finish();
    }
  }

  #pass() {
    if (this.#current && !this.#current.failure) {
      this.#current.outcome = "passed";
    }
  }

  /** @param {Runnable} runnable */
  #skip(runnable) {
    const test = this.#testOf(runnable);
    if (test && test !== this.#current?.test) {
      this.#finish();
      recorder.finish(test, "skipped");
    }
  }

  /**
   * @param {Runnable} runnable
   * @param {unknown} error
   */
  #fail(runnable, error) {
    const test = this.#testOf(runnable) ?? this.#last;
    if (runnable.parent?._beforeAll.includes(runnable)) {
      this.#failSuite(runnable.parent, error);
    } else if (this.#current && test === this.#current.test) {
      this.#current.outcome = "failed";
      this.#current.failure ??= { error };
    } else if (test) {
      recorder.finish(test, "failed", { error, phase: "teardown" });
    }
  }

  /**
   * @param {Suite} suite Its `before` hook failed, so Mocha runs none of its tests.
   * @param {unknown} error
   */
  #failSuite(suite, error) {
    const { _grep: filter, _invert: isInverted } = this.#runner;
    suite.eachTest((/** @type {Runnable} */ runnable) => {
      const test = this.#testOf(runnable);
      const isFilteredOut = filter.test(runnable.fullTitle()) === Boolean(isInverted);
      if (test && !runnable.isPending() && !isFilteredOut) {
        recorder.finish(test, "failed", { error, phase: "setup" });
      }
    });
  }

  #finish() {
    if (this.#current) {
      const { test, outcome, failure } = this.#current;
      this.#current = undefined;
      recorder.finish(test, outcome, failure);
    }
  }
}

module.exports = { watchTests };
