// Installs the packaged extension in a real VS Code, and uses it through a browser as a person would.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import * as path from "node:path";
import { createInterface } from "node:readline";
import { test, type TestContext } from "node:test";
import { chromium, type Locator, type Page } from "playwright-core";

const PNC = process.env.PNC ?? path.resolve("../../target/debug/pnc");
const CHROMIUM = process.env.CHROMIUM ?? "/usr/bin/chromium";
const PREFIX =
  process.env.CODE_SERVER ?? assert.fail("set CODE_SERVER to a conda environment that has code-server");

function write(file: string, text: string, mode?: number): void {
  mkdirSync(path.dirname(file), { recursive: true });
  writeFileSync(file, text, { mode });
}

/** Opens a copy of the motorway example. `prepare` may add to it, and gives the user's settings. */
async function openEditor(context: TestContext, prepare: (workspace: string) => object): Promise<Page> {
  const home = mkdtempSync(path.join(tmpdir(), "pns-"));
  const workspace = path.join(home, "motorway");
  cpSync("../../examples/motorway", workspace, { recursive: true });
  write(
    path.join(workspace, "tiny.pns"),
    "scenario Tiny {\n    place p = 1;\n    check marked: always p;\n}\n",
  );
  write(
    path.join(workspace, "gauge.pns"),
    `component Gauge {
    provides twice(n: 0..=3) -> 0..=9 {
        return n * n;
    }
}

test doubles(n: 0..=3) of Gauge {
    cases 2, 3;
    expect twice(n) == n + n;
}
`,
  );
  const settings = {
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "chat.disableAIFeatures": true,
    "editor.minimap.enabled": false,
    "extensions.autoCheckUpdates": false,
    "files.autoSave": "off",
    "security.workspace.trust.startupPrompt": "never",
    ...prepare(workspace),
  };
  // In a browser, the settings that belong to a machine are kept apart.
  for (const owner of ["User", "Machine"]) {
    write(path.join(home, "data", owner, "settings.json"), JSON.stringify(settings));
  }
  const node = path.join(PREFIX, "bin/node");
  const command = [
    path.join(PREFIX, "share/code-server/out/node/entry.js"),
    `--user-data-dir=${home}/data`,
    `--config=${home}/config.yaml`,
  ];
  // The extension finds no pnc but the one that a test names, and there is no marketplace to call.
  const env = { HOME: home, PATH: "/usr/bin:/bin", EXTENSIONS_GALLERY: "{}" };
  execFileSync(node, [...command, "--install-extension", path.resolve("pns.vsix")], { env });
  const options = ["--auth=none", "--bind-addr=127.0.0.1:0", "--disable-telemetry", "--disable-update-check"];
  const server = spawn(node, [...command, ...options], {
    env,
    stdio: ["ignore", "pipe", "inherit"],
    detached: true,
  });
  const launching = chromium.launch({ executablePath: CHROMIUM });
  context.after(async () => {
    process.kill(-(server.pid ?? NaN));
    await Promise.all([once(server, "exit"), launching.then((browser) => browser.close())]);
    rmSync(home, { recursive: true, force: true, maxRetries: 5 });
  });
  let address: string | undefined;
  for await (const line of createInterface(server.stdout)) {
    if ((address = /listening on (http\S+)/.exec(line)?.[1])) {
      break;
    }
  }
  server.stdout.resume();
  const page = await (await launching).newPage({ viewport: { width: 1440, height: 760 } });
  page.setDefaultTimeout(40_000);
  await page.goto(`${address ?? ""}?folder=${workspace}`);
  await page.getByRole("treeitem", { name: "merge.pns" }).dblclick();
  return page;
}

/** Just after an edit, VS Code is still drawing lenses and errors anew, and may lose a click or a key. */
async function repeatUntil(effect: Locator, action: () => Promise<void>): Promise<void> {
  for (let attempt = 0; attempt < 5 && !(await effect.isVisible()); attempt++) {
    await action();
    await effect.waitFor({ timeout: 6000 }).catch(() => undefined);
  }
  await effect.waitFor();
}

async function withScreenshot(page: Page, name: string, steps: () => Promise<void>): Promise<void> {
  try {
    await steps();
  } finally {
    await page.screenshot({ path: `dist/screenshots/${name}.png` });
  }
}

