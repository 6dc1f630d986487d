// The diagram of the module under the cursor. The language server draws it, and a click leads back to the source.

import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import type { LanguageClient, Location } from "vscode-languageclient/node";

interface Answer {
  svg?: string;
  /** By the `data-node` of each node. */
  locations?: (Location | null)[];
  problem?: string;
}

const PAUSE_MS = 250;

function page(svg: string, problem: string): string {
  const nonce = randomUUID();
  const text = problem.replace(/[&<]/g, (mark) => `&#${mark.charCodeAt(0)};`);
  return `<!DOCTYPE html>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'nonce-${nonce}'">
<style>svg { max-width: max(100%, 800px); height: auto; } [data-node] { cursor: pointer; }</style>
<p>${text}</p>
${svg}
<script nonce="${nonce}">
const editor = acquireVsCodeApi();
addEventListener("click", (click) => editor.postMessage(Number(click.target.closest("[data-node]")?.dataset.node)));
</script>`;
}

export class DiagramView implements vscode.Disposable {
  private panel?: vscode.WebviewPanel;
  private editor?: vscode.TextEditor;
  private shown: Answer = {};
  private timer?: NodeJS.Timeout;
  private requests = 0;
  private readonly parts = vscode.Disposable.from(
    vscode.commands.registerCommand("pnc.showDiagram", () => this.open()),
    vscode.window.onDidChangeActiveTextEditor((editor) => this.follow(editor)),
    vscode.window.onDidChangeTextEditorSelection((change) => this.follow(change.textEditor)),
    vscode.workspace.onDidChangeTextDocument(
      (change) => change.document.languageId === "pns" && this.follow(this.editor),
    ),
  );

  constructor(private readonly client: () => LanguageClient | undefined) {}

  private open(): void {
    const editor = vscode.window.activeTextEditor;
    if (!this.panel) {
      const where = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
      const options = { enableScripts: true, localResourceRoots: [] };
      this.panel = vscode.window.createWebviewPanel("pnc.diagram", "Diagram", where, options);
      this.panel.onDidDispose(() => (this.panel = undefined));
      this.panel.webview.onDidReceiveMessage((node: number) => this.reveal(node));
      this.shown = {};
      this.show({ problem: "Put the cursor in a module, a component or a scenario." });
    }
    this.panel.reveal(undefined, true);
    this.follow(editor);
  }

  private follow(editor?: vscode.TextEditor): void {
    if (this.panel && editor?.document.languageId === "pns") {
      this.editor = editor;
      clearTimeout(this.timer);
      this.timer = setTimeout(() => void this.refresh(editor), PAUSE_MS);
    }
  }

  private async refresh({ document, selection }: vscode.TextEditor): Promise<void> {
    const [client, request] = [this.client(), ++this.requests];
    const at = client?.code2ProtocolConverter.asTextDocumentPositionParams(document, selection.active);
    // An edit cancels the request, and then asks again.
    const answer = await client?.sendRequest<Answer | null>("pnc/diagram", at).catch(() => null);
    if (answer && request === this.requests) {
      this.show(answer);
    }
  }

  /** While the text is broken, the last picture stays. */
  private show({ svg = this.shown.svg, locations = this.shown.locations, problem }: Answer): void {
    if (this.panel && (svg !== this.shown.svg || problem !== this.shown.problem)) {
      this.panel.webview.html = page(svg ?? "", problem ?? "");
    }
    this.shown = { svg, locations, problem };
  }

  private async reveal(node: number): Promise<void> {
    const [location, converter] = [this.shown.locations?.[node], this.client()?.protocol2CodeConverter];
    if (location && converter) {
      const options = { selection: converter.asRange(location.range), viewColumn: this.editor?.viewColumn };
      await vscode.window.showTextDocument(converter.asUri(location.uri), options);
    }
  }

  dispose(): void {
    clearTimeout(this.timer);
    this.panel?.dispose();
    this.parts.dispose();
  }
}
