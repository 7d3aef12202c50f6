/** Notes every module that is loaded. Only the debugger lists ES modules, and it slows code while it is on. */
export function findModules(): void;
/** A `file` line for each file that has had none yet. */
export function takeFileLines(): string[];
