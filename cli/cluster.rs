//! `pnc worker`, and the options that take a campaign to a cluster or keep its checkpoints.

use std::io;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use clap::Args;
use pnc_cluster::{Arrangement, Cluster, Secret};
use pnc_driver::Limits;

use crate::arguments::{duration, size};
use crate::output;

#[derive(Args)]
pub struct Worker {
    /// The address and the port to listen on. Other machines need one that is not loopback
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7419")]
    listen: String,
    /// The file that holds the cluster's secret [default: the variable PNC_SECRET holds it]
    #[arg(long, value_name = "FILE")]
    secret_file: Option<PathBuf>,
    /// Keep each job below this much memory, as in 500MB or 4GiB [default: most of what is available]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    memory_limit: Option<u64>,
    /// Use at most this many cores [default: all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Be the child of a worker, for one session
    #[arg(long, hide = true)]
    session: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Long runs")]
pub struct LongRun {
    /// Do the work on the workers that this file lists
    #[arg(long, value_name = "FILE")]
    cluster: Option<PathBuf>,
    /// Keep checkpoints in this folder, and resume from those that are there
    #[arg(long, value_name = "DIR")]
    checkpoint: Option<PathBuf>,
    /// The time between two checkpoints of a search
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "1min", requires = "checkpoint")]
    checkpoint_every: Duration,
}

impl LongRun {
    /// None for an ordinary run.
    pub fn arrangement(self) -> Result<Option<Arrangement>, String> {
        let cluster = self.cluster.as_deref().map(Cluster::read).transpose()?;
        let checkpoints = self.checkpoint.map(|folder| (folder, self.checkpoint_every));
        let is_ordinary = cluster.is_none() && checkpoints.is_none();
        Ok((!is_ordinary).then(|| Arrangement { cluster, checkpoints, warn: Box::new(output::warn) }))
    }
}

pub fn work(Worker { listen, secret_file, memory_limit, threads, session }: Worker) -> io::Result<u8> {
    if session {
        let limits = Limits { time: None, memory: memory_limit, threads: threads.map(usize::from) };
        return pnc_cluster::serve_session(limits).map(|()| 0);
    }
    let bind = || TcpListener::bind(&listen).map_err(|cause| format!("cannot listen on `{listen}`: {cause}"));
    let (secret, listener) = match Secret::read(secret_file.as_deref()).and_then(|it| Ok((it, bind()?))) {
        Ok(both) => both,
        Err(problem) => return output::refuse(problem),
    };
    let child = || {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["worker", "--session"]);
        command.args(memory_limit.map(|bytes| format!("--memory-limit={bytes}B")));
        command.args(threads.map(|threads| format!("--threads={threads}")));
        Ok(command)
    };
    output::Destination::Standard.write(&format!("listening on {}\n", listener.local_addr()?))?;
    pnc_cluster::serve(&listener, &secret, &child, &output::warn);
    Ok(0)
}
