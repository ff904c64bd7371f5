// Reading an error's type and its frames in the project. Its message is never recorded.
"use strict";

const path = require("node:path");
const { stripVTControlCharacters } = require("node:util");
const { runInNewContext } = require("node:vm");
const { fileOf, originalPlace } = require("./source_map.cjs");

/** @typedef {[file: string, line: number, name: string]} Frame */

const FRAME = /^\s*at (?:async )?(?:(.*?) \()?(.*):(\d+):(\d+)\)?$/;
// How Babel, Node, esbuild, Oxc and TypeScript name the place of a syntax error.
const PLACES = [
  /(?:^|: )((?:\/|[A-Za-z]:[\\/])[^:\n]+\.\w+): .*\((\d+):\d+\)/m,
  /^((?:file:\/\/)?(?:\/|[A-Za-z]:[\\/])[^:\n]+\.\w+):(\d+)(?:$|:\d+: )/m,
  /([^\s'"([]+\.\w+)[:(](\d+)[:,]\d+/,
];

/**
 * @param {any} error Anything that a test threw.
 * @param {boolean} isWhileLoading
 * @returns {{name: string, frames: Frame[]}} The outermost frame comes first.
 */
function describeError(error, isWhileLoading) {
  if (error?.code === "ERR_TEST_FAILURE" && typeof error.cause === "object") {
    error = error.cause;
  }
  if (typeof error !== "object" || error === null) {
    return { name: "", frames: [] };
  }
  if (isWhileLoading && /^SyntaxError.*\n\s+at .*node:internal/.test(error.stack)) {
    addPlaceToStack(error);
  }
  const lines = stripVTControlCharacters(String(error.stack ?? "")).split("\n");
  // nyc rewrites the code, so the lines in a stack are not those of the source.
  const frames = process.env.NYC_CONFIG ? [] : lines.flatMap(parseFrame).reverse();
  if (isWhileLoading) {
    const text = [...lines, stripVTControlCharacters(String(error.message))];
    frames.push(...syntaxErrorFrame(error, text.filter((line) => !/^\s*at /.test(line)).join("\n")));
  }
  return { name: nameOf(error), frames };
}

/**
 * Node hides the place of an ES module's syntax error, and adds it to the stack when a script throws that error.
 * @param {Error} error
 */
function addPlaceToStack(error) {
  try {
    runInNewContext("throw error", { error });
  } catch {
    // It is the same error.
  }
}

/** @param {Error} error */
function nameOf(error) {
  const className = error.constructor?.name;
  if (error.name === "Error" && className && className !== "Object") {
    return className;
  }
  return String(error.name ?? "").replace(/\[.*/s, ""); // Mocha adds a path in brackets.
}

/**
 * @param {string} text
 * @returns {Frame[]}
 */
function parseFrame(text) {
  const [, name = "", url, line, column] = FRAME.exec(text) ?? [];
  // Mocha shortens the paths in a stack.
  const place = url && originalPlace(fileOf(url) ?? path.resolve(url), Number(line), Number(column));
  return place ? [[place.file, place.line, name]] : [];
}

/**
 * A file that does not compile is not on the stack. Only the error's text or properties name it.
 * @param {any} error
 * @param {string} text
 * @returns {Frame[]}
 */
function syntaxErrorFrame(error, text) {
  if (
    !/Syntax|Parse|Transform|TSError|error TS\d|Rollup|Rolldown/i.test(`${error.name} ${error.code} ${text}`)
  ) {
    return [];
  }
  const places = PLACES.map((pattern) => pattern.exec(text)?.slice(1) ?? []);
  places.push([error.loc?.file ?? error.id, error.loc?.line]);
  for (const [url, line] of places) {
    // Vite writes a path from its root with a leading slash.
    for (const file of url && line ? [fileOf(url) ?? path.resolve(url), path.resolve(`./${url}`)] : []) {
      const place = originalPlace(file, Number(line), 1);
      if (place) {
        return [[place.file, place.line, ""]];
      }
    }
  }
  return [];
}

module.exports = { describeError };
