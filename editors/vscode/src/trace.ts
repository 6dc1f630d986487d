// A trace as the moments that the user steps through.

import { explained, type Location, type Outcome, type Tokens, type Trace } from "./report";

export interface Moment {
  title: string;
  /** What there is to say of it, besides the tokens that move. */
  remark: string;
  /** The text beside its source line. */
  caption: string;
  source?: Location;
  /** How many steps have been taken. */
  steps: number;
  isFiring: boolean;
}

export interface Holding {
  place: string;
  token: string;
  count: bigint;
  change: bigint;
}

function shown(sign: string, tokens: Tokens[] = []): string[] {
  return tokens.map(
    ({ place, token, count }) => `${sign} ${count === "1" ? "" : `${count} of `}${place}${token}`,
  );
}

export function momentsOf(trace: Trace, outcome: Outcome): Moment[] {
  const remarks = (after: number) => (trace.remarks ?? []).filter((it) => it.after === after).map(explained);
  const start = { title: "Start", remark: remarks(0).join("; "), caption: "", steps: 0, isFiring: false };
  const firings = trace.steps.flatMap((step, index): Moment[] => {
    const binding = Object.entries(step.binding).map(([name, value]) => `${name}: ${value}`);
    const loop = trace.loop === index ? ["from here on, for ever"] : [];
    const fault = step.fault === undefined ? [] : [step.fault];
    const statements = (step.statements ?? []).map(({ text, effect = "", source }) => ({
      title: `\u2003${text}`,
      remark: effect,
      caption: effect,
      source,
      steps: index + 1,
      isFiring: true,
    }));
    const firing = {
      title: `${index + 1}. ${step.transition}${binding.length > 0 ? `(${binding.join(", ")})` : ""}`,
      remark: [...loop, ...fault, ...remarks(index + 1)].join("; "),
      caption: [...shown("−", step.removed), ...shown("+", step.added), ...fault].join("  "),
      source: step.source,
      steps: index + 1,
      isFiring: true,
    };
    return [firing, ...statements];
  });
  const steps = trace.steps.length;
  const run =
    trace.loop === null
      ? []
      : [trace.loop === steps ? "the run ends here" : `back to step ${trace.loop + 1}`];
  const finding = [...run, ...(outcome.explanation ? [explained(outcome.explanation)] : [])].join("; ");
  const source = outcome.explanation?.source ?? outcome.source;
  const title = `${outcome.name} ${outcome.verdict ?? `= ${outcome.value ?? ""}`}`;
  return [start, ...firings, { title, remark: finding, caption: finding, source, steps, isFiring: false }];
}

/** The tokens of the places that the trace touches, with those that the moment's step took away. */
export function markingAt(trace: Trace, moment: Moment): Holding[] {
  const holdings = new Map<string, Holding>();
  const move = (tokens: Tokens[] = [], sign: bigint, isLast: boolean) => {
    for (const { place, token, count } of tokens) {
      const key = JSON.stringify([place, token]);
      const holding = holdings.get(key) ?? { place, token, count: 0n, change: 0n };
      holding.count += sign * BigInt(count);
      holding.change += isLast ? sign * BigInt(count) : 0n;
      holdings.set(key, holding);
    }
  };
  move(trace.start, 1n, false);
  trace.steps.slice(0, moment.steps).forEach((step, index) => {
    const isLast = moment.isFiring && index === moment.steps - 1;
    move(step.removed, -1n, isLast);
    move(step.added, 1n, isLast);
  });
  const present = [...holdings.values()].filter((holding) => holding.count !== 0n || holding.change !== 0n);
  return present.sort((a, b) =>
    (a.place + a.token).localeCompare(b.place + b.token, "en", { numeric: true }),
  );
}
