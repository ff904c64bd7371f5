// Following a Vitest worker. It keeps the task that it is working on in the `current` property of its state.
"use strict";

const { fileURLToPath } = require("node:url");
const vm = require("node:vm");
const journal = require("./journal.cjs");
const recorder = require("./recorder.cjs");
const { chooseTests, nameOfFile, TestFactory } = require("./selection.cjs");
const { settings } = require("./settings.cjs");

/**
 * @typedef {import("./selection.cjs").Test} Test
 *
 * @typedef {object} Task A file, suite or test.
 * @property {"suite" | "test"} type
 * @property {string} name
 * @property {string} mode
 * @property {string} [filepath] Only a file has it.
 * @property {Task} [suite]
 * @property {Task[]} [tasks]
 * @property {boolean} [fails]
 * @property {{state: string, duration?: number, errors?: unknown[], retryCount?: number}} [result]
 */

const VITEST_FOLDER = /^(.*[\\/]vitest)[\\/]dist[\\/]/;

/** @type {any} */
let workerState;
/** @type {WeakMap<Task, Test>} */
const tests = new WeakMap();
/** @type {WeakSet<Task>} */
const loadingFiles = new WeakSet();
/** @type {WeakSet<Task>} The tests that are not skipped. A failed hook later marks them as if they were. */
const enabled = new WeakSet();
/** @type {Set<Task>} The suites and tests that have started and are not yet recorded. */
const open = new Set();
/** @type {WeakSet<Task>} */
const started = new WeakSet();

/**
 * Vitest runs each of the project's modules through `node:vm`, and by then its state is a global.
 * @param {(folder: string) => boolean} isSupported Takes the folder of the vitest package.
 */
function watchWorker(isSupported) {
  const onContext = journal.guard((/** @type {any} */ context) => {
    const state = context?.__vitest_worker__;
    if (state && state !== workerState) {
      workerState = state;
      const folder = findVitest(state);
      if (!folder || isSupported(folder)) {
        watchState(state);
      }
    }
  });
  callBefore(vm, "runInThisContext", () => onContext(globalThis));
  callBefore(vm, "runInContext", (args) => onContext(args[1]));
  callBefore(vm.Script.prototype, "runInContext", (args) => onContext(args[0]));
}

/**
 * @param {any} object
 * @param {string} name
 * @param {(args: unknown[]) => void} callback
 */
function callBefore(object, name, callback) {
  const original = object[name];
  object[name] = function (/** @type {unknown[]} */ ...args) {
    callback(args);
    return original.apply(this, args);
  };
}

/** @param {any} state */
function findVitest(state) {
  // Vitest 3 starts its workers through another package, and names its own file in the context.
  const script = VITEST_FOLDER.exec(process.argv[1] ?? "") ?? VITEST_FOLDER.exec(state.ctx?.worker ?? "");
  return script?.[1];
}

/** @param {any} state */
function watchState(state) {
  recorder.begin("vitest", Boolean(state.config.bail));
  recorder.startCoverage(findSourceMap);
  const onChange = journal.guard(onCurrentTask);
  let current = state.current;
  Object.defineProperty(state, "current", {
    configurable: true,
    enumerable: true,
    get: () => current,
    set(task) {
      current = task;
      onChange(task);
    },
  });
  onChange(current);
}

/**
 * From version 5, Vitest keeps a module's source map beside its code.
 * @param {string} url
 */
function findSourceMap(url) {
  const id = url.startsWith("file://") ? fileURLToPath(url).replaceAll("\\", "/") : url;
  const modules = workerState.evaluatedModules;
  return modules?.getModuleById(id)?.meta?.sourceMap ?? modules?.getModuleById(`mock:${id}`)?.meta?.sourceMap;
}

