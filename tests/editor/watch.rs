//! `pnc verify --watch`, while its files are edited.

use std::io::{BufRead, BufReader};
use std::process::Child;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use crate::support::command::Folder;

/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(60);
const WAITING: &str = "Watching for changes";
/// No engine settles whether this walk ever meets its mark.
const ENDLESS: &str = "scenario S {
    place p: 0..1000000000000000003 = [1];
    transition t { take p(x); put p((x * 2 + 35) % 1000000000000000003); }
    measure most: highest(x for p(x));
    check quick: possibly p(37);
    place idle;
}";

struct Watch {
    folder: Folder,
    process: Child,
    lines: Receiver<String>,
}

impl Watch {
    fn of(files: &[(&str, &str)]) -> Watch {
        Watch::with(Folder::with(files), &[])
    }

    fn with(folder: Folder, options: &[&str]) -> Watch {
        let ((reader, writer), (sender, lines)) = (std::io::pipe().unwrap(), channel());
        let mut command = folder.command(&["verify", "--watch", "model.pns", "--format", "short"]);
        let process =
            command.args(options).stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
        std::thread::spawn(move || {
            BufReader::new(reader).lines().try_for_each(|it| sender.send(it.unwrap()))
        });
        Watch { folder, process, lines }
    }

    /// All that is printed up to a line with these words.
    #[track_caller]
    fn until(&self, words: &str) -> String {
        let mut printed = String::new();
        while !printed.contains(words) {
            let Ok(line) = self.lines.recv_timeout(PATIENCE) else { panic!("no `{words}` in:\n{printed}") };
            printed += &(line + "\n");
        }
        printed
    }

    /// Waits for the end of a round that prints these words.
    #[track_caller]
    fn expect(&self, words: &str) {
        self.until(words);
        self.until(WAITING);
    }

    fn save_by_rename(&self, name: &str, text: &str) {
        self.folder.write("draft", text);
        std::fs::rename(self.folder.path().join("draft"), self.folder.path().join(name)).unwrap();
    }

    #[cfg(unix)]
    fn interrupt(&mut self) -> Option<i32> {
        crate::support::command::signal(self.process.id(), "INT");
        self.process.wait().unwrap().code()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        drop(self.process.kill().and_then(|()| self.process.wait()));
    }
}

#[test]
fn imports_are_watched_also_while_they_are_missing_or_broken() {
    let watch = Watch::of(&[("other.pns", "")]);
    watch.expect("`model.pns` cannot be read");
    watch
        .folder
        .write("model.pns", "use deep::parts::N;\nscenario S { place p = N; check one: count(p) == 1; }");
    watch.expect("there is no file");
    watch.folder.write("pnc.toml", "libraries = [\"lib\"]");
    watch.expect("there is no folder `lib`");
    watch.folder.write("lib/deep/parts.pns", "const N = ;");
    watch.expect("parts.pns:1:");
    for (text, verdict) in [("const N = 1;", "holds"), ("const N = 2;", "fails"), ("const N = 1;", "holds")] {
        watch.save_by_rename("lib/deep/parts.pns", text);
        watch.expect(&format!("one {verdict}"));
    }
    std::fs::remove_dir_all(watch.folder.path().join("lib/deep")).unwrap();
    watch.folder.write("lib/deep/parts.pns", "const N = 3;");
    watch.expect("one fails");
    watch.folder.write("other.pns", "// Nothing imports it.");
    watch.folder.write("lib/deep/parts.pns", "const N = 1;");
    assert!(watch.until("has changed").contains("parts.pns has changed"));
    watch.expect("one holds");
}

#[test]
fn tables_and_drawn_nets_are_watched() {
    let net = |tokens: u32| {
        format!(
            "<pnml><net id='n' type='http://www.pnml.org/version-2009/grammar/ptnet'><page id='g'>\
            <place id='p'><initialMarking><text>{tokens}</text></initialMarking></place></page></net></pnml>"
        )
    };
    let model = "use \"net.pnml\" as Net;\nfn f(x: 0..1) -> 0..9 from \"f.csv\";\n\
        scenario S { instance n = Net; check same: count(n.p) == f(0); }";
    let watch = Watch::of(&[("model.pns", model), ("net.pnml", &net(1)), ("f.csv", "x,f\n0,1\n")]);
    watch.expect("same holds");
    watch.folder.write("f.csv", "x,f\n0,2\n");
    watch.expect("same fails");
    watch.folder.write("net.pnml", net(2));
    watch.expect("same holds");
}

