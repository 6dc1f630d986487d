// Starts the language server, and ties the lenses, the Test Explorer and the trace together.

import { homedir } from "node:os";
import * as vscode from "vscode";
import { LanguageClient } from "vscode-languageclient/node";
import { DiagramView } from "./diagram";
import { Explorer } from "./explorer";
import { Ledger, type Entry } from "./ledger";
import { Lenses } from "./lenses";
import { scenariosOf } from "./outline";
import { findProgram } from "./program";
import { Stepper } from "./stepper";

let client: LanguageClient | undefined;

/** VS Code leaves out the workspace's own `pnc.path` until the workspace is trusted. */
function program(): string | undefined {
  const setting = vscode.workspace
    .getConfiguration("pnc")
    .get("path", "")
    .replace(/^~(?=[/\\])/, () => homedir());
  const folder = vscode.workspace.isTrusted ? vscode.workspace.workspaceFolders?.[0]?.uri.fsPath : undefined;
  return findProgram(setting, process.env.PATH ?? "", folder);
}

async function sayHowToInstall(): Promise<void> {
  const message =
    "pnc was not found. Install it with 'cargo install --path .' in its source folder, or say where it is.";
  if (await vscode.window.showErrorMessage(message, "Open the Setting")) {
    await vscode.commands.executeCommand("workbench.action.openSettings", "pnc.path");
  }
}

async function startServer(): Promise<void> {
  await deactivate();
  const command = program();
  if (command === undefined) {
    void sayHowToInstall();
    return;
  }
  const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "pns" }));
  client = new LanguageClient("pnc", "PNS", { command, args: ["lsp"] }, { documentSelector });
  await client.start();
}

export async function activate({ subscriptions }: vscode.ExtensionContext): Promise<void> {
  const outline = (file: vscode.Uri) => scenariosOf(client, file);
  const [ledger, stepper] = [new Ledger(program), new Stepper()];
  const [lenses, explorer] = [new Lenses(outline, ledger), new Explorer(outline, ledger)];
  let starting = Promise.resolve();
  // The client itself tells the user why a start failed.
  const restart = () =>
    (starting = starting
      .then(startServer)
      .then(() => (lenses.refresh(), explorer.discoverAll()))
      .catch(console.error));
  subscriptions.push(
    ledger,
    stepper,
    explorer,
    new DiagramView(() => client),
    vscode.languages.registerCodeLensProvider({ scheme: "file", language: "pns" }, lenses),
    vscode.commands.registerCommand("pnc.restart", restart),
    vscode.commands.registerCommand("pnc.showTrace", (entry: Entry) =>
      stepper.show(entry, ledger.isStale(entry)),
    ),
    vscode.workspace.onDidChangeConfiguration(
      (change) => change.affectsConfiguration("pnc.path") && restart(),
    ),
    vscode.workspace.onDidGrantWorkspaceTrust(restart),
    ledger.onRecord(() => lenses.refresh()),
    ledger.onEdit(() => {
      lenses.refresh();
      explorer.markStale();
      stepper.markStale();
    }),
  );
  await restart();
}

export async function deactivate(): Promise<void> {
  const old = client;
  client = undefined;
  if (old?.isRunning()) {
    await old.dispose();
  }
}
