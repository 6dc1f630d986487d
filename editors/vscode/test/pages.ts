// Uses the pages that pnc makes, in a real browser.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import * as path from "node:path";
import { createInterface } from "node:readline";
import { after, test, type TestContext } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium, type Page } from "playwright-core";

const PNC = process.env.PNC ?? path.resolve("../../target/debug/pnc");
const MERGE = path.resolve("../../examples/motorway/merge.pns");
const FIXED_GAP = ["-D", "cars=2", "-D", "strategy=FixedGap(20.0)"];
const folder = mkdtempSync(path.join(tmpdir(), "pns-"));
const browser = chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
after(async () => {
  await (await browser).close();
  rmSync(folder, { recursive: true });
});

/** The test fails if the page reports an error, opens a dialog, or loads anything from elsewhere. */
async function open(context: TestContext, address: string): Promise<Page> {
  const page = await (await browser).newPage();
  const complaints: string[] = [];
  page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
  page.on("dialog", (dialog) => complaints.push(dialog.message()));
  page.on("request", (request) => request.url().startsWith(address) || complaints.push(request.url()));
  context.after(() => assert.deepEqual(complaints, []));
  await page.goto(address);
  return page;
}

function written(name: string, ...command: string[]): string {
  spawnSync(PNC, [...command, "-o", name], { cwd: folder });
  return pathToFileURL(path.join(folder, name)).href;
}

async function simulator(context: TestContext, ...options: string[]): Promise<string> {
  const server = spawn(PNC, ["simulate", "--serve", ...options], { cwd: folder });
  context.after(() => server.kill());
  const [greeting] = (await once(createInterface(server.stdout), "line")) as [string];
  return /http\S+/.exec(greeting)?.[0] ?? assert.fail(greeting);
}

void test("the token game is played, taken back, and led to a counterexample", async (context) => {
  const page = await open(context, await simulator(context, MERGE, ...FIXED_GAP));
  const press = (name: string) => page.getByRole("button", { name, exact: true }).first().click();
  const shows = (part: string, hasText: string | RegExp) => page.locator(part, { hasText }).first().waitFor();

  await shows("#diagram .good", "enter_ramp");
  await press("road.enter_ramp(car: Car[1])");
  await shows("#tokens .added", "road.at(Car[1], Ramp, 60.0, 20.0)");
  assert.equal(await page.locator("#diagram .good", { hasText: "enter_ramp" }).count(), 0);
  await press("Back");
  await shows("#place", "step 0 of 1");
  await shows("#tokens", "road.away(Car[1])");
  await press("Random step");
  await shows("#place", "step 1 of 1");

  await page.locator("#checks tr", { hasText: "apart" }).getByRole("button").click();
  await shows("#checks .fails", /broken at step \d+/);
  await shows("figure svg[aria-label='x in road.at']", "Car[1]");
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByText("Save the trace").click(),
  ]);
  const saved = JSON.parse(readFileSync(await download.path(), "utf8")) as { trace: { steps: unknown[] } };
  await shows("#place", `step ${saved.trace.steps.length} of`);
  await press("Back");
  await page.locator("#checks .fails").waitFor({ state: "detached" });
});

void test("delays that are mixed with chance are waited for", async (context) => {
  writeFileSync(
    path.join(folder, "race.pns"),
    `scenario Race {
      place running = 1; place won;
      transition timeout { take running; delay 2.5; }
      transition answer { take running; put won; delay uniform(1.25, 4.0); }
      check late: never won;
    }`,
  );
  const page = await open(context, await simulator(context, "race.pns"));
  const press = (name: string) => page.getByRole("button", { name, exact: true }).click();
  await press("Wait 1");
  await page.getByText("time 1; more can fire at 1.25; something must fire by 2.5").waitFor();
  await press("Wait until more can fire");
  await press("answer");
  await page.getByRole("button", { name: "1. time 1.25: answer" }).waitFor();
  await page.locator("#checks .fails").waitFor();
});

void test("a form on another site cannot play", async (context) => {
  const address = await simulator(context, MERGE, ...FIXED_GAP);
  const form = `<!DOCTYPE html><form method="post" action="${address}0/fire/0"><button>Go</button></form>`;
  const other = createServer((_, response) => response.end(form)).listen(0, "127.0.0.1");
  context.after(() => other.close().closeAllConnections());
  await once(other, "listening");
  const page = await (await browser).newPage();
  await page.goto(`http://127.0.0.1:${(other.address() as AddressInfo).port}/`);
  await page.getByRole("button").click();
  await page.getByText("The simulator answers only at").waitFor();
  await page.goto(address);
  await page.getByText("step 0 of 0").waitFor();
});

void test("a report leads from a verdict to its trace", async (context) => {
  const page = await open(
    context,
    written("report.html", "verify", MERGE, "-D", "cars=2", "--format", "html"),
  );
  await page.getByRole("row", { name: /REQ-1 apart 1 failed 1 held/ }).waitFor();
  await page
    .getByRole("row", { name: /FixedGap/ })
    .getByRole("link", { name: "fails" })
    .click();
  assert.match(await page.locator(":target").innerText(), /apart \[REQ-1\] fails with strategy = FixedGap/);
  await page.locator("summary").click();
  await page.getByRole("cell", { name: /^merge\(/ }).waitFor();
});

void test("all text of a picture lies inside it, and each label inside its node", async (context) => {
  const platoon = path.resolve("../../examples/platoon/platoon.pns");
  const pictures = [
    written("net.svg", "draw", MERGE),
    written("assembly.svg", "draw", platoon),
    written("states.svg", "draw", MERGE, "--view", "states", "--most-nodes", "6"),
    written("table.svg", "tables", MERGE, "--function", "safe_gap"),
  ];
  for (const picture of pictures) {
    const page = await open(context, picture);
    const strays = await page.locator("text").evaluateAll((texts) =>
      texts.flatMap((text) => {
        const outline = text.matches(".tokens + *")
          ? null
          : text.closest("[data-node]")?.querySelector(".outline");
        const [own, room] = [text, outline ?? document.documentElement].map((it) =>
          it.getBoundingClientRect(),
        );
        return own && room && own.left >= room.left && own.right <= room.right ? [] : [text.textContent];
      }),
    );
    assert.deepEqual(strays, []);
  }
});

void test("a name that looks like markup stays text", async (context) => {
  const id = "&lt;img src=x onerror=alert(1)&gt;";
  const nodes = `<place id="${id}"><initialMarking><text>1</text></initialMarking></place>
    <transition id="t${id}"/><arc id="a" source="${id}" target="t${id}"/>`;
  const type = "http://www.pnml.org/version-2009/grammar/ptnet";
  writeFileSync(
    path.join(folder, "odd.pnml"),
    `<pnml><net id="n" type="${type}"><page id="g">${nodes}</page></net></pnml>`,
  );
  const report = written("odd.html", "verify", "odd.pnml", "--format", "html");
  for (const address of [report, await simulator(context, "odd.pnml")]) {
    const page = await open(context, address);
    await page.locator("text", { hasText: "t<img src=x onerror=alert(1)>" }).first().waitFor();
    assert.equal(await page.locator("img").count(), 0);
  }
});
