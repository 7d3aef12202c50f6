// Suites to report on, made by the `driftcheck` on PATH in folders that are removed afterwards.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const HERE = dirname(fileURLToPath(import.meta.url));
const HOST = /^host: (.*)$/m.exec(execFileSync("rustc", ["-vV"], { encoding: "utf8" }))?.[1];
const scratch = mkdtempSync(join(tmpdir(), "driftcheck café "));
process.on("exit", () => rmSync(scratch, { recursive: true }));

const DRIVER = join(scratch, "driver");
execFileSync("cc", [join(HERE, "driver.c"), "-o", DRIVER, "-lm", "-I", join(HERE, "../../../sdk/c")]);

/** A name that is markup, and that has the separators of an address. */
export const MARKUP = '</script><img src=x> &amp; "a" #b?c=d&e+f%20';

/**
 * @param {string} name
 * @param {string} x The keys of the input.
 */
export const quantizeCase = (name, x, output = "dtype = 'i8', scale = 1") => `
[[case]]
name = ${JSON.stringify(name)}
op = "quantize"
params.output = { ${output} }
inputs.x = { dtype = "f32", ${x} }
`;

export class Suite {
  root = mkdtempSync(join(scratch, "suite-"));

  /**
   * Every profile runs on this machine. The first rounds correctly, and the others truncate.
   * @param {{ cases: string, profiles?: string[], rules?: string, timeout?: number }} contents
   */
  constructor({ cases, profiles = ["x86_64", "armv7"], rules = "", timeout = 60 }) {
    const [first, ...others] = profiles;
    const driver = `driver = [{ command = [${JSON.stringify(DRIVER)}], timeout = ${timeout} }]`;
    this.write("cases/q.toml", cases);
    this.write(`arch-configs/${first}.toml`, `target = "${HOST}"\n${driver}\n${rules}`);
    for (const name of others)
      this.write(`arch-configs/${name}.toml`, `extends = "${first}"\nenv.TRUNCATE = "1"\n`);
    this.driftcheck(0, "bless");
  }

  /**
   * @param {string} file
   * @param {string} text
   */
  write(file, text) {
    mkdirSync(dirname(join(this.root, file)), { recursive: true });
    writeFileSync(join(this.root, file), text);
  }

  /** @param {string} file */
  read(file) {
    return readFileSync(join(this.root, file), "utf8");
  }

  /**
   * Runs a line as a shell would, which must exit with `status`. Returns what it printed.
   * @param {number} status
   * @param {string} line
   */
  shell(status, line) {
    // `bless` refuses to run under CI.
    const env = { ...process.env, CI: undefined };
    const ran = spawnSync(line, { shell: true, cwd: this.root, env, encoding: "utf8", maxBuffer: Infinity });
    assert.equal(ran.status, status, `${line}\n${ran.stdout}\n${ran.stderr}`);
    return ran.stdout;
  }

  /**
   * @param {number} status
   * @param {string} words
   */
  driftcheck(status, words) {
    return this.shell(status, `driftcheck ${words}`);
  }

  /** @param {string} file */
  addressOf(file) {
    return pathToFileURL(join(this.root, file)).href;
  }

  /** Writes the HTML report, and returns its address. */
  report() {
    this.driftcheck(0, "report --html report.html");
    return this.addressOf("report.html");
  }
}

const MIXED_CASES = [
  quantizeCase("whole", "data = [1, 2]"),
  quantizeCase("allowed", "data = [[0.75, 1, -1.75], [2, 3, 4.75]]"),
  quantizeCase("ties", "shape = [100], generate = 'ties'", "dtype = 'i8', scale = 0.5, zero_point = 3"),
  quantizeCase(MARKUP, "data = [1, 2.75]"),
  quantizeCase("unsigned", "data = [1]", "dtype = 'u8', scale = 1"),
  quantizeCase("error", "data = [1]", "dtype = 'i8', scale = 7"),
  quantizeCase("crash", "data = [18]", "dtype = 'i8', scale = 9"),
  `
[[case]]
name = "mean"
op = "reduce_mean"
params = { axes = [0], output = { dtype = "i8", scale = 1 } }
inputs.x = { dtype = "i8", data = [1, 2, 2], scale = 1 }

[[case]]
name = "three_outputs"
op = "dynamic_quantize"
inputs.x = { dtype = "f32", data = [0, 7, 255] }

[[case]]
name = "root"
op = "sqrt"
inputs.x = { dtype = "f32", data = [2, 4] }
`,
];

const MIXED_RULES = `
[[tolerance]]
cases = "q::allowed"
steps = 4
reason = ${JSON.stringify(`${MARKUP} \u0001`)}

[[tolerance]]
op = "sqrt"
ulps = 3
reason = "It is close."

[[tolerance]]
op = "dynamic_quantize"
output = "scale"
ulps = 1
reason = "The scale may be a little off."

[[tolerance]]
op = "quantize"
dtype = "u8"
unsupported = true
reason = "It gives only i8."
`;

/**
 * Ten tests with most kinds of outcome among them, which have been run.
 * @param {string[]} [profiles]
 */
export function mixedSuite(profiles) {
  const suite = new Suite({ cases: MIXED_CASES.join(""), rules: MIXED_RULES, profiles });
  suite.driftcheck(1, "run");
  return suite;
}
