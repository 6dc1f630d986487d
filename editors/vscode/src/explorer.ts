// The Test Explorer: files, their scenarios and tests, their checks, and after a run each check's variations.

import * as path from "node:path";
import * as vscode from "vscode";
import { belongsTo, type Entry, type Ledger } from "./ledger";
import type { Outline } from "./outline";
import type { Selection } from "./program";
import { explained, summary } from "./report";

function childrenOf(items: vscode.TestItemCollection): vscode.TestItem[] {
  return [...items].map(([, item]) => item);
}

function report(run: vscode.TestRun, item: vscode.TestItem, entry: Entry): void {
  const details = [entry.reason, entry.explanation && explained(entry.explanation), ...(entry.notes ?? [])];
  const message = new vscode.TestMessage(
    [`${entry.name}: ${summary([entry]).text}`, ...details.filter(Boolean)].join("\n"),
  );
  if (entry.source) {
    const file = vscode.Uri.file(path.resolve(entry.folder, entry.source.file));
    message.location = new vscode.Location(file, new vscode.Position(entry.source.line - 1, 0));
  }
  item.description = entry.value === undefined ? undefined : `= ${entry.value}`;
  if (entry.verdict === "fails") {
    run.failed(item, message, entry.seconds * 1000);
  } else if (entry.verdict === "unknown") {
    run.errored(item, message, entry.seconds * 1000);
  } else {
    run.passed(item, entry.seconds * 1000);
  }
}

export class Explorer implements vscode.Disposable {
  private readonly controller = vscode.tests.createTestController("pnc", "PNS");
  /** What is verified to run an item. A file has none. */
  private readonly selections = new WeakMap<vscode.TestItem, Selection>();
  private readonly traces = new Map<string, Entry>();
  private readonly watcher = vscode.workspace.createFileSystemWatcher("**/*.pns");
  private readonly parts = vscode.Disposable.from(
    this.controller,
    this.watcher,
    this.watcher.onDidCreate((file) => this.discover(file)),
    this.watcher.onDidChange((file) => this.discover(file)),
    this.watcher.onDidDelete((file) => this.controller.items.delete(file.fsPath)),
    vscode.commands.registerCommand("pnc.verify", (selection: Selection) => this.verify(selection)),
    vscode.commands.registerCommand("pnc.showTraceOfTest", (item: vscode.TestItem) =>
      vscode.commands.executeCommand("pnc.showTrace", this.traces.get(item.id)),
    ),
  );

  constructor(
    private readonly outline: Outline,
    private readonly ledger: Ledger,
  ) {
    this.controller.refreshHandler = () => this.discoverAll();
    this.controller.createRunProfile("Verify", vscode.TestRunProfileKind.Run, async (request, token) => {
      await this.run(request, token);
    });
  }

  markStale(): void {
    this.controller.invalidateTestResults();
  }

  async discoverAll(): Promise<void> {
    const files = await vscode.workspace.findFiles("**/*.pns", "**/{node_modules,target}/**");
    await Promise.all(files.map((file) => this.discover(file)));
  }

  private child(parent: vscode.TestItem, label: string, selection: Selection | undefined): vscode.TestItem {
    const id = `${parent.id}\n${label}`;
    const item = parent.children.get(id) ?? this.controller.createTestItem(id, label, parent.uri);
    parent.children.add(item);
    if (selection) {
      this.selections.set(item, selection);
    }
    return item;
  }

  async discover(uri: vscode.Uri): Promise<void> {
    const [scenarios, file, { items }] = [await this.outline(uri), uri.fsPath, this.controller];
    if (scenarios.length === 0) {
      items.delete(file);
      return;
    }
    const top =
      items.get(file) ?? this.controller.createTestItem(file, vscode.workspace.asRelativePath(uri), uri);
    items.add(top);
    const found = scenarios.map(({ name: scenario, isTest, range, checks }) => {
      const parent = Object.assign(this.child(top, scenario, { file, scenario, isTest }), { range });
      const declared = checks.map(({ name: only, range }) =>
        Object.assign(this.child(parent, only, { file, scenario, only }), { range }),
      );
      // Those without a range come from a run: the checks of instances, and built-in ones.
      const gone = childrenOf(parent.children).filter(
        (item) => item.range && !declared.some((it) => it === item),
      );
      gone.forEach((item) => parent.children.delete(item.id));
      return parent.id;
    });
    childrenOf(top.children)
      .filter(({ id }) => !found.includes(id))
      .forEach(({ id }) => top.children.delete(id));
  }

