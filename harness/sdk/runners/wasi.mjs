// Runs a WASI program on this process's stdin, stdout and stderr: node wasi.mjs PROGRAM [ARGUMENT...]
// SPDX-License-Identifier: MIT OR Apache-2.0

import { readFileSync, writeSync } from "node:fs";
import { inspect } from "node:util";
import { WASI } from "node:wasi";
import { Worker, isMainThread, workerData } from "node:worker_threads";

// In driftcheck.h, each call that ends early leaves a few frames on the engine's stack. Only a worker
// can be given a stack with room for millions of those. It costs no memory until it is used.
const STACK_MEGABYTES = 1024;

/** @param {string[]} args */
async function run(args) {
  const wasi = new WASI({ version: "preview1", args, env: process.env, returnOnExit: true });
  const module = await WebAssembly.compile(readFileSync(args[0]));
  const imports = { wasi_snapshot_preview1: wasi.wasiImport };
  process.exitCode = wasi.start(await WebAssembly.instantiate(module, imports));
}

/** @param {string[]} args */
function runInWorker(args) {
  const worker = new Worker(new URL(import.meta.url), {
    workerData: args,
    resourceLimits: { stackSizeMb: STACK_MEGABYTES },
    // Otherwise Node opens its own streams on these descriptors, and makes them non-blocking.
    stdout: true,
    stderr: true,
  });
  worker.on("error", (error) => writeSync(2, `${inspect(error)}\n`));
  worker.on("exit", (status) => process.exit(status));
}

if (!isMainThread) {
  await run(workerData);
} else if (process.argv.length > 2) {
  runInWorker(process.argv.slice(2));
} else {
  writeSync(2, "usage: node wasi.mjs PROGRAM [ARGUMENT...]\n");
  process.exitCode = 2;
}
