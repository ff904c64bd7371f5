// Finding the original line of each place in compiled code. A map that does not fit the source is refused.
"use strict";

const { readFileSync, realpathSync } = require("node:fs");
const path = require("node:path");
const { fileURLToPath } = require("node:url");
const { projectPath, settings } = require("./settings.cjs");

/**
 * @typedef {object} Position
 * @property {number} offset In the compiled text.
 * @property {string} file The original's path from the root.
 * @property {number} line In the original, from 1.
 * @property {boolean} isWord False for punctuation and a compiler's helpers, which do not show that a line ran.
 *
 * @typedef {{sources: string[], sourceRoot?: string, sourcesContent?: (string | null)[], mappings: string}} SourceMap
 * @typedef {{file: string, lines: string[], words: number, misplaced: number}} Original
 */

// In a map that fits, almost no word points into the middle of a word or past the end of a line.
const MAX_MISPLACED_SHARE = 0.2;

// What Jest 29, Vitest and Node's `Module.wrap` put before a module's first line.
const WRAPPER =
  /^(\(\{"Object\.<anonymous>":function\([^)]*\)\{|'use strict';async \([^)]*\)=>\{\{|\(function \(exports[^)]*\) \{ )/;
const WORD_CHARACTER = /[\p{L}\p{N}_$]/u;
const TOKEN = /[\p{L}\p{N}_$]+|[(){}\n]/gu;
const BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/**
 * Return the file that a script's address names, or null.
 * @param {string} url
 */
function fileOf(url) {
  const file = (url.startsWith("file://") ? fileURLToPath(url) : url).replace(/\?.*/, "");
  return path.isAbsolute(file) ? path.normalize(file) : null;
}

/**
 * Return the positions in order, or null if the script's lines cannot be known for sure.
 * @param {string} file
 * @param {string} text What V8 compiled.
 * @param {string | undefined} mapUrl An address, or the map itself.
 * @returns {Position[] | null}
 */
function positionsOf(file, text, mapUrl) {
  const start = WRAPPER.exec(text)?.[0].length ?? 0;
  const found = mapUrl ? readMap(file, mapUrl) : null;
  if (found) {
    const positions = mappedPositions(text, start, found.map, found.folder);
    // In an experiment, a built file does not follow the changes to its source. It must not pass for that source.
    const name = projectPath(file);
    return positions && settings.hasStaleBuild ? positions.filter((each) => each.file === name) : positions;
  }
  const source = readText(file);
  if (source === null || !/\.[cm]?[jt]sx?$|^[^.]*$/.test(path.basename(file))) {
    return []; // Generated code, or data such as JSON and CSS.
  }
  return isSameText(text.slice(start), source) ? ownPositions(file, text, start) : null;
}

/**
 * @param {string} file
 * @param {string} url
 * @returns {{map: SourceMap, folder: string} | null}
 */
function readMap(file, url) {
  let folder = path.dirname(file);
  try {
    if (url.startsWith("data:")) {
      return { map: JSON.parse(Buffer.from(url.slice(url.indexOf(",") + 1), "base64").toString()), folder };
    }
    if (url.startsWith("{")) {
      return { map: JSON.parse(url), folder };
    }
    const mapFile = fileOf(url) ?? path.resolve(folder, decodeURI(url));
    folder = path.dirname(mapFile);
    return { map: JSON.parse(readFileSync(mapFile, "utf8")), folder };
  } catch {
    return null;
  }
}

/** @param {string} file */
function readText(file) {
  try {
    return readFileSync(file, "utf8").replace(/^\uFEFF/, "");
  } catch {
    return null;
  }
}

/**
 * Return whether the compiled text is the source, apart from a `#!` line and types that Node blanked out.
 * @param {string} text
 * @param {string} source
 */
function isSameText(text, source) {
  const compiled = text.replace(/^\uFEFF/, "").split("\n");
  return source.split("\n").every((line, index) => {
    const other = compiled[index] ?? "";
    if (other.startsWith(line) || line.startsWith("#!")) {
      return true;
    }
    return (
      other.length >= line.length &&
      line.split("").every((own, at) => own === other[at] || /[\s;()]/.test(other[at]))
    );
  });
}

/**
 * @param {string} file
 * @param {string} text
 * @param {number} start
 */
function ownPositions(file, text, start) {
  const name = projectPath(file) ?? "";
  const positions = [];
  let line = 1;
  for (const token of text.slice(start).matchAll(TOKEN)) {
    if (token[0] === "\n") {
      line++;
    } else {
      positions.push({
        offset: start + token.index,
        file: name,
        line,
        isWord: WORD_CHARACTER.test(token[0]),
      });
    }
  }
  return positions;
}

/**
 * @param {string} text
 * @param {number} start
 * @param {SourceMap} map
 * @param {string} folder
 */
function mappedPositions(text, start, map, folder) {
  if (typeof map.mappings !== "string" || !map.sources) {
    return null;
  }
  const originals = map.sources.map((_, index) => readOriginal(map, index, folder));
  if (originals.includes(null)) {
    return null;
  }
  const lineStarts = [start];
  for (const lineBreak of text.matchAll(/\r\n|[\n\r\u2028\u2029]/g)) {
    lineStarts.push(lineBreak.index + lineBreak[0].length);
  }

  const positions = [];
  for (const [row, column, source, line, originalColumn] of decode(map.mappings)) {
    const original = originals[source];
    const offset = lineStarts[row] + column;
    if (!original || !(offset < text.length)) {
      continue;
    }
    const originalLine = original.lines[line] ?? "";
    // Babel maps the helpers that it adds to the end of the token before them. They are not that line's code.
    const isWord = startsWord(text, offset) && !endsToken(originalLine, originalColumn);
    if (isWord) {
      original.words++;
      original.misplaced += Number(isMisplaced(originalLine, originalColumn));
    }
    if (line < original.lines.length) {
      positions.push({ offset, file: original.file, line: line + 1, isWord });
    }
  }
  if (
    originals.some((original) => original && original.misplaced > 1 + original.words * MAX_MISPLACED_SHARE)
  ) {
    return null;
  }
  return positions.sort((first, second) => first.offset - second.offset);
}

/**
 * Return undefined for a source that is not the project's, and null for one that changed after the build.
 * @param {SourceMap} map
 * @param {number} index
 * @param {string} folder
 * @returns {Original | null | undefined}
 */
function readOriginal(map, index, folder) {
  const file = sourceFile(map, index, folder);
  const name = projectPath(file);
  const text = name === null ? null : readText(file);
  if (name === null || text === null) {
    return undefined;
  }
  const lines = text.split(/\r?\n/);
  const built = map.sourcesContent?.[index]?.replace(/^\uFEFF/, "").split(/\r?\n/);
  // Jest takes the `#!` line out before it compiles a file.
  if (built && !lines.every((line, at) => line === (built[at] ?? "") || line.startsWith("#!"))) {
    return null;
  }
  return { file: name, lines, words: 0, misplaced: 0 };
}

/**
 * @param {SourceMap} map
 * @param {number} index
 * @param {string} folder
 */
function sourceFile(map, index, folder) {
  const source = map.sources[index] ?? "";
  const file = fileOf(source) ?? path.resolve(folder, map.sourceRoot ?? "", source.replace(/\?.*/, ""));
  try {
    return realpathSync(file);
  } catch {
    return file;
  }
}

/**
 * @param {string} text
 * @param {number} offset
 */
function startsWord(text, offset) {
  return WORD_CHARACTER.test(text[offset]) && !WORD_CHARACTER.test(text[offset - 1] ?? "");
}

/**
 * @param {string} line
 * @param {number} column
 */
function endsToken(line, column) {
  return /\S/.test(line[column - 1] ?? " ") && /\s/.test(line[column] ?? " ");
}

/**
 * @param {string} line
 * @param {number} column
 */
function isMisplaced(line, column) {
  const character = line[column] ?? " ";
  return /\s/.test(character) || (WORD_CHARACTER.test(character) && !startsWord(line, column));
}

/**
 * Yield the compiled line and column, the source's index, and the original line and column, all from 0.
 * @param {string} mappings
 */
function* decode(mappings) {
  const state = [0, 0, 0, 0];
  // Vitest adds these two segments for debuggers, on a line that has no original.
  const rows = mappings.replace(/^AAAA,CAAA;/, "AAAA;").split(";");
  for (const [row, segments] of rows.entries()) {
    state[0] = 0;
    for (const segment of segments.split(",")) {
      const numbers = decodeNumbers(segment).slice(0, state.length);
      numbers.forEach((number, index) => (state[index] += number));
      if (numbers.length === state.length && (row > 0 || segments !== "AAAA")) {
        yield [row, ...state];
      }
    }
  }
}

/** @param {string} segment In Base64 VLQ. */
function decodeNumbers(segment) {
  const numbers = [];
  let value = 0;
  let shift = 0;
  for (const character of segment) {
    const digit = BASE64.indexOf(character);
    value += (digit & 31) << shift;
    shift += 5;
    if (digit < 32) {
      numbers.push(value & 1 ? -(value >> 1) : value >> 1);
      value = shift = 0;
    }
  }
  return numbers;
}

/**
 * Return the original of a place in a built file. A place in any other file is returned as it is.
 * @param {string} file
 * @param {number} line From 1.
 * @param {number} column From 1.
 * @returns {{file: string, line: number} | null}
 */
function originalPlace(file, line, column) {
  const name = projectPath(file);
  const text = name === null ? null : readText(file);
  if (name === null || text === null) {
    return null;
  }
  const mapUrl = /^\/\/# sourceMappingURL=(\S+)\s*$/m.exec(text)?.[1];
  if (!mapUrl) {
    return { file: name, line };
  }
  const lineStart = text.split("\n", line - 1).reduce((length, each) => length + each.length + 1, 0);
  const position = positionsOf(file, text, mapUrl)?.findLast(({ offset }) => offset < lineStart + column);
  return position && position.offset >= lineStart ? position : null;
}

module.exports = { fileOf, positionsOf, originalPlace };