void test("an error is typed and fixed, and the model is verified and its trace stepped through", async (context) => {
  const page = await openEditor(context, () => ({
    "pnc.path": PNC,
    "security.workspace.trust.enabled": false,
  }));
  const line = (text: string) => page.locator(".view-line", { hasText: text });
  const lens = (text: string) => page.locator(".codelens-decoration", { hasText: text });
  const row = (name: string | RegExp) => page.getByRole("treeitem", { name }).first();
  const saved = page.locator(".tab.active:not(.dirty)");
  const verify = () => repeatUntil(saved, () => lens("Verify").first().getByText("Verify").click());

  await withScreenshot(page, "quick-fix", async () => {
    await lens("Verify").first().waitFor();
    await line("vary cars").click();
    await page.keyboard.press("End");
    await page.keyboard.press("Shift+Home");
    await page.keyboard.type("vary carz in 2..=3;");
    await page.locator(".squiggly-error").first().waitFor();
    await repeatUntil(page.locator(".action-widget").getByText("Change to `cars`"), async () => {
      for (const key of ["Escape", "End", "Home", "Control+ArrowRight", "Control+ArrowRight", "Control+."]) {
        await page.keyboard.press(key);
      }
    });
  });
  await withScreenshot(page, "verified", async () => {
    await page.keyboard.press("Enter");
    await line("vary cars in 2..=3;").waitFor();
    await page.locator(".squiggly-error").first().waitFor({ state: "detached" });
    await verify();
    await lens("fails in 2 of 4").waitFor();
    await lens("holds").waitFor();
  });
  await withScreenshot(page, "trace", async () => {
    await repeatUntil(row("road.away(Car[0])"), () =>
      lens("fails in 2 of 4").getByText("Show trace").click(),
    );
    await page.keyboard.press("F10");
    await row(/road\.away\(Car\[\d\]\) 1 taken/).waitFor();
    await page.getByRole("tab", { name: "road.pns", selected: true }).waitFor();
    await row(/\d+\. merge/).click();
    await row(/road\.at\(.*Ramp.*\) 1 taken/).waitFor();
    await line("fuse road.merge").locator("[class*=TextEditorDecorationType]").last().waitFor();
  });
  await withScreenshot(page, "explorer", async () => {
    await page.getByRole("tab", { name: "Testing" }).click();
    await row(/merge\.pns.*Failed/).waitFor();
    await line("instance road").click();
    await page.keyboard.type(" ");
    await lens("stale: fails in 2 of 4").waitFor();
  });
  await withScreenshot(page, "cancelled", async () => {
    await line("vary cars").click();
    await page.keyboard.press("End");
    await page.keyboard.press("Shift+Home");
    await page.keyboard.type("vary cars in 40..=40; ");
    await verify();
    const cancel = page.locator(".notification-toast").getByRole("button", { name: "Cancel" });
    await cancel.waitFor();
    await page.locator(".notification-toast", { hasText: /[2-9] s, .* states/ }).waitFor();
    await cancel.click();
    await lens("unknown").first().waitFor();
  });
  await withScreenshot(page, "one-check", async () => {
    await page.getByRole("tab", { name: "Explorer" }).click();
    await row("tiny.pns").dblclick();
    await line("check marked").waitFor();
    await repeatUntil(lens("holds").first(), () => lens("Verify").last().getByText("Verify").click());
    await page.getByRole("tab", { name: "Testing" }).click();
    await row(/tiny\.pns.*Passed/).hover();
    await row(/tiny\.pns/)
      .getByRole("button", { name: "Run Test" })
      .click();
    await lens("holds").nth(1).waitFor();
  });
  await withScreenshot(page, "test", async () => {
    await page.getByRole("tab", { name: "Explorer" }).click();
    await row("gauge.pns").dblclick();
    await line("test doubles").waitFor();
    await page.getByRole("tab", { name: "Testing" }).click();
    await row(/gauge\.pns/).hover();
    await row(/gauge\.pns/)
      .getByRole("button", { name: "Run Test" })
      .click();
    await row(/gauge\.pns.*Failed/).waitFor();
    await repeatUntil(row(/return n \* n/), () => lens("fails").getByText("Show trace").click());
    await row(/return n \* n/).click();
    await line("return n * n").locator("[class*=TextEditorDecorationType]").last().waitFor();
  });
});

void test("the diagram follows the cursor and the edits, and a click leads to the source", async (context) => {
  const page = await openEditor(context, () => ({
    "pnc.path": PNC,
    "security.workspace.trust.enabled": false,
  }));
  const line = (text: string) => page.locator(".view-line", { hasText: text });
  const diagram = page.frameLocator("iframe.webview").frameLocator("#active-frame");
  const node = (text: string) => diagram.locator("[data-node]", { hasText: text }).first();

  await withScreenshot(page, "diagram", async () => {
    await page.locator(".codelens-decoration").first().waitFor();
    await line("instance road").click();
    await page.getByRole("button", { name: "Show Diagram" }).click();
    await node("allow").waitFor();
    await page.keyboard.press("End");
    await page.keyboard.type(" place spare = 3;");
    await node("spare").waitFor();
    await node("Car, Lane").click();
    await page.getByRole("tab", { name: "road.pns", selected: true }).waitFor();
    await node("enter_ramp").waitFor();
  });
});

void test("an untrusted workspace cannot name the program, and a missing pnc is explained", async (context) => {
  let witness = "";
  const page = await openEditor(context, (workspace) => {
    witness = path.join(workspace, "was-run");
    write(path.join(workspace, "own-pnc"), `#!/bin/sh\ntouch '${witness}'\n`, 0o755);
    write(
      path.join(workspace, ".vscode/settings.json"),
      JSON.stringify({ "pnc.path": `${workspace}/own-pnc` }),
    );
    return {};
  });
  await withScreenshot(page, "untrusted", () =>
    page.locator(".notification-toast", { hasText: "cargo install" }).waitFor(),
  );
  await page.locator(".statusbar-item", { hasText: "Restricted Mode" }).waitFor();
  assert.ok(!existsSync(witness));
});
