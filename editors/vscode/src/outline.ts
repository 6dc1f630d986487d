// The scenarios and tests of a file, and their checks, as the language server lists them.

import * as vscode from "vscode";
import { DocumentSymbolRequest, type DocumentSymbol, type LanguageClient } from "vscode-languageclient/node";

export interface Declared {
  name: string;
  range: vscode.Range;
}

export interface Scenario extends Declared {
  isTest: boolean;
  checks: Declared[];
}

export type Outline = (file: vscode.Uri) => Promise<Scenario[]>;

export async function scenariosOf(client: LanguageClient | undefined, file: vscode.Uri): Promise<Scenario[]> {
  if (!client?.isRunning()) {
    return [];
  }
  const textDocument = { uri: client.code2ProtocolConverter.asUri(file) };
  const symbols = (await client.sendRequest(DocumentSymbolRequest.type, {
    textDocument,
  })) as DocumentSymbol[];
  const declared = ({ name, range }: DocumentSymbol) => ({
    name,
    range: client.protocol2CodeConverter.asRange(range),
  });
  const isCheck = ({ detail }: DocumentSymbol) => detail === "check" || detail === "measure";
  return symbols
    .filter(({ detail }) => detail === "scenario" || detail === "test")
    .map((scenario) => ({
      ...declared(scenario),
      isTest: scenario.detail === "test",
      checks: (scenario.detail === "test" ? [] : (scenario.children ?? [])).filter(isCheck).map(declared),
    }));
}
