//! The simulator's page. Each button is a form, so it needs no script.

use itertools::Itertools;
use pnc_draw::{Drawing, Markup, markup};
use pnc_driver::report::Time;
use pnc_net::Number;

use crate::{Action, Play, Plotting, Standing, caption};

const MOST_OPTIONS: usize = 500;
const MOST_TOKENS: usize = 500;
/// So many steps on each side of the current one are listed.
const NEAR: usize = 5;

pub(crate) struct Page<'a> {
    pub play: &'a Play<'a>,
    /// It tells a button on this page from one on an older one.
    pub revision: usize,
}

impl Action {
    fn path(&self) -> String {
        match self {
            Action::Fire(option) => format!("fire/{option}"),
            Action::Wait(Some(time)) => format!("wait/{time}"),
            Action::Wait(None) => "ripen/0".into(),
            Action::Go(steps) => format!("go/{steps}"),
            Action::Random(steps) => format!("random/{steps}"),
            Action::Find(check) => format!("find/{check}"),
        }
    }

    pub(crate) fn at(verb: &str, number: usize) -> Option<Action> {
        let wait = |units: usize| Action::Wait(Some(Time(units.into())));
        let all = [Action::Fire, wait, |_| Action::Wait(None), Action::Go, Action::Random, Action::Find]
            .map(|action| action(number));
        all.into_iter().find(|action| action.path() == format!("{verb}/{number}"))
    }
}

