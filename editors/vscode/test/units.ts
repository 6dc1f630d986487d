// What needs no editor: finding pnc, reading its report, and replaying a trace.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import * as path from "node:path";
import { after, test } from "node:test";
import { findProgram, verify } from "../src/program";
import { failureOf, resultsOf, summary, type Report } from "../src/report";
import { markingAt, momentsOf } from "../src/trace";

const PNC = process.env.PNC ?? path.resolve("../../target/debug/pnc");
const folder = mkdtempSync(path.join(tmpdir(), "pns-"));
after(() => rmSync(folder, { recursive: true }));

function run(model: string, only?: string, stop = new AbortController().signal): Promise<Report> {
  const file = path.join(folder, "-model.pns");
  writeFileSync(file, model);
  return verify(PNC, { file, scenario: "S", only }, stop);
}

const DRAIN = `param n: int = 1;
scenario S {
    place full = n;
    place drained;
    transition drain { take full; put drained; }
    vary n in 1..=2;
    check little: always count(drained) < 2;
    measure most: highest(count(drained));
}`;

void test("pnc is found by the setting or on PATH, and never through an untrusted folder", () => {
  const program = path.join(folder, "pnc");
  writeFileSync(program, "", { mode: 0o755 });
  assert.equal(findProgram("", ["/no/such", folder].join(path.delimiter)), program);
  assert.equal(findProgram(program, ""), program);
  assert.equal(findProgram("./pnc", "", folder), program);
  assert.equal(findProgram("./pnc", folder), undefined);
  assert.equal(findProgram("", path.relative(".", folder)), undefined);
  assert.equal(findProgram(folder, ""), undefined);
});

void test("results are summed up over the variations", async () => {
  const results = resultsOf(await run(DRAIN));
  const of = (name: string) => summary(results.filter((result) => result.name === name));
  assert.deepEqual(of("little"), { verdict: "fails", text: "fails in 1 of 2" });
  assert.deepEqual(of("most"), { verdict: "holds", text: "= 1, 2" });
});

void test("a variation that never began leaves a check unknown", () => {
  const runs: Report["runs"] = [
    { params: { n: "1" }, varied: ["n"], results: [{ name: "c", verdict: "holds", seconds: 0 }] },
    { params: { n: "2" }, varied: ["n"], results: [], reason: "interrupted" },
  ];
  assert.deepEqual(summary(resultsOf({ diagnostics: [], runs })), {
    verdict: "unknown",
    text: "unknown in 1 of 2",
  });
});

void test("a trace gives the marking at each moment", async () => {
  const result = resultsOf(await run(DRAIN, "little")).find((it) => it.verdict === "fails");
  const trace = result?.trace;
  assert.ok(trace);
  assert.equal(result.variation, "n = 2");
  const told = momentsOf(trace, result).map((moment) => [
    moment.title,
    moment.source?.line,
    markingAt(trace, moment)
      .map(({ place, count, change }) => `${place} ${count} (${change})`)
      .join(", "),
  ]);
  assert.deepEqual(told, [
    ["Start", undefined, "full 2 (0)"],
    ["1. drain", 5, "drained 1 (1), full 1 (-1)"],
    ["2. drain", 5, "drained 2 (1), full 0 (-1)"],
    ["little fails", 7, "drained 2 (0)"],
  ]);
});

void test("each case of a test has a result, and its statements can be stepped through", async () => {
  const file = path.join(folder, "tested.pns");
  const lines = [
    "component C {",
    "  provides twice(n: 0..=3) -> 0..=6 { return n * n % 7; }",
    "}",
    "test T(n: 0..=3) of C { cases 2, 3; expect twice(n) == n + n; }",
  ];
  writeFileSync(file, lines.join("\n"));
  const report = await verify(PNC, { file, scenario: "T", isTest: true }, new AbortController().signal);
  const failed = resultsOf(report).filter((result) => result.verdict === "fails");
  assert.deepEqual(
    failed.map((result) => result.variation),
    ["n = 3"],
  );
  assert.ok(failed[0]?.trace);
  const returning = momentsOf(failed[0].trace, failed[0]).find((moment) => moment.caption === "returns 2");
  assert.equal(returning?.source?.line, 2);
});

void test("an error in the model or a missing program is told", async () => {
  assert.equal(failureOf(await run("scenario S { check c: p; }")), "-model.pns:1: there is no `p` here");
  const selection = { file: path.join(folder, "model.pns"), scenario: "S" };
  await assert.rejects(
    verify(path.join(folder, "absent"), selection, new AbortController().signal),
    /ENOENT/,
  );
});

void test("a run that is cancelled gives no verdict", async () => {
  const endless = `scenario S {
    place at: 0..1000000000000 = [1];
    transition step { take at(x); put at((x * 7 + 1) % 1000000000000); }
    check c: never at(0);
  }`;
  const report = await run(endless, "c", AbortSignal.timeout(300)).catch((failure: unknown) => {
    assert.match(String(failure), /cancelled/);
    return { diagnostics: [], runs: [] };
  });
  assert.ok(resultsOf(report).every((result) => result.verdict === "unknown"));
});
