// "Verify" above each scenario, test and check, with the latest result beside it.

import * as vscode from "vscode";
import type { Entry, Ledger } from "./ledger";
import type { Outline } from "./outline";
import type { Selection } from "./program";
import { summary } from "./report";

const ICONS = { holds: "$(pass)", fails: "$(error)", unknown: "$(question)" };

export class Lenses implements vscode.CodeLensProvider {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeCodeLenses = this.changed.event;

  constructor(
    private readonly outline: Outline,
    private readonly ledger: Ledger,
  ) {}

  refresh(): void {
    this.changed.fire();
  }

  async provideCodeLenses({ uri }: vscode.TextDocument): Promise<vscode.CodeLens[]> {
    return (await this.outline(uri)).flatMap(({ name: scenario, isTest, range, checks }) => [
      ...this.lenses(range, { file: uri.fsPath, scenario, isTest }),
      ...checks.flatMap((check) =>
        this.lenses(check.range, { file: uri.fsPath, scenario, only: check.name }),
      ),
    ]);
  }

  private lenses(range: vscode.Range, selection: Selection): vscode.CodeLens[] {
    const commands: vscode.Command[] = [
      { title: "$(play) Verify", command: "pnc.verify", arguments: [selection] },
    ];
    const results = this.ledger.resultsOf(selection);
    // One check's result says nothing of its scenario.
    if (selection.only === undefined ? this.ledger.isWhole(selection) : results.length > 0) {
      const { verdict, text } = summary(results);
      const isStale = results.some((entry) => this.ledger.isStale(entry));
      const title = isStale ? `$(history) stale: ${text}` : `${ICONS[verdict]} ${text}`;
      commands.push({ title, command: "", tooltip: results.find((entry) => entry.reason)?.reason });
      const isTelling = (entry: Entry) =>
        verdict === "fails" ? entry.verdict === "fails" : selection.only !== undefined;
      const traced = results.filter((entry) => entry.trace && isTelling(entry));
      if (traced.length > 0) {
        commands.push({ title: "Show trace", command: "pnc.showTrace", arguments: [traced[0]] });
      }
    }
    return commands.map((command) => new vscode.CodeLens(range, command));
  }
}
