//! Serves the simulator's page to this machine alone, and there only to who has been told its address.

use std::io::{self, Cursor};
use std::net::Ipv4Addr;

use pnc_draw::READABLE_NODES;
use pnc_driver::report::Trace;
use tiny_http::{Header, Method, Request, Response};

use crate::page::Page;
use crate::{Action, Plotting, SavedTrace, Session};

pub struct Server {
    server: tiny_http::Server,
    port: u16,
    /// All paths start with it. It is random, since every user of the machine can reach the port.
    root: String,
}

fn answer(status: u16, text: impl Into<String>, headers: &[(&str, &str)]) -> Response<Cursor<Vec<u8>>> {
    let always = [
        ("Cache-Control", "no-store"),
        ("Content-Security-Policy", "frame-ancestors 'none'"),
        ("Cross-Origin-Resource-Policy", "same-origin"),
        ("Referrer-Policy", "same-origin"),
        ("X-Content-Type-Options", "nosniff"),
    ];
    let response = Response::from_string(text).with_status_code(status);
    always.iter().chain(headers).fold(response, |response, (name, value)| {
        response.with_header(Header::from_bytes(*name, *value).expect("the headers are ASCII"))
    })
}

impl Server {
    /// With port 0, the system picks one.
    pub fn bind(port: u16) -> Result<Server, String> {
        let server = tiny_http::Server::http((Ipv4Addr::LOCALHOST, port))
            .map_err(|cause| format!("port {port} cannot be used: {cause}"))?;
        let port = server.server_addr().to_ip().expect("it listens on TCP").port();
        let secret =
            getrandom::u64().map_err(|cause| format!("the system gives no random numbers: {cause}"))?;
        Ok(Server { server, port, root: format!("/{secret:016x}/") })
    }

    pub fn address(&self) -> String {
        format!("http://{}:{}{}", Ipv4Addr::LOCALHOST, self.port, self.root)
    }

    /// Another site could reach this port through a name of its own, or through a form in the user's browser.
    fn is_own(&self, request: &Request) -> bool {
        let header = |name: &'static str| {
            request.headers().iter().find(|it| it.field.equiv(name)).map(|it| it.value.as_str())
        };
        let port = if self.port == 80 { String::new() } else { format!(":{}", self.port) };
        let is_local =
            |host: &&str| ["127.0.0.1", "localhost"].iter().any(|name| format!("{name}{port}") == *host);
        let Some(host) = header("Host").filter(is_local) else { return false };
        header("Origin")
            .map_or(*request.method() == Method::Get, |origin| origin.strip_prefix("http://") == Some(host))
            && header("Sec-Fetch-Site").is_none_or(|site| ["none", "same-origin"].contains(&site))
    }

    /// It ends only with an error.
    pub fn serve(
        &self,
        mut session: Session,
        plotting: &Plotting,
        save: &dyn Fn(Trace) -> SavedTrace,
    ) -> io::Error {
        let game = session.play.game;
        let mut drawing = pnc_draw::of_net(&game.net, game.sources).folded(READABLE_NODES).drawing();
        let (mut revision, mut complaint) = (0, String::new());
        loop {
            let request = match self.server.recv() {
                Ok(request) => request,
                Err(cause) => return cause,
            };
            let path = request.url().strip_prefix(&self.root).filter(|_| self.is_own(&request));
            let response =
                match (request.method(), &path.unwrap_or_default().split('/').collect::<Vec<_>>()[..]) {
                    _ if path.is_none() => {
                        answer(403, "The simulator answers only at the address that it has printed.\n", &[])
                    }
                    (Method::Get, [""]) => {
                        let html =
                            Page { play: &session.play, revision }.html(&mut drawing, plotting, &complaint);
                        answer(200, html, &[("Content-Type", "text/html; charset=utf-8")])
                    }
                    (Method::Get, ["trace.json"]) => answer(
                        200,
                        save(session.play.trace()).json(),
                        &[("Content-Type", "application/json")],
                    ),
                    (Method::Post, [seen, verb, number])
                        if let Some(action) = number.parse().ok().and_then(|it| Action::at(verb, it)) =>
                    {
                        let outcome = if seen.parse() == Ok(revision) {
                            session.act(action)
                        } else {
                            Err("that page was out of date".into())
                        };
                        (revision, complaint) = (revision + 1, outcome.err().unwrap_or_default());
                        answer(303, "", &[("Location", &self.root)])
                    }
                    _ => answer(404, "There is no such page.\n", &[]),
                };
            // The browser may have gone on to another page.
            drop(request.respond(response));
        }
    }
}