/** @param {Task | undefined} task */
function onCurrentTask(task) {
  // The newest come first, so that a test is recorded before its suite.
  for (const other of [...open].reverse()) {
    if (other.result?.duration !== undefined) {
      finishTask(other);
    }
  }
  if (!task || started.has(task)) {
    return;
  }
  if (task.filepath && !loadingFiles.has(task)) {
    loadingFiles.add(task);
    recorder.startLoading(nameOfFile(task.filepath));
    return;
  }
  started.add(task);
  if (task.filepath && !prepareFile(task, nameOfFile(task.filepath))) {
    return;
  }
  const test = tests.get(task);
  if (test) {
    recorder.start(test);
  } else if (task.mode !== "skip") {
    recorder.startSetup(titlesOf(task));
  }
  open.add(task);
}

/**
 * Record a file that is about to run, and skip its unwanted tests. Return whether it loaded.
 * @param {Task} file
 * @param {string} name
 */
function prepareFile(file, name) {
  if (file.result?.state === "fail") {
    recorder.finishLoading(name, { error: file.result.errors?.[0] });
    return false;
  }
  recorder.finishLoading(name);
  const factory = new TestFactory();
  const all = [];
  for (const task of testsUnder(file)) {
    const test = factory.create(name, titlesOf(task));
    tests.set(task, test);
    all.push(test);
  }
  recorder.declare(all);
  if (settings.wanted) {
    skipOthers(file, chooseTests(all));
  }
  for (const task of testsUnder(file)) {
    const test = tests.get(task);
    if (task.mode === "run" || task.mode === "queued") {
      enabled.add(task);
    } else if (test) {
      recorder.finish(test, "skipped");
    }
  }
  if (settings.isRerun) {
    workerState.config.snapshotOptions.snapshotEnvironment.saveSnapshotFile = async () => {};
  }
  return true;
}

/**
 * @param {Task} task
 * @returns {Task[]}
 */
function testsUnder(task) {
  return task.tasks ? task.tasks.flatMap(testsUnder) : [task];
}

/**
 * @param {Task | undefined} task
 * @returns {string[]}
 */
function titlesOf(task) {
  return !task || task.filepath ? [] : [...titlesOf(task.suite), task.name];
}

/**
 * Return whether the task holds a chosen test.
 * @param {Task} task
 * @param {Set<Test | undefined>} chosen
 * @returns {boolean}
 */
function skipOthers(task, chosen) {
  const children = task.tasks?.map((child) => skipOthers(child, chosen));
  const isChosen = children ? children.includes(true) : chosen.has(tests.get(task));
  if (!isChosen) {
    task.mode = "skip";
  }
  return isChosen;
}

/** @param {Task} task */
function finishTask(task) {
  open.delete(task);
  const test = tests.get(task);
  const { state, errors = [], retryCount } = task.result ?? {};
  if (!test) {
    finishSuite(task, errors);
  } else if (state === "fail") {
    recorder.finish(test, "failed", { error: errors[0] });
  } else if (state !== "pass" || task.fails) {
    recorder.finish(test, "skipped");
  } else if (retryCount) {
    recorder.finish(test, "retried", { error: errors[0] });
  } else {
    recorder.finish(test, "passed");
  }
}

/**
 * A suite has errors of its own if a hook failed. They count for the tests that the hook served.
 * @param {Task} suite
 * @param {unknown[]} errors
 */
function finishSuite(suite, errors) {
  if (!errors.length) {
    return;
  }
  const inside = testsUnder(suite).filter((task) => enabled.has(task));
  const last = inside.findLast((task) => started.has(task));
  for (const task of last ? [last] : inside) {
    const test = tests.get(task);
    if (test) {
      recorder.finish(test, "failed", { error: errors[0], phase: last ? "teardown" : "setup" });
    }
  }
}

/**
 * Return whether Vitest started this process to check types, which a rerun does not need.
 * The option that turns that off does not reach the projects of a workspace.
 */
function isTypeChecker() {
  return Boolean(process.env.VITEST) && process.argv.includes("--noEmit");
}

module.exports = { watchWorker, isTypeChecker };
