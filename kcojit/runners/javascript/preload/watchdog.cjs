// Saving the lines of a test that hangs. A busy loop blocks every timer, so another thread must step in.
"use strict";

const { isMainThread, Worker } = require("node:worker_threads");

const HANG_MILLISECONDS = 3000;
const CALLBACK = "kcojit.onHang";

/**
 * Call back in this thread after a while, even in the middle of a loop. Return a function that cancels it.
 * @param {() => void} callback
 */
function onHang(callback) {
  if (!isMainThread) {
    return () => {}; // Only the main thread's inspector can be reached from another thread.
  }
  Object.defineProperty(process, Symbol.for(CALLBACK), { value: callback, configurable: true });
  const worker = new Worker(__filename, { env: {}, execArgv: [] });
  worker.unref();
  return () => void worker.terminate();
}

function interruptMainThread() {
  const session = new (require("node:inspector").Session)();
  session.connectToMainThread();
  session.post("Runtime.evaluate", { expression: `process[Symbol.for("${CALLBACK}")]()` });
}

if (!isMainThread && require.main === module) {
  setInterval(interruptMainThread, HANG_MILLISECONDS);
}

module.exports = { onHang };
