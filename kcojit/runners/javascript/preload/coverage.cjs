// Reading V8's block counters as lines of the original source.
"use strict";

const journal = require("./journal.cjs");
const { projectPath } = require("./settings.cjs");
const { fileOf, positionsOf } = require("./source_map.cjs");

/**
 * @typedef {Map<string, Set<number>>} Lines By path from the root.
 * @typedef {(url: string) => string | undefined} MapFinder Returns a source map that the runner keeps aside.
 * @typedef {import("./source_map.cjs").Position} Position
 * @typedef {import("node:inspector").Profiler.FunctionCoverage} FunctionCoverage
 *
 * @typedef {object} Script
 * @property {string} file
 * @property {string | undefined} mapUrl
 * @property {Mapping} [mapping] Read when the script first runs.
 *
 * @typedef {object} Mapping
 * @property {string} text
 * @property {Position[]} positions
 * @property {Set<string>} described The ranges of the functions that are in the journal.
 */

class Coverage {
  #session = new (require("node:inspector").Session)();
  /** @type {Map<string, Script>} The project's scripts, by V8's id. */
  #scripts = new Map();
  /** @type {Map<string, Mapping>} Jest compiles the same text again for each test file. */
  #mappings = new Map();

  /** @param {MapFinder} [findMap] */
  constructor(findMap) {
    this.#session.connect();
    this.#session.on(
      "Debugger.scriptParsed",
      journal.guard(({ params }) => {
        const file = fileOf(params.url);
        if (file && projectPath(file)) {
          this.#scripts.set(params.scriptId, { file, mapUrl: findMap?.(params.url) ?? params.sourceMapURL });
        }
      }),
    );
    // Only the debugger gives the text that V8 compiled. Disabling it again would drop the block counters.
    this.#post("Debugger.enable");
    this.#post("Debugger.setSkipAllPauses", { skip: true });
    this.#post("Profiler.enable");
    this.#post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  }

  /**
   * Return the lines that ran since the last call.
   * @returns {Lines}
   */
  take() {
    /** @type {Lines} */
    const lines = new Map();
    for (const { scriptId, functions } of this.#post("Profiler.takePreciseCoverage").result) {
      const script = this.#scripts.get(scriptId);
      if (script) {
        script.mapping ??= this.#mappingOf(scriptId, script);
        describeFunctions(script.mapping, functions);
        addRunLines(lines, script.mapping.positions, functions);
      }
    }
    return lines;
  }

  /**
   * @param {string} scriptId
   * @param {Script} script
   */
  #mappingOf(scriptId, { file, mapUrl }) {
    const text = this.#post("Debugger.getScriptSource", { scriptId }).scriptSource;
    let mapping = this.#mappings.get(file);
    if (!mapping || mapping.text !== text) {
      const positions = positionsOf(file, text, mapUrl);
      if (!positions) {
        journal.write({ type: "unmapped", file: projectPath(file) });
      }
      mapping = { text, positions: positions ?? [], described: new Set() };
      this.#mappings.set(file, mapping);
    }
    return mapping;
  }

  /**
   * A session in the same thread answers before `post` returns.
   * @param {string} method
   * @param {object} [parameters]
   * @returns {any}
   */
  #post(method, parameters) {
    /** @type {[Error | null, unknown]} */
    let answer = [null, undefined];
    this.#session.post(method, parameters, (error, result) => {
      answer = [error, result];
    });
    if (answer[0]) {
      throw answer[0];
    }
    return answer[1];
  }
}

/**
 * @param {Lines} lines
 * @param {Position[]} positions
 * @param {FunctionCoverage[]} functions
 */
function addRunLines(lines, positions, functions) {
  // V8 lists outer ranges first, so each range overrides those around it.
  const hasRun = new Uint8Array(positions.length);
  for (const { ranges } of functions) {
    for (const { count, startOffset, endOffset } of ranges) {
      hasRun.fill(count ? 1 : 0, indexAt(positions, startOffset), indexAt(positions, endOffset));
    }
  }
  for (let index = hasRun.indexOf(1); index >= 0; index = hasRun.indexOf(1, index + 1)) {
    const { file, line, isWord } = positions[index];
    if (isWord) {
      lines.set(file, (lines.get(file) ?? new Set()).add(line));
    }
  }
}

/**
 * Write the name and the original lines of each function that is new.
 * @param {Mapping} mapping
 * @param {FunctionCoverage[]} functions
 */
function describeFunctions({ positions, described }, functions) {
  const rows = [];
  for (const { functionName, ranges } of functions) {
    const { startOffset, endOffset } = ranges[0];
    const range = `${startOffset}-${endOffset}`;
    if (described.has(range)) {
      continue;
    }
    described.add(range);
    const start = indexAt(positions, startOffset);
    const end = indexAt(positions, endOffset);
    const isWholeModule = start === 0 && end === positions.length && /^$|<anonymous>/.test(functionName);
    const own = positions.slice(start, end);
    if (!isWholeModule && own.some((position) => position.isWord)) {
      const { file, line } = own[0];
      const inside = own.filter((position) => position.file === file);
      const last = inside.reduce((most, position) => Math.max(most, position.line), line);
      rows.push([file, functionName, line, last]);
    }
  }
  if (rows.length) {
    journal.write({ type: "functions", rows });
  }
}

/**
 * Return the index of the first position at or after this offset.
 * @param {Position[]} positions
 * @param {number} offset
 */
function indexAt(positions, offset) {
  let low = 0;
  let high = positions.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (positions[middle].offset < offset) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

module.exports = { Coverage };
