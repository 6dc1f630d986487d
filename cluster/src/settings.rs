//! The cluster file, and the secret.

use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use pnc_source::{Decoded, SourceFile};
use serde::Deserialize;
use sha2::{Digest, Sha256};

pub const SECRET_VARIABLE: &str = "PNC_SECRET";
const FORMAT: u32 = 1;
const LEAST_SECRET_BYTES: usize = 16;
const MOST_FILE_BYTES: u64 = 1 << 20;
const USUAL_TIMEOUT: u64 = 30;

/// The key that all machines of a cluster share.
#[derive(Clone, PartialEq)]
pub struct Secret(pub(crate) [u8; 32]);

impl Secret {
    /// From the file, or else from the environment.
    pub fn read(file: Option<&Path>) -> Result<Secret, String> {
        let given = match file {
            Some(path) => pnc_source::read_file(path, MOST_FILE_BYTES)
                .map_err(|cause| format!("`{}` cannot be read: {cause}", path.display()))?,
            None => std::env::var_os(SECRET_VARIABLE)
                .ok_or(format!(
                    "a cluster needs a secret: name a file that holds it, or set {SECRET_VARIABLE}"
                ))?
                .into_encoded_bytes(),
        };
        // Text is the same secret however it was saved. Random bytes count as they are.
        let text = Decoded::of(&given).and_then(Decoded::exact).map(|text| text.replace("\r\n", "\n"));
        let given = text.map_or(given, String::into_bytes);
        if given.trim_ascii().len() < LEAST_SECRET_BYTES {
            return Err(format!(
                "the secret must have at least {LEAST_SECRET_BYTES} characters; `openssl rand -hex 32` makes a good one"
            ));
        }
        Ok(Secret(Sha256::digest(given.trim_ascii()).into()))
    }
}

/// It is read first, since another format may have other keys.
#[derive(Deserialize)]
struct Version {
    format: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(rename = "format")]
    _format: Option<u32>,
    workers: Vec<String>,
    secret_file: Option<PathBuf>,
    timeout: Option<u64>,
}

pub struct Cluster {
    pub(crate) workers: Vec<String>,
    pub(crate) secret: Secret,
    /// A peer that is silent for so long is lost.
    pub(crate) timeout: Duration,
}

impl Cluster {
    pub fn read(path: &Path) -> Result<Cluster, String> {
        let wrong = |problem: &str| format!("`{}`: {problem}", path.display());
        let file = SourceFile::new(path, pnc_source::read_text(path, MOST_FILE_BYTES)?);
        let malformed = |cause: toml::de::Error| {
            let line = file.line_of(cause.span().map_or(0, |bytes| bytes.start)) + 1;
            wrong(&format!("line {line}: {}", cause.message()))
        };
        if toml::from_str::<Version>(file.text()).map_err(malformed)?.format.is_some_and(|it| it != FORMAT) {
            return Err(wrong(&format!("this version of pnc reads format {FORMAT} of a cluster file")));
        }
        let Written { workers, secret_file, timeout, .. } = toml::from_str(file.text()).map_err(malformed)?;
        let has_port = |it: &&String| {
            it.rsplit_once(':').is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok())
        };
        if workers.is_empty() {
            return Err(wrong("it lists no `workers`"));
        } else if let Some(address) = workers.iter().find(|it| !has_port(it)) {
            return Err(wrong(&format!("write the worker `{address}` as HOST:PORT")));
        } else if let Some(address) = workers.iter().duplicates().next() {
            return Err(wrong(&format!("the worker `{address}` is listed twice")));
        } else if timeout.is_some_and(|seconds| !(2..=86_400).contains(&seconds)) {
            return Err(wrong("`timeout` must be from 2 to 86400 seconds"));
        }
        let secret_file = secret_file.map(|file| path.parent().unwrap_or(Path::new("")).join(file));
        let timeout = Duration::from_secs(timeout.unwrap_or(USUAL_TIMEOUT));
        Ok(Cluster { workers, secret: Secret::read(secret_file.as_deref())?, timeout })
    }
}
