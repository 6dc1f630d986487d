// The JSON report of `pnc verify`, and how its results are worded.

export interface Location {
  file: string;
  line: number;
  column: number;
}

export interface Tokens {
  place: string;
  token: string;
  count: string;
}

export interface Step {
  transition: string;
  binding: Record<string, string>;
  source?: Location;
  removed?: Tokens[];
  added?: Tokens[];
  fault?: string;
  /** What a step of a component runs. */
  statements?: { text: string; effect?: string; source?: Location }[];
}

export interface Explanation {
  part: string;
  finding: string;
  source?: Location;
  values: Record<string, string>;
}

export interface Trace {
  start: Tokens[];
  steps: Step[];
  loop: number | null;
  remarks?: (Explanation & { after: number })[];
}

export interface Outcome {
  name: string;
  verdict?: "holds" | "fails" | "unknown";
  value?: string;
  seconds: number;
  source?: Location;
  reason?: string;
  trace?: Trace;
  explanation?: Explanation;
  notes?: string[];
}

export interface Run {
  params: Record<string, string>;
  varied: string[];
  results: Outcome[];
  reason?: string;
}

export interface Report {
  diagnostics: (Location & { severity: string; message: string })[];
  runs: Run[];
  unfinished?: string;
}

export interface Progress {
  seconds: number;
  states: number;
  finished: number;
  variations: number;
}

export function worded({ seconds, states, finished, variations }: Progress): string {
  const share = variations > 1 ? `${finished} of ${variations} variations, ` : "";
  return `${seconds} s, ${share}${states.toLocaleString("en")} states`;
}

/** One property in one variation. */
export interface Result extends Outcome {
  variation: string;
}

export function resultsOf({ runs }: Report): Result[] {
  const variationOf = (run: Run) =>
    run.varied.map((name) => `${name} = ${run.params[name] ?? ""}`).join(", ");
  const results = runs.flatMap((run) =>
    run.results.map((outcome) => ({ ...outcome, variation: variationOf(run) })),
  );
  // A variation that never began has no results of its own, and leaves every property undecided.
  const names = [...new Set(results.map((result) => result.name))];
  const skipped = runs.filter((run) => run.results.length === 0 && run.reason !== undefined);
  const undecided = skipped.flatMap((run) =>
    names.map((name): Result => ({
      name,
      variation: variationOf(run),
      verdict: "unknown",
      seconds: 0,
      reason: run.reason,
    })),
  );
  return [...results, ...undecided];
}

/** Why a report has no results, if it has none. */
export function failureOf(report: Report): string | undefined {
  const error = report.diagnostics.find((problem) => problem.severity === "error");
  if (error) {
    return error.line > 0 ? `${error.file}:${error.line}: ${error.message}` : error.message;
  }
  const isEmpty = report.runs.every((run) => run.results.length === 0);
  return (
    report.unfinished ?? (isEmpty ? (report.runs[0]?.reason ?? "there is nothing to verify") : undefined)
  );
}

/** The worst verdict among some results, and how many have it. */
export function summary(results: Result[]): { verdict: "holds" | "fails" | "unknown"; text: string } {
  const count = (verdict: string) => results.filter((result) => result.verdict === verdict).length;
  const bad = (["fails", "unknown"] as const).filter((verdict) => count(verdict) > 0);
  if (bad[0]) {
    const counts = bad.map((verdict) => `${verdict} in ${count(verdict)} of ${results.length}`);
    return { verdict: bad[0], text: results.length > 1 ? counts.join(", ") : bad[0] };
  }
  const values = [...new Set(results.map((result) => result.value))];
  const shown = values.slice(0, 5).join(", ") + (values.length > 5 ? ", ..." : "");
  return { verdict: "holds", text: values.includes(undefined) ? "holds" : `= ${shown}` };
}

export function explained({ part, finding, values }: Explanation): string {
  const where = Object.entries(values).map(([name, value]) => `${name} = ${value}`);
  return `${part} ${finding}${where.length > 0 ? `, where ${where.join(", ")}` : ""}`;
}
