// Telling tests apart, and choosing those that kcojit asked for.
"use strict";

const path = require("node:path");
const { projectPath, settings } = require("./settings.cjs");

/**
 * @typedef {object} Test
 * @property {string} file The path from the root.
 * @property {string[]} titles Those of its suites from the outermost, and then its own.
 * @property {string} key Unique in the project, and the same in every run.
 * @property {number[]} ordinals Its place among tests with equal titles, after that of each test that holds it.
 * @property {Test} [parent] The test that holds this one, in node:test.
 */

/**
 * Return the name of a test file in the records.
 * @param {string} file An absolute path.
 */
function nameOfFile(file) {
  return projectPath(file) ?? path.basename(file);
}

/** Makes the tests of one loading of a file. */
class TestFactory {
  /** @type {Map<string, number>} */
  #counts = new Map();

  /**
   * @param {string} file
   * @param {string[]} titles
   * @param {Test} [parent]
   * @returns {Test}
   */
  create(file, titles, parent) {
    const outer = parent?.ordinals ?? [];
    const name = JSON.stringify([file, titles, outer]);
    const ordinals = [...outer, this.#counts.get(name) ?? 0];
    this.#counts.set(name, ordinals[outer.length] + 1);
    return { file, titles, ordinals, parent, key: JSON.stringify([file, titles, ordinals]) };
  }
}

/** @param {string} file */
function wantsFile(file) {
  return settings.wanted?.some((wanted) => wanted.file === file) ?? true;
}

/**
 * Return those of these tests that should run.
 * @param {Test[]} tests
 */
function chooseTests(tests) {
  if (!settings.wanted) {
    return new Set(tests);
  }
  const byKey = new Map(tests.map((test) => [test.key, test]));
  /** @type {Set<Test>} */
  const chosen = new Set();
  for (const wanted of settings.wanted) {
    const same = byKey.get(wanted.key ?? "");
    // A title that holds a time or a path differs in each run, so the id's own words are tried next.
    const found = same ? [same] : tests.filter((test) => matches(test, wanted, wanted.patterns.length));
    found.forEach((test) => chosen.add(test));
    if (settings.runsOneTest && chosen.size) {
      break;
    }
  }
  return chosen;
}

/**
 * Return whether a wanted test is this one, or may be inside it.
 * @param {{file: string, titles: string[]}} test
 */
function leadsToWanted(test) {
  const depth = test.titles.join("::").split("::").length;
  // A file may have failed through what its tests left running, so all of them run for it.
  const isWholeFile = settings.wanted?.some((wanted) => wanted.file === test.file && !wanted.patterns.length);
  return isWholeFile || (settings.wanted?.some((wanted) => matches(test, wanted, depth)) ?? true);
}

/**
 * @param {{file: string, titles: string[]}} test
 * @param {import("./settings.cjs").WantedTest} wanted
 * @param {number} depth How many of the wanted test's titles to compare.
 */
function matches(test, wanted, depth) {
  if (test.file !== wanted.file || !wanted.patterns.length) {
    return false;
  }
  return new RegExp(`^${wanted.patterns.slice(0, depth).join("::")}$`, "s").test(test.titles.join("::"));
}

module.exports = { nameOfFile, TestFactory, wantsFile, chooseTests, leadsToWanted };
