//! The `pnc` command: arguments in, text out. Whatever the editor would need too is in the driver.

mod arguments;
mod cluster;
mod commands;
mod contest;
mod conversion;
mod diagnostics;
mod exchange;
mod format;
mod manual;
mod notes;
mod output;
mod progress;
mod reference;
mod reporting;
mod results;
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

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pub const BAD_INPUT: u8 = 2;
pub const UNDECIDED: u8 = 3;
/// A fault of `pnc` or of the machine.
pub const BROKEN: u8 = 4;

fn main() -> ExitCode {
    // The allocator turns huge pages off for the whole process, but the tables of states ask for them.
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(false);
    let usual_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        usual_hook(panic);
        output::complain("this is a fault of pnc, and says nothing about the model");
        std::process::exit(BROKEN.into());
    }));
    match commands::run(arguments::Arguments::parse().command) {
        Ok(status) => status.into(),
        Err(problem) => {
            output::complain(&problem.to_string());
            BROKEN.into()
        }
    }
}
