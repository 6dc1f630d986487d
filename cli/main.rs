//! The `pnc` command: arguments in, text out. Whatever the editor would need too is in the driver.

mod allocator;
mod arguments;
mod cluster;
mod commands;
mod contest;
mod conversion;
mod diagnostics;
mod exchange;
mod files;
mod format;
mod manual;
mod notes;
mod output;
mod progress;
mod reference;
mod reporting;
mod results;
mod signals;
mod starter;
mod structure;
mod supervise;
mod table;
mod testing;
mod traces;
mod views;
mod watch;

use std::process::ExitCode;

use clap::Parser;

pub const BAD_INPUT: u8 = 2;
pub const UNDECIDED: u8 = 3;
/// A fault of `pnc` or of the machine.
pub const BROKEN: u8 = 4;

fn main() -> ExitCode {
    allocator::set_up();
    signals::set_up();
    let usual_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        usual_hook(panic);
        output::complain("this is a fault of pnc, and says nothing about the model");
        std::process::exit(BROKEN.into());
    }));
    let status = match arguments::Arguments::try_parse() {
        Ok(arguments) => commands::run(arguments.command),
        Err(refusal) if refusal.use_stderr() => refusal.exit(),
        // Left to itself, clap would not tell of a full disk.
        Err(help) => output::Destination::Standard.write(&help.render().ansi().to_string()).map(|()| 0),
    };
    match status {
        Ok(status) => status.into(),
        Err(problem) => {
            output::complain(&problem.to_string());
            BROKEN.into()
        }
    }
}
