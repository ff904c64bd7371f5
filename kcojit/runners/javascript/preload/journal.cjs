// The raw records of one process or thread. They hold values, so they stay in kcojit's private folder.
"use strict";

// Tests may replace these functions later.
const { openSync, writeSync } = require("node:fs");
const { stringify } = JSON;
const path = require("node:path");
const { isMainThread, threadId } = require("node:worker_threads");
const { settings } = require("./settings.cjs");

const PARENT_VARIABLE = "KCOJIT_NODE_PARENT";

const id = `${process.hrtime.bigint()}-${process.pid}-${threadId}`;
/** @type {number | undefined} */
let descriptor;

/** @param {Record<string, unknown> & {type: string}} record */
function write(record) {
  descriptor ??= openSync(path.join(__dirname, `${id}.jsonl`), "a");
  writeSync(descriptor, stringify(record) + "\n");
}

/**
 * Return a function that never throws, because an error in the recorder must not fail a test.
 * @template {unknown[]} Arguments
 * @param {(...args: Arguments) => void} callback
 * @returns {(...args: Arguments) => void}
 */
function guard(callback) {
  return (...args) => {
    try {
      callback(...args);
    } catch (error) {
      try {
        write({ type: "error", message: String(error) });
      } catch {
        // The disk is full, or the folder is gone. The missing last record marks the trace as cut short.
      }
    }
  };
}

/** Record how this process was started, and tell its children who their parent is. */
function describeProcess() {
  const { [PARENT_VARIABLE]: parent, ...environment } = process.env;
  write({
    type: "process",
    parent,
    isThread: !isMainThread,
    node: process.execPath,
    nodeVersion: process.versions.node,
    nodeOptions: ownNodeOptions(),
    arguments: process.argv.slice(1),
    folder: process.cwd(),
    environment,
  });
  if (isMainThread) {
    process.env[PARENT_VARIABLE] = id;
  }
}

/** From version 24, `node --test` copies NODE_OPTIONS into the command line of each test file's process. */
function ownNodeOptions() {
  const preload = path.join(__dirname, "index.cjs");
  const options = process.execArgv;
  return options.filter((option, index) => {
    return !option.endsWith(preload) && !(option === "--require" && options[index + 1] === preload);
  });
}

/**
 * Take kcojit out of an environment, so that a runner which a test starts adds no tests to the trace.
 * @param {NodeJS.ProcessEnv} environment
 */
function hideFrom(environment) {
  delete environment[PARENT_VARIABLE];
  process.execArgv = ownNodeOptions();
  if (environment.PATH) {
    environment.PATH = environment.PATH.replace(path.join(__dirname, "bin") + path.delimiter, "");
  }
  const options = (environment.NODE_OPTIONS ?? "").replace(settings.option, "").trim();
  if (options) {
    environment.NODE_OPTIONS = options;
  } else {
    delete environment.NODE_OPTIONS;
  }
}

module.exports = { write, guard, describeProcess, hideFrom };
