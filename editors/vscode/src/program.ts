// Finds `pnc` and runs it.

import { spawn } from "node:child_process";
import { accessSync, constants, statSync } from "node:fs";
import * as path from "node:path";
import { createInterface } from "node:readline";
import { worded, type Progress, type Report } from "./report";

function isProgram(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

/** A relative path counts only in a trusted folder, and a relative entry of `PATH` never does. */
export function findProgram(setting: string, searchPath: string, trustedFolder?: string): string | undefined {
  const name = setting || "pnc";
  const folders = path.basename(name) === name ? searchPath.split(path.delimiter) : [trustedFolder ?? ""];
  const files = path.isAbsolute(name)
    ? [name]
    : folders.filter((folder) => path.isAbsolute(folder)).map((folder) => path.join(folder, name));
  return files
    .flatMap((file) => (process.platform === "win32" ? [`${file}.exe`, file] : [file]))
    .find(isProgram);
}

export interface Selection {
  file: string;
  scenario: string;
  /** Whether that is the name of a `test`. */
  isTest?: boolean;
  /** One check or measure, or else all. */
  only?: string;
}

/** Once stopped, `pnc` still reports what it has decided. The paths in the report count from the file's folder. */
export function verify(
  program: string,
  { file, scenario, isTest, only }: Selection,
  stop: AbortSignal,
  onProgress?: (message: string) => void,
): Promise<Report> {
  const command = isTest
    ? ["test", `--only=${scenario}`]
    : ["verify", `--scenario=${scenario}`, ...(only === undefined ? [] : [`--only=${only}`])];
  const child = spawn(program, [...command, "--format=json", "--", file], {
    cwd: path.dirname(file),
    env: { ...process.env, PNC_PROGRESS: "json" },
    signal: stop,
  });
  let [out, err] = ["", ""];
  child.stdout.setEncoding("utf8").on("data", (text: string) => (out += text));
  createInterface(child.stderr).on("line", (line) => {
    if (/^\{"seconds".*\}$/.test(line)) {
      onProgress?.(worded(JSON.parse(line) as Progress));
    } else {
      err += `${line}\n`;
    }
  });
  child.on("error", (cause) => (err += stop.aborted ? "the run was cancelled" : cause.message));
  return new Promise((resolve, reject) => {
    child.on("close", () => {
      try {
        resolve(JSON.parse(out) as Report);
      } catch {
        reject(new Error(err.trim() || "pnc ended without a report"));
      }
    });
  });
}
