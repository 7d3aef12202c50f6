// What `data.rs` and its neighbours write. A number that stands for another object is its position in `Report`.

interface Report {
  verdict: string;
  is_clean: boolean;
  gaps: string[];
  beyond_trials: Brief[];
  sweep_uses: SweepUse[];
  statuses: { name: string; passes: boolean }[];
  profiles: Profile[];
  failures: Failure[];
  explanations: Explanation[];
  rules: Rule[];
  cases: Case[];
  comparisons: Comparison[];
  tests: Test[];
  dtypes: Record<string, DType>;
  /** How many bytes each compressed piece of the values holds. */
  chunk_size: number;
  /** Why some cases have no values. */
  values_limit: string;
}

/** A stored sweep or trace. */
interface Brief {
  kind: "sweep" | "trace";
  name: string;
  standing: "failed" | "stale" | "differs" | "exact";
  message: string;
  command: string;
}

/** One output of a sweep, against its rule. */
interface SweepUse {
  name: string;
  kernel: string;
  op: string;
  rule: number;
  is_broken: boolean;
  used: LimitUse[];
}

interface Profile {
  name: string;
  label: string;
  environment: Record<string, string>;
  /** How many trials have each of `Report.statuses`. */
  totals: number[];
  not_run: number;
}

/** The trials that fail for one cause. */
interface Failure {
  status: string;
  heading: string;
  cause: string[];
  /** Whether the cause only repeats the note of the worst trial. */
  is_note: boolean;
  /** The behaviours behind the cause, as a rule spells them. */
  behaviours: string[];
  worst: { place: string; inputs: string; values: string[] }[];
  worst_trial: { test: string; profile: string };
  /** For trials with no elements to show: the types and shapes of the smallest cases. */
  inputs: string[];
  rules: string[];
  steps: { purpose: string; command: string | null }[];
  rerun: string;
  trials: number;
}

/** Why a kernel differs from the goldens of an op. */
interface Explanation {
  cause: string | null;
  summary: string;
  details: string[];
}

interface Rule {
  place: string;
  allows: string;
  reason: string;
  headroom: string | null;
}

interface Case {
  id: string;
  op: string;
  place: string;
  about: string | null;
  outputs: Output[];
  /** Only a case whose values were left out has this, which is the command that keeps them. */
  values_command: string | null;
}

interface Output {
  name: string;
  /** Its type and shape. */
  kind: string;
  /** The type in which its values are stored. */
  dtype: string;
  shape: number[];
  length: number;
  /** For blocks, the names of the numbers in each one. */
  slots: string[] | null;
  /** This and each `at` are offsets among the stored values. */
  golden: number | null;
  inputs: { name: string; dtype: string; at: number }[];
}

/** One case on one kernel. */
interface Test {
  name: string;
  case: number;
  kernel: string;
  /** It has a place for each profile. */
  trials: (Trial | null)[];
}

interface Trial {
  status: string;
  headline: string;
  note: string | null;
  differs: boolean;
  /** Trials of one test have the same number if they gave the same reply. */
  reply: number;
  precision: number | null;
  failure: number | null;
  explanation: number | null;
  rules: number[];
  broken_rules: string[];
  rerun: string;
  /** One for each output, or none if there was nothing to compare. */
  comparisons: number[];
  /** The offset of each output, or none if there are no outputs. See `values.rs`. */
  values: number[];
}

/** One output of a trial, against its golden and its rule. */
interface Comparison {
  summary: string;
  differs: boolean;
  is_broken: boolean;
  rule: number | null;
  nan_bits: boolean;
  used: LimitUse[];
  from_expected: string | null;
  unit: string;
  histogram: [string, number][];
  map: { row_length: number; cell: [number, number]; lines: string[] } | null;
  /** A heading and rows, or nothing. */
  worst: string[][];
}

interface LimitUse {
  setting: string;
  used: string;
  share: number;
}

interface DType {
  size: number;
  is_signed: boolean;
  float: { digits: number; has_infinity: boolean } | null;
}

/** Where a trial is in the matrix. */
interface Cell {
  test: Test;
  column: number;
}

/** What `make` takes as a child. */
type Child = Node | string | number | null | undefined | false | Child[];

interface Tab {
  title: string;
  element: HTMLElement;
  /** Shown beside the title, and in the summary. */
  headline?: string;
  hasFailure?: boolean;
  /** Brings the tab into line with the address. */
  update?: () => void;
}
