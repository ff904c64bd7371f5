// The settings that `kcojit trace` wrote beside this file.
"use strict";

const { readFileSync } = require("node:fs");
const path = require("node:path");

/**
 * @typedef {object} WantedTest
 * @property {string} file The path from the root.
 * @property {string | null} key The test's key in an earlier run, if there was one.
 * @property {string[]} patterns One regular expression for each title. A file has none.
 *
 * @typedef {object} Settings
 * @property {string} root
 * @property {boolean} recordsLines
 * @property {boolean} isRerun
 * @property {WantedTest[] | null} wanted Null if all tests run.
 * @property {boolean} runsOneTest Whether only the first wanted test of a file runs.
 * @property {string[]} hung The keys of the tests that did not finish in the earlier run.
 * @property {boolean} hasStaleBuild Whether built files may be older than their source.
 * @property {string} option What kcojit added to NODE_OPTIONS.
 */

/** @type {Settings} */
const settings = JSON.parse(readFileSync(path.join(__dirname, "settings.json"), "utf8"));

/**
 * Return the path from the root, or null if the file is a dependency or lies outside the project.
 * @param {string} file
 */
function projectPath(file) {
  const relative = path.relative(settings.root, file);
  const parts = relative.split(path.sep);
  if (
    !path.isAbsolute(file) ||
    path.isAbsolute(relative) ||
    parts[0] === ".." ||
    parts.includes("node_modules")
  ) {
    return null;
  }
  return parts.join("/");
}

module.exports = { settings, projectPath };