#[cfg(unix)]
#[test]
fn a_change_cancels_the_run_and_ctrl_c_ends_the_watch() {
    let mut watch = Watch::of(&[("model.pns", ENDLESS)]);
    watch.until("`idle`");
    watch.folder.write("model.pns", "scenario S { place p; check full: p; }");
    assert!(!watch.until("the run is cancelled").contains("most"));
    watch.expect("full fails");
    assert_eq!(watch.interrupt(), Some(1));

    let mut watch = Watch::of(&[("model.pns", ENDLESS)]);
    watch.until("`idle`");
    assert_eq!(watch.interrupt(), Some(3));
    watch.until("most is unknown: the run was interrupted");
}

const COUNTED: &str = "use dep::K; scenario S { place p = K; check one: count(p) == 1; }";

#[test]
fn imports_are_watched_before_the_model_is_compiled() {
    let model = "use dep::K; scenario S { place p = 1; for i in 0..K, j in 0..K { let a = i + j; } \
        check c: always count(p) == 1; }";
    let folder = || Folder::with(&[("model.pns", model), ("dep.pns", "const K = 3000;")]);
    let watch = Watch::with(folder(), &["--time-limit=0.5"]);
    watch.until(WAITING);
    watch.folder.write("dep.pns", "const K = 1;");
    watch.until("dep.pns has changed");

    // The first round shows that the watch has begun, and the second has an import that is new to it.
    let watch = Watch::with(folder(), &[]);
    watch.save_by_rename("model.pns", "scenario S { place p; check first: p; }");
    watch.expect("first fails");
    watch.save_by_rename("model.pns", model);
    watch.until("model.pns has changed");
    let is_cancelled = |round: u32| {
        watch.save_by_rename("dep.pns", &format!("const K = 3000; // {round}"));
        let line = watch.lines.recv_timeout(Duration::from_millis(500)).unwrap_or_default();
        assert!(!line.contains(WAITING));
        line.contains("dep.pns has changed, so the run is cancelled")
    };
    assert!((0..120).any(is_cancelled));
}

#[cfg(unix)]
#[test]
fn links_on_the_way_to_an_import_are_watched() {
    let files =
        [("a/k.pns", "const K = 1;"), ("b/k.pns", "const K = 2;"), ("links/x", ""), ("model.pns", COUNTED)];
    let folder = Folder::with(&files);
    let root = folder.path().to_owned();
    let link = |name: &str, target: &str| {
        std::os::unix::fs::symlink(target, root.join("draft")).unwrap();
        std::fs::rename(root.join("draft"), root.join(name)).unwrap();
    };
    link("dep.pns", "a/k.pns");
    link("links/current", "../b");
    let watch = Watch::with(folder, &[]);
    watch.expect("one holds");
    link("dep.pns", "links/current/k.pns");
    watch.expect("one fails");
    link("links/current", "../a");
    watch.expect("one holds");
}

#[test]
fn a_closed_pipe_ends_the_watch() {
    let folder = Folder::with(&[("model.pns", COUNTED), ("dep.pns", "const K = 2;")]);
    let mut command = folder.command(&["verify", "--watch", "model.pns"]);
    let process = command.stdout(std::io::pipe().unwrap().1).spawn().unwrap();
    let mut watch = Watch { folder, process, lines: channel().1 };
    let end = (0..600).find_map(|_| {
        std::thread::sleep(PATIENCE / 600);
        watch.process.try_wait().unwrap()
    });
    assert_eq!(end.unwrap().code(), Some(1));
}

#[test]
fn an_error_leaves_no_earlier_verdict_in_the_output_file() {
    let folder = Folder::with(&[("model.pns", COUNTED), ("dep.pns", "const K = 1;")]);
    let watch = Watch::with(folder, &["-o", "out.txt"]);
    watch.until(WAITING);
    assert!(watch.folder.read("out.txt").contains("one holds"));
    watch.save_by_rename("dep.pns", "const K = ;");
    watch.expect("dep.pns:1:");
    assert_eq!(watch.folder.read("out.txt"), "");
}
