"""The language server's CPU time for an edit in a workspace of 20,000 lines, and its memory. Linux only."""

import itertools
import json
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .measure import PNC, Run, Running, heading, row

MODULES = 1000
MODULE = """\
module Part{number}(size: int = 2) {{
    type Cell = 0..8;
    pub place at: (bool, Cell) = [(true, 0)];
    place room = size;

    transition forward {{
        take at(lane, cell), room;
        when cell < 7 and not at(lane, cell + 1);
        put at(lane, cell + 1);
    }}

    transition turn {{
        take at(lane, cell);
        absent at(not lane, cell);
        put at(not lane, cell), room;
    }}

    check apart: always forall at(a, x), at(b, y) => a != b or x <= y;
}}

"""


class Server(Running):
    def __init__(self, folder: Path) -> None:
        super().__init__([PNC, "lsp"], folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.version = 0
        self.ask("initialize", {"rootUri": folder.as_uri(), "capabilities": {}})
        self.send(method="initialized", params={})

    def send(self, **message: object) -> None:
        assert self.process.stdin
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def wait(self, is_awaited: Callable[[Any], bool]) -> Any:
        assert self.process.stdout
        while True:
            length = int(self.process.stdout.readline().split()[1])
            if is_awaited(message := json.loads(self.process.stdout.read(length + 2))):
                return message

    def ask(self, method: str, params: object = None) -> Any:
        self.send(id=1, method=method, params=params)
        return self.wait(lambda message: "id" in message)["result"]

    def change(self, method: str, file: Path, text: str | None = None, **params: object) -> None:
        """Opens or edits a file, and waits for its diagnostics."""
        self.version += 1
        document = {"uri": file.as_uri(), "version": self.version, "languageId": "pns", "text": text}
        self.send(method=f"textDocument/{method}", params={"textDocument": document, **params})
        self.wait(lambda message: message["params"].get("version") == self.version)

    def replace(self, file: Path, line: int, text: str) -> None:
        lines = {"start": {"line": line, "character": 0}, "end": {"line": line, "character": 999}}
        self.change("didChange", file, contentChanges=[{"range": lines, "text": text}])

    def milliseconds(self) -> float:
        return 1000 * self.lap().processor_seconds


def requests(server: Server, main: Path, edited: Path, name: str) -> Iterator[tuple[str, Run]]:
    """Each request once, in one session on a module of `projects`. The first that needs an index pays for it."""
    for file in dict.fromkeys([main, edited]):
        server.change("didOpen", file, file.read_text())
    yield "Opening, until the diagnostics", server.lap()
    server.ask("pnc/analysed")
    yield "`pnc/analysed`", server.lap()
    lines, document = edited.read_text().splitlines(), {"textDocument": {"uri": edited.as_uri()}}

    def after(text: str) -> dict[str, Any]:
        line = next(number for number, line in enumerate(lines) if text in line)
        return {**document, "position": {"line": line, "character": lines[line].index(text) + len(text)}}

    named, guard = after(f" {name}"), after("<= lim")
    whole = {**document, "range": {"start": {"line": 0, "character": 0}, "end": {"line": len(lines), "character": 0}}}
    asked = {
        "hover": named,
        "definition": after("put held"),
        "documentHighlight": named,
        "completion": guard,
        "signatureHelp": after("held(lighter("),
        "documentSymbol": document,
        "foldingRange": document,
        "semanticTokens/full": document,
        "inlayHint": whole,
        "formatting": {**document, "options": {"tabSize": 4, "insertSpaces": True}},
        "implementation": after("): Station"),
        "references": {**named, "context": {"includeDeclaration": True}},
        "prepareRename": named,
        "rename": {**named, "newName": "renamed"},
    }
    others = {"workspace/symbol": {"query": "pa"}, "pnc/diagram": named}
    server.lap()
    for method, params in ({f"textDocument/{method}": params for method, params in asked.items()} | others).items():
        assert server.ask(method, params) is not None, method
        yield f"`{method.removeprefix('textDocument/')}`", server.lap()
        # A rename has the files read again.
        server.ask("pnc/analysed")
        server.lap()
    line = guard["position"]["line"]
    server.replace(edited, line, lines[line].replace("<= limit", "<= limti"))
    yield "An edit, until the diagnostics", server.lap()
    assert server.ask("textDocument/codeAction", {**whole, "context": {"diagnostics": []}})
    yield "`codeAction`", server.lap()


def workspace(folder: Path, files: int) -> Path:
    for file in range(files):
        modules = (MODULE.format(number=number) for number in range(file, MODULES, files))
        (folder / f"parts{file}.pns").write_text("".join(modules))
    uses = "".join(f"use parts{file}::Part{file};\n" for file in range(files))
    instances = "".join(f"    instance part{file} = Part{file};\n" for file in range(files))
    (folder / "main.pns").write_text(f"{uses}scenario Main {{\n{instances}}}\n")
    return folder / "main.pns"


def measure(server: Server, main: Path, files: int, edits: int, is_wrong: bool) -> None:
    edited = main.with_name("parts0.pns")
    server.change("didOpen", main, main.read_text())
    cold = server.milliseconds()
    server.change("didOpen", edited, edited.read_text())
    cursor = {"textDocument": {"uri": edited.as_uri()}, "position": {"line": 7, "character": 14}}
    diagnostics, completion, memory = [], [], []
    for edit in range(1, edits + 1):
        server.lap()
        bound = f"unknown{edit}" if is_wrong else edit
        server.replace(edited, 7, f"        when cell < {bound} and not at(lane, cell + 1);")
        diagnostics.append(server.milliseconds())
        assert any(item["label"] == "cell" for item in server.ask("textDocument/completion", cursor)["items"])
        completion.append(server.milliseconds())
        if edit in (100, edits):
            memory.append(f"{server.lap().megabytes:.0f} MB after {edit:,}")
    times = [cold, statistics.median(diagnostics), statistics.median(completion)]
    kind, share = "an error" if is_wrong else "none", f"1/{cold / sum(times[1:]):.0f}"
    row(files, kind, *(f"{taken:.1f} ms" for taken in times), share, ", ".join(memory))


def run() -> None:
    heading("Files", "Finding", "Cold", "Diagnostics", "Completion", "Both, of cold", "Memory")
    for files, is_wrong in itertools.product((100, 1), (False, True)):
        with tempfile.TemporaryDirectory() as folder:
            main = workspace(Path(folder), files)
            with Server(Path(folder)) as server:
                measure(server, main, files, 200 if is_wrong else 10_000, is_wrong)