  private async verify({ file, scenario, only }: Selection): Promise<void> {
    await this.discover(vscode.Uri.file(file));
    const parent = this.controller.items.get(file)?.children.get(`${file}\n${scenario}`);
    const item = only === undefined ? parent : parent?.children.get(`${parent.id}\n${only}`);
    if (!item) {
      return;
    }
    const progress = {
      location: vscode.ProgressLocation.Notification,
      title: "Verifying",
      cancellable: true,
    };
    const request = new vscode.TestRunRequest([item]);
    const [failure] = await vscode.window.withProgress(progress, (shown, token) =>
      this.run(request, token, (message) => shown.report({ message })),
    );
    if (failure !== undefined) {
      // A notification would turn brackets in the model's names into links.
      void vscode.window.showErrorMessage(`pnc did not verify it: ${failure.replaceAll("](", "] (")}`);
    }
  }

  /** Gives the reasons of the runs that came to no results. */
  private async run(
    request: vscode.TestRunRequest,
    token: vscode.CancellationToken,
    onProgress?: (message: string) => void,
  ): Promise<string[]> {
    const [run, stop, failures] = [
      this.controller.createTestRun(request),
      new AbortController(),
      [] as string[],
    ];
    const listeners = [token, run.token].map((it) => it.onCancellationRequested(() => stop.abort()));
    const items = (request.include ?? childrenOf(this.controller.items))
      .flatMap((item) => (this.selections.has(item) ? [item] : childrenOf(item.children)))
      .filter((item) => !request.exclude?.some((excluded) => excluded === item || excluded === item.parent));
    items.forEach((item) => run.enqueued(item));
    for (const item of items) {
      const selection = this.selections.get(item);
      if (stop.signal.aborted || !selection) {
        continue;
      }
      run.started(item);
      try {
        const entries = await this.ledger.run(selection, stop.signal, onProgress);
        this.record(run, selection, entries);
        // It takes its state from what is under it.
        if (item.children.size > 0) {
          run.skipped(item);
        }
        if (entries.some((entry) => this.ledger.isStale(entry))) {
          this.markStale();
        }
      } catch (failure) {
        failures.push((failure as Error).message);
        run.errored(item, new vscode.TestMessage((failure as Error).message));
      }
    }
    vscode.Disposable.from(...listeners).dispose();
    run.end();
    await vscode.commands.executeCommand("setContext", "pnc.tracedTests", [...this.traces.keys()]);
    return stop.signal.aborted ? [] : failures;
  }

  private record(run: vscode.TestRun, { file, scenario, only }: Selection, entries: Entry[]): void {
    const parent = this.controller.items.get(file)?.children.get(`${file}\n${scenario}`);
    if (!parent) {
      return;
    }
    const declared = childrenOf(parent.children).filter((item) => item.range);
    const current = new Set<vscode.TestItem>();
    for (const entry of entries) {
      const check =
        declared.find(({ label }) => belongsTo(entry, label)) ??
        this.child(parent, entry.name, this.selections.get(parent));
      const label = [entry.name === check.label ? "" : entry.name, entry.variation]
        .filter(Boolean)
        .join(": ");
      const item = label ? this.child(check, label, this.selections.get(check)) : check;
      current.add(check).add(item);
      report(run, item, entry);
      if (entry.trace) {
        this.traces.set(item.id, entry);
      } else {
        this.traces.delete(item.id);
      }
    }
    for (const check of childrenOf(parent.children).filter(
      (item) => only === undefined || current.has(item),
    )) {
      childrenOf(check.children)
        .filter((item) => !current.has(item))
        .forEach(({ id }) => check.children.delete(id));
      if (!check.range && !current.has(check)) {
        parent.children.delete(check.id);
      }
    }
  }

  dispose(): void {
    this.parts.dispose();
  }
}
