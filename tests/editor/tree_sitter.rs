//! The tree-sitter grammar and the editors' set-up, as `editors/set-up` installs them.

use std::path::Path;
use std::process::Command;

use itertools::Itertools;
use pnc_source::UnitId;
use pnc_syntax::{Token, lex, parse_item, split_items};
use walkdir::WalkDir;

use crate::manual::{blocks, files, pages};
use crate::support::command::{Folder, project_file};

fn in_home(home: &Folder, program: &str) -> Command {
    let programs = Path::new(env!("CARGO_BIN_EXE_pnc")).parent().unwrap().to_owned();
    let path = std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect_vec();
    let mut command = Command::new(program);
    command
        .current_dir(home.path())
        .env("PATH", std::env::join_paths([vec![programs], path].concat()).unwrap());
    for kind in ["DATA", "CONFIG", "STATE", "CACHE"] {
        command.env(format!("XDG_{kind}_HOME"), home.path());
    }
    command
}

#[track_caller]
fn output(command: &mut Command) -> String {
    let ran = command.output().unwrap_or_else(|cause| panic!("{:?}: {cause}", command.get_program()));
    let [out, err] = [ran.stdout, ran.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(ran.status.success(), "{out}{err}");
    out
}

fn set_up(editor: &str) -> Folder {
    let home = Folder::model("");
    output(in_home(&home, &project_file("editors/set-up")).arg(editor));
    home
}

fn project_files(extension: &str) -> Vec<String> {
    let is_own = |entry: &walkdir::DirEntry| {
        !["target", "node_modules", ".git"].iter().any(|it| entry.file_name() == *it)
    };
    let paths =
        WalkDir::new(project_file("")).into_iter().filter_entry(is_own).map(|it| it.unwrap().into_path());
    paths
        .filter(|path| path.extension().is_some_and(|it| it == extension))
        .map(|it| it.display().to_string())
        .collect()
}

fn is_well_formed(text: &str) -> bool {
    let is_sound =
        |item: &pnc_syntax::Item| parse_item(UnitId(1), &text[item.bytes.clone()]).diagnostics.is_empty();
    split_items(text).iter().all(is_sound)
}

/// The project's models, and each again with keywords for names, as far as the compiler accepts that.
fn models() -> Vec<String> {
    let read = |path: &Path| std::fs::read_to_string(path).unwrap();
    let mut models = project_files("pns").iter().map(|path| read(path.as_ref())).collect_vec();
    for (_, block) in
        [pages("docs"), pages("tests/language")].concat().iter().flat_map(|it| blocks(&read(it), "pns"))
    {
        models.extend(
            files(&block).into_iter().map(|(_, text)| text.to_owned()).filter(|it| is_well_formed(it)),
        );
    }
    assert!(models.len() > 150, "only {} models were found", models.len());
    let mut random = fastrand::Rng::with_seed(1);
    let mut renamed = |text: &String| {
        let words = lex(text).into_iter().map(|(token, bytes)| match token {
            Token::Identifier => Token::CONTEXTUAL[random.usize(..Token::CONTEXTUAL.len())],
            Token::Comment => "",
            _ => &text[bytes],
        });
        words.collect_vec().join(" ")
    };
    let others =
        models.iter().cycle().take(10 * models.len()).map(&mut renamed).filter(|it| is_well_formed(it));
    [others.collect(), models].concat()
}

#[test]
#[ignore = "needs tree-sitter"]
fn the_grammar_takes_what_the_compiler_takes_and_fits_every_query() {
    let home = set_up("helix");
    let tree_sitter = |arguments: &[&str]| {
        let mut command = in_home(&home, "tree-sitter");
        command.args(arguments).args(["--lib-path", "helix/runtime/grammars/pns.so", "--lang-name", "pns"]);
        command
    };
    let models = models();
    let names = (0..models.len()).map(|number| format!("{number}.pns")).collect_vec();
    names.iter().zip(&models).for_each(|(name, text)| home.write(name, text));
    let parsed = tree_sitter(&["parse", "--quiet"]).args(&names).output().unwrap();
    let refusals = String::from_utf8(parsed.stdout).unwrap();
    let first = refusals.split_whitespace().next().map(|name| home.read(name));
    assert!(parsed.status.success(), "{refusals}\n{}", first.unwrap_or_default());

    home.write("model.pns", "const A = not a == -b * c + d or always e implies f;");
    let tree = output(&mut tree_sitter(&["parse", "--no-ranges", "model.pns"])).replace("(identifier)", "_");
    assert_eq!(
        tree.split_whitespace().join(" "),
        "(source_file (constant name: _ value: \
         (binary (unary (binary _ (binary (binary (unary _) _) _))) (temporal (binary _ _)))))"
    );
    for query in project_files("scm") {
        output(&mut tree_sitter(&["query", &query, "model.pns"]));
    }
    let highlights = home.read("helix/runtime/queries/pns/highlights.scm");
    for word in [Token::RESERVED, Token::CONTEXTUAL].concat() {
        assert!(highlights.contains(&format!("\"{word}\"")) || ["true", "false"].contains(&word), "{word}");
    }
    home.write("model.pns", "module M { place p = ; }");
    assert!(!tree_sitter(&["parse", "model.pns"]).output().unwrap().status.success());
}

#[test]
#[ignore = "needs tree-sitter and Neovim"]
fn neovim_colours_folds_indents_and_starts_the_server() {
    let home = set_up("neovim");
    home.write("model.pns", "scenario S {\nplace take;\ntransition t {\ntake take, taken;\n}\n}\n");
    home.write(
        "look.lua",
        r#"vim.cmd("setlocal foldmethod=expr | normal! zRgg=G")
        vim.wait(60000, function() return #vim.diagnostic.get(0) > 0 end)
        vim.treesitter.get_parser():parse()
        local function colour(column) return table.remove(vim.treesitter.get_captures_at_pos(0, 3, column)).capture end
        local found = { vim.fn.getline(4), vim.fn.foldlevel(4), colour(8), colour(13), vim.diagnostic.get(0)[1].code }
        io.write(table.concat(found, "|"))"#,
    );
    let seen =
        output(in_home(&home, "nvim").args(["--headless", "-n", "model.pns", "+source look.lua", "+qall!"]));
    assert_eq!(seen, "        take take, taken;|2|keyword|property|E0101");
}
