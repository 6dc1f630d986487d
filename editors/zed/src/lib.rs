//! Tells Zed how to start the language server.

use zed_extension_api::{Command, Extension, LanguageServerId, Result, Worktree, register_extension};

struct Pns;

impl Extension for Pns {
    fn new() -> Pns {
        Pns
    }

    fn language_server_command(&mut self, _: &LanguageServerId, worktree: &Worktree) -> Result<Command> {
        let missing = "`pnc` is not on PATH. Run `cargo install --path .` in its source folder.";
        Ok(Command::new(worktree.which("pnc").ok_or(missing)?).arg("lsp"))
    }
}

register_extension!(Pns);
