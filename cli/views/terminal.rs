//! The token game at the terminal.

use std::io::{self, BufRead, IsTerminal};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use pnc_driver::Request;
use pnc_driver::report::Trace;
use pnc_play::{Action, Play, SavedTrace, Session, Standing, caption};

use crate::output::{self, BAD, Destination, FAINT, GOOD, STRONG, printable, styled};
use crate::traces;

const MOST_OPTIONS: usize = 40;
const HELP: &str = "  NUMBER       fire that option
  options      list all options and all tokens
  wait [TIME]  in a net with delays, let so much time pass, or wait until more can fire
  back [N]     take steps back
  forward [N]  take them again
  go N         go to the moment after N steps
  random [N]   take random steps, until a check is broken
  steps        list the steps so far
  find CHECK   verify a check, and load its trace
  load FILE    load a saved trace, or a counterexample in a JSON report
  save FILE    save the steps so far
  quit
";

fn situation(play: &Play, in_full: bool) -> String {
    let (taken, known) = play.place();
    let last = taken.checked_sub(1).map(|last| traces::told(taken, &play.step(last), false));
    let mut text = last.unwrap_or_else(|| format!("  {}\n", styled(STRONG, "the start")));
    text.extend(
        (taken < known)
            .then(|| format!("  {}\n", styled(FAINT, &format!("{} more lie ahead", known - taken)))),
    );
    text += &format!("  {} {}\n", styled(FAINT, "tokens:"), traces::listed(play.tokens().iter(), in_full));
    text.extend(play.clock().map(|clock| format!("  {clock}\n")));
    for check in 0..play.game.checks().len() {
        let (standing, steps) = play.standing(check);
        let style = match standing {
            Standing::Broken => BAD,
            Standing::Shown => GOOD,
            Standing::Open | Standing::Unwatched => continue,
        };
        text += &format!(
            "  {}\n",
            styled(style, &format!("{} is {}", play.game.check_name(check), standing.told(steps)))
        );
    }
    let (options, shown) = (play.options(), if in_full { usize::MAX } else { MOST_OPTIONS });
    let end = match options.len() {
        0 => "  nothing can fire now\n".into(),
        count if count > shown => format!("  and {} more, which `options` lists\n", count - shown),
        _ => String::new(),
    };
    text + &(1..)
        .zip(options.take(shown))
        .map(|(number, step)| format!("  [{number}] {}\n", printable(&caption(&step))))
        .join("")
        + &end
}

/// Reads commands until `quit` or the end of the input. It saves over none of the `inputs`.
pub fn play(
    mut session: Session,
    request: &Request,
    inputs: &[PathBuf],
    save: &dyn Fn(Trace) -> SavedTrace,
) -> io::Result<()> {
    let prompt = if io::stdin().is_terminal() { "> " } else { "\n" };
    let say = |text: String| Destination::Standard.write(&(text + prompt));
    say(format!("{}  {}\n", situation(&session.play, false), styled(FAINT, "`help` lists the commands")))?;
    for line in io::stdin().lock().split(b'\n').take_while(|_| !output::is_closed()) {
        let line = String::from_utf8_lossy(&line?).trim().to_owned();
        let (word, rest) =
            line.split_once(' ').map_or((line.as_str(), ""), |(word, rest)| (word, rest.trim()));
        let answer = match (word, rest) {
            ("quit" | "q", _) => break,
            ("help" | "h" | "?", _) => Ok(HELP.into()),
            ("options" | "o" | "", _) => Ok(situation(&session.play, !word.is_empty())),
            ("steps" | "s", _) => Ok(traces::steps(&session.play.trace(), true)),
            ("save" | "load" | "find" | "go", "") => Err(format!("`{word}` needs more; `help` says what")),
            ("save", path) => Destination::open(Some(Path::new(path)), inputs)
                .and_then(|to| to.write(&save(session.play.trace()).json()))
                .map(|()| format!("  wrote {}\n", printable(path)))
                .map_err(|problem| problem.to_string()),
            ("load", path) => SavedTrace::read(Path::new(path), request)
                .and_then(|saved| session.load(&saved.trace))
                .map(|()| situation(&session.play, false)),
            _ => action(&session.play, word, rest)
                .and_then(|it| session.act(it))
                .map(|()| situation(&session.play, false)),
        };
        say(answer.unwrap_or_else(|problem| {
            output::complain(&printable(&problem));
            String::new()
        }))?;
    }
    Ok(())
}

fn action(play: &Play, word: &str, rest: &str) -> Result<Action, String> {
    let count = || {
        if rest.is_empty() {
            Ok(1)
        } else {
            rest.parse::<usize>().map_err(|_| format!("`{rest}` is not a whole number"))
        }
    };
    let (taken, _) = play.place();
    match word {
        "back" | "b" => Ok(Action::Go(taken.saturating_sub(count()?))),
        "forward" | "f" => Ok(Action::Go(taken.saturating_add(count()?))),
        "wait" | "w" if rest.is_empty() => Ok(Action::Wait(None)),
        "wait" | "w" => rest.parse().map(|time| Action::Wait(Some(time))),
        "go" => count().map(Action::Go),
        "random" | "r" => count().map(Action::Random),
        "find" => {
            let mut names = (0..play.game.checks().len()).map(|check| play.game.check_name(check));
            let check = names.position(|name| pnc_driver::properties::selects(rest, &name));
            check.map(Action::Find).ok_or_else(|| format!("there is no check `{rest}`"))
        }
        _ => match word.parse::<usize>() {
            Ok(number @ 1..) => Ok(Action::Fire(number - 1)),
            _ => Err(format!("`{word}` is no command and no option; `help` lists the commands")),
        },
    }
}
