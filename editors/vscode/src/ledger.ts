// The latest results of each scenario, and whether the model has changed since.

import * as path from "node:path";
import * as vscode from "vscode";
import { verify, type Selection } from "./program";
import { failureOf, resultsOf, type Result } from "./report";

const INPUTS = "**/{*.pns,*.pnml,*.csv,pnc.toml}";

export interface Entry extends Result {
  /** When its run began. */
  since: number;
  /** The folder that its paths count from. */
  folder: string;
}

function keyOf({ file, scenario }: Selection): string {
  return JSON.stringify([file, scenario]);
}

function isInput(document: vscode.TextDocument): boolean {
  return vscode.languages.match({ scheme: "file", pattern: INPUTS }, document) > 0;
}

/** Whether a result is that of a check of the scenario itself, or of a member of such a family. */
export function belongsTo(result: Result, check: string): boolean {
  return result.name === check || result.name.startsWith(`${check}[`);
}

export class Ledger implements vscode.Disposable {
  private readonly entries = new Map<string, Entry[]>();
  /** The scenarios that have been verified as a whole. */
  private readonly whole = new Set<string>();
  private readonly recorded = new vscode.EventEmitter<void>();
  private readonly edited = new vscode.EventEmitter<void>();
  readonly onRecord = this.recorded.event;
  /** The results so far have become stale. */
  readonly onEdit = this.edited.event;
  private readonly ending = new AbortController();
  private readonly watcher = vscode.workspace.createFileSystemWatcher(INPUTS);
  private readonly parts = vscode.Disposable.from(
    this.watcher,
    this.watcher.onDidChange((file) => this.noteWrite(file)),
    this.watcher.onDidCreate((file) => this.noteWrite(file)),
    this.watcher.onDidDelete(() => this.noteEdit()),
    vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
      if (contentChanges.length > 0 && isInput(document)) {
        this.noteEdit();
      }
    }),
  );
  private lastEdit = 0;
  /** When each file was written, if it was saved for a run. */
  private readonly saved = new Map<string, number>();

  constructor(private readonly program: () => string | undefined) {}

  private noteEdit(): void {
    const wasFresh = [...this.entries.values()].some((entries) =>
      entries.some((entry) => !this.isStale(entry)),
    );
    this.lastEdit = performance.now();
    if (wasFresh) {
      this.edited.fire();
    }
  }

  /** The news of a run's own saving comes after the run has begun, and is no edit. */
  private async noteWrite(file: vscode.Uri): Promise<void> {
    const written = await vscode.workspace.fs.stat(file).then(
      (it) => it.mtime,
      () => NaN,
    );
    if (written !== this.saved.get(file.fsPath)) {
      this.noteEdit();
    }
  }

  isStale(entry: Entry): boolean {
    return entry.since < this.lastEdit;
  }

  isWhole(selection: Selection): boolean {
    return this.whole.has(keyOf(selection));
  }

  resultsOf({ file, scenario, only }: Selection): Entry[] {
    const entries = this.entries.get(keyOf({ file, scenario })) ?? [];
    return entries.filter((entry) => only === undefined || belongsTo(entry, only));
  }

  private async save(): Promise<void> {
    for (const document of vscode.workspace.textDocuments.filter(isInput)) {
      if (document.isDirty && !(await document.save())) {
        throw new Error(`${path.basename(document.fileName)} could not be saved`);
      }
      await vscode.workspace.fs.stat(document.uri).then(
        (it) => this.saved.set(document.uri.fsPath, it.mtime),
        () => undefined,
      );
    }
  }

  /** Saves the model, verifies it, and gives the new results. */
  async run(
    selection: Selection,
    stop: AbortSignal,
    onProgress?: (message: string) => void,
  ): Promise<Entry[]> {
    const program = this.program();
    if (program === undefined) {
      throw new Error("pnc was not found");
    }
    await this.save();
    const [since, folder] = [performance.now(), path.dirname(selection.file)];
    const report = await verify(program, selection, AbortSignal.any([stop, this.ending.signal]), onProgress);
    const failure = failureOf(report);
    if (failure !== undefined) {
      throw new Error(failure);
    }
    const fresh = resultsOf(report).map((result) => ({ ...result, since, folder }));
    const { file, scenario, only } = selection;
    const names = new Set(fresh.map((entry) => entry.name));
    const isKept = (entry: Entry) => only !== undefined && !belongsTo(entry, only) && !names.has(entry.name);
    this.entries.set(keyOf(selection), [...this.resultsOf({ file, scenario }).filter(isKept), ...fresh]);
    if (only === undefined) {
      this.whole.add(keyOf(selection));
    }
    this.recorded.fire();
    return fresh;
  }

  dispose(): void {
    this.ending.abort();
    this.parts.dispose();
  }
}