impl Page<'_> {
    fn button(&self, action: Option<Action>, text: &str, more: Markup) -> Markup {
        match action {
            Some(action) => markup!(
                r#"<button formaction="{}/{}"{}>{}</button> "#,
                self.revision,
                action.path(),
                more,
                text
            ),
            None => markup!("<button disabled>{}</button> ", text),
        }
    }

    fn controls(&self) -> Markup {
        let (next, longest) = (self.play.now().next_ripening(), self.play.longest_wait());
        let ((taken, known), can_fire) = (self.play.place(), self.play.options().len() > 0 || next.is_some());
        let buttons = [
            ("Start", (taken > 0).then_some(Action::Go(0))),
            ("Back", taken.checked_sub(1).map(Action::Go)),
            ("Forward", (taken < known).then_some(Action::Go(taken + 1))),
            ("End", (taken < known).then_some(Action::Go(known))),
            ("Random step", can_fire.then_some(Action::Random(1))),
            ("100 random steps", can_fire.then_some(Action::Random(100))),
        ];
        let waits = [
            (
                "Wait 1",
                longest.is_none_or(|it| it >= Number::ONE).then_some(Action::Wait(Some(Time(Number::ONE)))),
            ),
            ("Wait until more can fire", next.map(|_| Action::Wait(None))),
        ];
        let buttons = buttons.into_iter().chain(waits.into_iter().filter(|_| self.play.game.is_timed()));
        let buttons: Markup =
            buttons.map(|(text, action)| self.button(action, text, Markup::default())).collect();
        markup!("<p>{}<a href=\"trace.json\" download>Save the trace</a></p>\n", buttons)
    }

    fn options(&self) -> Markup {
        let all = self.play.options();
        let more = all
            .len()
            .checked_sub(MOST_OPTIONS)
            .filter(|&more| more > 0)
            .map(|more| markup!("<p>and {} more</p>", more));
        let options = all.take(MOST_OPTIONS).enumerate().map(|(option, step)| {
            let effect =
                format!("takes {}\nputs {}", step.removed.iter().join(", "), step.added.iter().join(", "));
            markup!(
                "<li>{}</li>\n",
                self.button(Some(Action::Fire(option)), &caption(&step), markup!(r#" title="{}""#, effect))
            )
        });
        match options.collect::<Markup>() {
            options if options.is_empty() => markup!("<p>Nothing can fire now.</p>"),
            options => markup!("<ul id=\"options\">\n{}</ul>{}", options, more),
        }
    }

    fn checks(&self) -> Markup {
        let row = |check: usize| {
            let (standing, steps) = self.play.standing(check);
            let class = match standing {
                Standing::Broken => "fails",
                Standing::Shown => "holds",
                Standing::Open | Standing::Unwatched => "faint",
            };
            let find = self.button(Some(Action::Find(check)), "Find a trace", Markup::default());
            markup!(
                "<tr><td>{}</td><td class=\"{}\">{}</td><td>{}</td></tr>\n",
                self.play.game.check_name(check),
                class,
                standing.told(steps),
                find
            )
        };
        (0..self.play.game.checks().len()).map(row).collect()
    }

    fn steps(&self) -> Markup {
        let (taken, known) = self.play.place();
        let item = |steps: usize| {
            let text = steps
                .checked_sub(1)
                .map_or("The start".into(), |last| format!("{steps}. {}", caption(&self.play.step(last))));
            let current = if steps == taken { markup!(" aria-current=\"step\"") } else { Markup::default() };
            markup!("<li>{}</li>\n", self.button(Some(Action::Go(steps)), &text, current))
        };
        (taken.saturating_sub(NEAR)..=known.min(taken + NEAR)).map(item).collect()
    }

    fn tokens(&self) -> Markup {
        let last = self.play.taken.checked_sub(1).map(|last| self.play.step(last).added).unwrap_or_default();
        let tokens = self.play.tokens().into_iter().take(MOST_TOKENS).map(|tokens| {
            let is_new = last.iter().any(|it| (&it.place, &it.token) == (&tokens.place, &tokens.token));
            markup!("<li><code class=\"{}\">{}</code></li>\n", is_new.then_some("added"), tokens.to_string())
        });
        tokens.collect()
    }

    /// Gives the places their tokens, and marks what can fire.
    fn refresh(&self, drawing: &mut Drawing) {
        let (net, now) = (&self.play.game.net, self.play.now());
        let enabled: rustc_hash::FxHashSet<_> = now.firings.iter().map(|firing| firing.transition).collect();
        for node in &mut drawing.diagram.nodes {
            node.mark = if node.transitions.iter().any(|it| enabled.contains(it)) { "good" } else { "" };
            match node.places[..] {
                _ if node.shape != pnc_draw::Shape::Place => {}
                [place] if net.narration.as_ref().is_some_and(|it| it.is_variable(place)) => {
                    let values =
                        now.marking.bag(place).iter().map(|(value, _)| net.place(place).ty.show(value));
                    node.details = values.map(|value| format!("= {value}")).collect();
                }
                _ => node.tokens = node.places.iter().map(|&place| now.marking.bag(place).total()).sum(),
            }
        }
    }

    pub fn html(&self, drawing: &mut Drawing, plotting: &Plotting, complaint: &str) -> String {
        self.refresh(drawing);
        let (title, (taken, known)) = (self.play.game.net.name().as_str(), self.play.place());
        let body = markup!(
            r#"<form method="post">
<h1>{} <small id="place">step {} of {}{}</small></h1>
{}<p role="alert">{}</p>
<div class="simulator">
<div><figure id="diagram">{}</figure>
{}</div>
<div><h2>Can fire</h2>
{}<h2>Checks</h2>
<table id="checks">{}</table>
<h2>Tokens</h2>
<ul id="tokens">{}</ul>
<h2>Steps</h2>
<ol id="steps">{}</ol></div>
</div>
</form>"#,
            title,
            taken,
            known,
            self.play.clock().map(|clock| format!(", {clock}")),
            self.controls(),
            complaint,
            drawing.svg(),
            self.play.figures(plotting),
            self.options(),
            self.checks(),
            self.tokens(),
            self.steps()
        );
        pnc_draw::page(title, "form-action 'self'", &body)
    }
}

impl Standing {
    /// Given the number of steps after which it was settled.
    pub fn told(self, steps: usize) -> String {
        let when = if steps == 0 { "at the start".into() } else { format!("at step {steps}") };
        match self {
            Standing::Open => "not settled".into(),
            Standing::Broken => format!("broken {when}"),
            Standing::Shown => format!("shown {when}"),
            Standing::Unwatched => "not watched".into(),
        }
    }
}
