// The files that this process has read, so that a record can notice when one of them changes.

import fs from "node:fs";
import { Session } from "node:inspector";
import { createRequire, syncBuiltinESMExports } from "node:module";
import { resolve } from "node:path";
import { URL, fileURLToPath } from "node:url";

/** @type {Set<string>} */
const known = new Set();
/** @type {string[]} */
const unsent = [];

/** @param {unknown} name A path or a URL. Anything else, such as a descriptor, is ignored. */
function add(name) {
  if (typeof name !== "string" && !(name instanceof URL)) return;
  const text = String(name);
  const path = text.startsWith("file:///") ? fileURLToPath(text) : resolve(text);
  if (!known.has(path)) unsent.push(path);
  known.add(path);
}

/**
 * Notes each file that `owner[name]` is asked to read, such as WebAssembly or weights.
 * @param {any} owner
 * @param {string} name
 */
function watch(owner, name) {
  owner[name] = new Proxy(owner[name], {
    apply(read, self, args) {
      add(args[0]);
      return Reflect.apply(read, self, args);
    },
  });
}

watch(fs, "readFileSync");
watch(fs, "readFile");
watch(fs.promises, "readFile");
syncBuiltinESMExports();

/** Notes every module that is loaded. Only the debugger lists ES modules, and it slows code while it is on. */
export function findModules() {
  const session = new Session();
  session.connect();
  session.on("Debugger.scriptParsed", ({ params }) => {
    if (params.url.startsWith("file:///")) add(params.url);
  });
  session.post("Debugger.enable");
  session.disconnect();
  Object.keys(createRequire(import.meta.url).cache).forEach(add);
}

/** A `file` line for each file that has had none yet. */
export function takeFileLines() {
  return unsent.splice(0).map((path) => `file ${path}`);
}
