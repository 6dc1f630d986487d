// The views of a trace: its steps, the marking at one of them, and the mark on that step's source line.

import * as path from "node:path";
import * as vscode from "vscode";
import type { Entry } from "./ledger";
import type { Trace } from "./report";
import { markingAt, momentsOf, type Holding, type Moment } from "./trace";

class List<T> implements vscode.TreeDataProvider<T> {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changed.event;
  items: T[] = [];

  constructor(readonly getTreeItem: (item: T) => vscode.TreeItem) {}

  show(items: T[]): void {
    this.items = items;
    this.changed.fire();
  }

  getChildren(parent?: T): T[] {
    return parent === undefined ? this.items : [];
  }

  getParent(): undefined {
    return undefined;
  }
}

function momentItem(moment: Moment): vscode.TreeItem {
  const command = { command: "pnc.goToStep", title: "Go to This Step", arguments: [moment] };
  const tooltip = `${moment.title}\n${moment.remark}`.trim();
  return Object.assign(new vscode.TreeItem(moment.title), { description: moment.remark, tooltip, command });
}

function holdingItem({ place, token, count, change }: Holding): vscode.TreeItem {
  const item = new vscode.TreeItem(`${count > 1n ? `${count} of ` : ""}${place}${token}`);
  item.iconPath = new vscode.ThemeIcon("blank");
  if (change > 0n) {
    item.description = `${change} put`;
    item.iconPath = new vscode.ThemeIcon("add", new vscode.ThemeColor("charts.green"));
  } else if (change < 0n) {
    item.description = `${-change} taken${count === 0n ? ", none left" : ""}`;
    item.iconPath = new vscode.ThemeIcon("remove", new vscode.ThemeColor("charts.red"));
  }
  return item;
}

export class Stepper implements vscode.Disposable {
  private readonly moments = new List(momentItem);
  private readonly marking = new List(holdingItem);
  private readonly view = vscode.window.createTreeView("pnc.steps", { treeDataProvider: this.moments });
  private readonly mark = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor("editor.stackFrameHighlightBackground"),
    after: { color: new vscode.ThemeColor("debugTokenExpression.name"), margin: "0 0 0 2em" },
  });
  private readonly parts = vscode.Disposable.from(
    this.view,
    this.mark,
    vscode.window.registerTreeDataProvider("pnc.marking", this.marking),
    vscode.commands.registerCommand("pnc.goToStep", (moment: Moment) =>
      this.go(this.moments.items.indexOf(moment)),
    ),
    vscode.commands.registerCommand("pnc.nextStep", () => this.go(this.position + 1)),
    vscode.commands.registerCommand("pnc.previousStep", () => this.go(this.position - 1)),
    vscode.commands.registerCommand("pnc.closeTrace", () => this.close()),
  );
  private shown?: { trace: Trace; folder: string };
  private position = 0;

  async show(result: Entry, isStale: boolean): Promise<void> {
    if (!result.trace) {
      return;
    }
    this.shown = { trace: result.trace, folder: result.folder };
    this.moments.show(momentsOf(result.trace, result));
    this.view.description = result.name;
    this.view.message = result.variation;
    if (isStale) {
      this.markStale();
    }
    await vscode.commands.executeCommand("setContext", "pnc.hasTrace", true);
    await this.go(0);
  }

  markStale(): void {
    this.view.message = "Stale: the model has changed since this run.";
  }

  private async go(position: number): Promise<void> {
    const moment = this.moments.items[position];
    if (!moment || !this.shown) {
      return;
    }
    this.position = position;
    this.marking.show(markingAt(this.shown.trace, moment));
    const file = moment.source && vscode.Uri.file(path.resolve(this.shown.folder, moment.source.file));
    const editor = file && (await vscode.window.showTextDocument(file, { preserveFocus: true }));
    // The user may have stepped on while the file was opening.
    if (this.moments.items[this.position] !== moment) {
      return;
    }
    this.unmark();
    if (editor && moment.source) {
      const { range } = editor.document.lineAt(Math.min(moment.source.line, editor.document.lineCount) - 1);
      editor.setDecorations(this.mark, [
        { range, renderOptions: { after: { contentText: moment.caption } } },
      ]);
      editor.revealRange(range, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
    }
    await this.view.reveal(moment);
  }

  private unmark(): void {
    vscode.window.visibleTextEditors.forEach((editor) => editor.setDecorations(this.mark, []));
  }

  private async close(): Promise<void> {
    this.shown = undefined;
    this.moments.show([]);
    this.unmark();
    await vscode.commands.executeCommand("setContext", "pnc.hasTrace", false);
  }

  dispose(): void {
    this.parts.dispose();
  }
}
