//! The language server.
//!
//! Requests are answered one by one, from the few items that they need. Diagnostics and scripts run on
//! a thread with an analysis of its own, so nothing that is slow there ever holds up an answer.

mod actions;
mod assembly;
mod background;
mod completion;
mod cursor;
mod decorations;
mod diagram;
mod disk;
mod findings;
mod hover;
mod navigation;
mod positions;
mod rename;
mod requests;
mod symbols;
mod tables;
mod workspace;

use std::error::Error;
use std::panic::{AssertUnwindSafe, catch_unwind};

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use lsp_types::notification::{self as told, Notification as _};
use lsp_types::request::{RegisterCapability, Request as _};
use lsp_types::{InitializeParams, Registration, RegistrationParams};
use serde_json::{from_value, json};

use crate::background::Background;
use crate::workspace::{Change, Document, INPUT_EXTENSIONS, Workspace, may_be_input};

type Failure = Box<dyn Error + Send + Sync>;

const FAULT: &str = "this is a fault of pnc, and says nothing about the model";
/// Answered once the diagnostics of all edits so far have been published.
const ANALYSED: &str = "pnc/analysed";

struct Server {
    workspace: Workspace,
    background: Background,
    has_snippets: bool,
}

/// Serves one editor on standard input and output. Says whether it asked for the end before it left.
pub fn serve(stack_bytes: usize) -> Result<bool, Failure> {
    let thread = std::thread::Builder::new().stack_size(stack_bytes).spawn(move || session(stack_bytes))?;
    thread.join().map_err(|_| "the language server broke down")?
}

fn session(stack_bytes: usize) -> Result<bool, Failure> {
    let (connection, _threads) = Connection::stdio();
    let (id, params) = connection.initialize_start()?;
    let params: InitializeParams = from_value(params)?;
    let about = json!({ "name": "pnc", "version": env!("CARGO_PKG_VERSION") });
    connection
        .initialize_finish(id, json!({ "capabilities": requests::capabilities(), "serverInfo": about }))?;
    let mut server = Server::new(&connection, params, stack_bytes)?;
    for message in &connection.receiver {
        if let Some(change) = server.background.take_news() {
            server.workspace.apply(change);
        }
        match message {
            Message::Request(request) if connection.handle_shutdown(&request)? => return Ok(true),
            Message::Request(request) if request.method == ANALYSED => {
                server.background.answer_when_done(request.id)
            }
            Message::Request(request) if request.method == diagram::METHOD => {
                server.workspace.poll_disk();
                let (work, sender) =
                    (diagram::prepare(&server.workspace, request), connection.sender.clone());
                std::thread::Builder::new()
                    .stack_size(stack_bytes)
                    .spawn(move || sender.send(work().into()).is_ok())?;
            }
            Message::Request(request) => {
                // It may know more files than the background does, which reads only what is imported.
                server.workspace.poll_disk();
                let id = request.id.clone();
                let answer = catch_unwind(AssertUnwindSafe(|| requests::answer(&mut server, request)));
                let fault = |_| Response::new_err(id, ErrorCode::InternalError as i32, FAULT.into());
                connection.sender.send(answer.unwrap_or_else(fault).into())?;
            }
            Message::Notification(notification) if notification.method == told::Exit::METHOD => break,
            Message::Notification(notification) => {
                if let Err(problem) = server.hear(notification) {
                    eprintln!("a notification is malformed: {problem}");
                }
            }
            Message::Response(_) => {}
        }
    }
    Ok(false)
}

impl Server {
    fn new(connection: &Connection, params: InitializeParams, stack_bytes: usize) -> Result<Server, Failure> {
        let client = params.capabilities;
        let watching = client.workspace.and_then(|it| it.did_change_watched_files?.dynamic_registration);
        if watching == Some(true) {
            let registrations = vec![Registration {
                id: "files".into(),
                method: told::DidChangeWatchedFiles::METHOD.into(),
                register_options: Some(json!({ "watchers": [
                    { "globPattern": format!("**/*.{{{}}}", INPUT_EXTENSIONS.join(",")) },
                    // A folder that is deleted or moved is reported without its files.
                    { "globPattern": "**/*", "kind": lsp_types::WatchKind::Delete },
                ] })),
            }];
            let request = Request::new(
                1.into(),
                RegisterCapability::METHOD.into(),
                RegistrationParams { registrations },
            );
            connection.sender.send(request.into())?;
        }
        #[allow(deprecated, reason = "some editors send nothing newer")]
        let root = params.root_uri;
        let folders = params.workspace_folders.into_iter().flatten().map(|folder| folder.uri).chain(root);
        let snippets = client.text_document.and_then(|it| it.completion?.completion_item?.snippet_support);
        let sender = connection.sender.clone();
        Ok(Server {
            workspace: Workspace::new(folders.map(|uri| positions::path_of(&uri)).collect()),
            background: Background::start(move |message| drop(sender.send(message)), stack_bytes)?,
            has_snippets: snippets == Some(true),
        })
    }

    fn hear(&mut self, Notification { method, params }: Notification) -> serde_json::Result<()> {
        match method.as_str() {
            told::DidOpenTextDocument::METHOD => {
                let opened = from_value::<lsp_types::DidOpenTextDocumentParams>(params)?.text_document;
                let (uri, version, text) = (opened.uri, opened.version, opened.text.into());
                self.change(Change::Edited(Document { uri, version, text }));
            }
            told::DidChangeTextDocument::METHOD => {
                let changed: lsp_types::DidChangeTextDocumentParams = from_value(params)?;
                let (uri, version) = (changed.text_document.uri, changed.text_document.version);
                if let Some(old) = self.workspace.buffer(&uri) {
                    let text =
                        changed.content_changes.into_iter().fold(old, positions::edited).text().clone();
                    self.change(Change::Edited(Document { uri, version, text }));
                }
            }
            told::DidCloseTextDocument::METHOD => {
                let closed: lsp_types::DidCloseTextDocumentParams = from_value(params)?;
                self.change(Change::Closed(closed.text_document.uri));
            }
            told::DidSaveTextDocument::METHOD => self.change(Change::OnDisk(Vec::new())),
            told::DidChangeWatchedFiles::METHOD => {
                let events = from_value::<lsp_types::DidChangeWatchedFilesParams>(params)?.changes;
                let paths: Vec<_> = events.iter().map(|event| positions::path_of(&event.uri)).collect();
                if paths.iter().any(|path| may_be_input(path)) {
                    self.change(Change::OnDisk(paths));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn change(&mut self, change: Change) {
        self.background.tell(change.clone());
        self.workspace.apply(change);
    }
}
