//! Encrypted messages between two machines that have proved the secret to each other, by the Noise protocol.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use snow::{HandshakeState, StatelessTransportState};

use crate::protocol::VERSION;
use crate::{Secret, locked};

const NOISE: &str = "Noise_NNpsk0_25519_ChaChaPoly_SHA256";
/// No more is read at a time from a peer that has proved nothing.
const GREETING_BYTES: usize = 256;
const FRAME_BYTES: usize = u16::MAX as usize;
/// A frame's kind and its seal.
const OVERHEAD: usize = 1 + 16;
pub(crate) const PULSE: Duration = Duration::from_millis(400);

/// The first byte of a frame.
mod kind {
    pub const PULSE: u8 = 0;
    pub const MORE: u8 = 1;
    pub const LAST: u8 = 2;
}

struct Half<S> {
    socket: S,
    cipher: Arc<StatelessTransportState>,
    nonce: u64,
}

#[derive(Clone)]
pub(crate) struct Sender {
    half: Arc<Mutex<Half<TcpStream>>>,
    /// To end a sending that is stuck.
    socket: Arc<TcpStream>,
}

pub(crate) struct Receiver(Half<BufReader<TcpStream>>);

pub(crate) type Channel = (Sender, Receiver);

fn broken(cause: snow::Error) -> io::Error {
    io::Error::other(match cause {
        snow::Error::Decrypt | snow::Error::Input => "it did not prove the secret".into(),
        other => format!("its connection cannot be encrypted: {other}"),
    })
}

fn explained(cause: io::Error) -> io::Error {
    match cause.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => io::Error::new(ErrorKind::TimedOut, "it fell silent"),
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => {
            io::Error::new(ErrorKind::UnexpectedEof, "it closed the connection")
        }
        _ => cause,
    }
}

/// `fill` writes the frame, which is at most so long, and gives its length.
fn write_frame(
    mut socket: &TcpStream,
    most: usize,
    fill: impl FnOnce(&mut [u8]) -> Result<usize, snow::Error>,
) -> io::Result<()> {
    let mut frame = vec![0; 2 + most];
    let length = fill(&mut frame[2..]).map_err(broken)?;
    frame[..2].copy_from_slice(&(length as u16).to_be_bytes());
    socket.write_all(&frame[..2 + length]).map_err(explained)
}

fn read_frame(socket: &mut impl Read, most: usize) -> io::Result<Vec<u8>> {
    let mut length = [0; 2];
    socket.read_exact(&mut length).map_err(explained)?;
    let length = Some(u16::from_be_bytes(length).into()).filter(|&length| length <= most);
    let mut frame = vec![0; length.ok_or_else(|| io::Error::other("it does not speak the protocol of pnc"))?];
    socket.read_exact(&mut frame).map_err(explained).map(|()| frame)
}

pub(crate) fn connect(address: &str, secret: &Secret, timeout: Duration) -> io::Result<Channel> {
    let mut last = Err(io::Error::other("its name has no address"));
    for address in address.to_socket_addrs()? {
        last = last.or_else(|_| TcpStream::connect_timeout(&address, timeout));
    }
    greet(last?, secret, timeout, true).map_err(|cause| match cause.kind() {
        ErrorKind::UnexpectedEof => io::Error::other("it did not accept the secret"),
        _ => cause,
    })
}

pub(crate) fn accept(socket: TcpStream, secret: &Secret, timeout: Duration) -> io::Result<Channel> {
    greet(socket, secret, timeout, false)
}

fn handshake(mut socket: &TcpStream, secret: &Secret, is_caller: bool) -> io::Result<HandshakeState> {
    let builder = snow::Builder::new(NOISE.parse().map_err(broken)?).psk(0, &secret.0);
    let builder = builder.and_then(|it| it.prologue(b"pnc cluster")).map_err(broken)?;
    let mut state =
        if is_caller { builder.build_initiator() } else { builder.build_responder() }.map_err(broken)?;
    for writes in [is_caller, !is_caller] {
        if writes {
            write_frame(socket, GREETING_BYTES, |frame| state.write_message(&[], frame))?;
        } else {
            let frame = read_frame(&mut socket, GREETING_BYTES)?;
            state.read_message(&frame, &mut [0; GREETING_BYTES]).map_err(broken)?;
        }
    }
    Ok(state)
}

/// The first message of a handshake could be a recording. The version that follows it cannot.
fn greet(socket: TcpStream, secret: &Secret, timeout: Duration, is_caller: bool) -> io::Result<Channel> {
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(timeout))?;
    let cipher =
        Arc::new(handshake(&socket, secret, is_caller)?.into_stateless_transport_mode().map_err(broken)?);
    let mut receiver =
        Receiver(Half { socket: BufReader::new(socket.try_clone()?), cipher: cipher.clone(), nonce: 0 });
    let half = Arc::new(Mutex::new(Half { socket: socket.try_clone()?, cipher, nonce: 0 }));
    let (sender, mut version) = (Sender { half, socket: Arc::new(socket) }, Vec::new());
    sender.send(VERSION.as_bytes())?;
    receiver.open_frame(GREETING_BYTES, &mut version)?;
    if version != VERSION.as_bytes() {
        return Err(io::Error::other(format!("it is {}, and this is {VERSION}", version.escape_ascii())));
    }
    Ok((sender, receiver))
}

impl Half<TcpStream> {
    fn seal(&mut self, kind: u8, bytes: &[u8]) -> io::Result<()> {
        let plain = [&[kind], bytes].concat();
        self.nonce += 1;
        write_frame(&self.socket, bytes.len() + OVERHEAD, |frame| {
            self.cipher.write_message(self.nonce - 1, &plain, frame)
        })
    }
}

impl Sender {
    pub fn send(&self, mut message: &[u8]) -> io::Result<()> {
        let mut half = locked(&self.half);
        while let Some((first, rest)) = message.split_at_checked(FRAME_BYTES - OVERHEAD) {
            half.seal(kind::MORE, first)?;
            message = rest;
        }
        half.seal(kind::LAST, message)
    }

    /// Shows the peer that this end lives, until the channel is closed.
    pub fn keep_alive(&self) {
        let half = Arc::downgrade(&self.half);
        std::thread::spawn(move || {
            while half.upgrade().is_some_and(|half| locked(&half).seal(kind::PULSE, &[]).is_ok()) {
                std::thread::sleep(PULSE);
            }
        });
    }

    /// Ends both directions, and whatever waits for them.
    pub fn close(&self) {
        // It fails only if it is closed already.
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}

impl Receiver {
    pub fn set_timeout(&self, timeout: Duration) -> io::Result<()> {
        self.0.socket.get_ref().set_read_timeout(Some(timeout))
    }

    /// Adds what a frame holds, and gives its kind.
    fn open_frame(&mut self, most: usize, message: &mut Vec<u8>) -> io::Result<u8> {
        let frame = read_frame(&mut self.0.socket, most)?;
        let mut plain = vec![0; frame.len()];
        let length = self.0.cipher.read_message(self.0.nonce, &frame, &mut plain).map_err(broken)?;
        self.0.nonce += 1;
        let (kind, bytes) = plain[..length].split_first().ok_or(ErrorKind::InvalidData)?;
        message.extend_from_slice(bytes);
        Ok(*kind)
    }

    /// A failure closes the channel, so that nothing goes on waiting to send.
    pub fn receive(&mut self) -> io::Result<Vec<u8>> {
        let mut message = Vec::new();
        loop {
            match self.open_frame(FRAME_BYTES, &mut message) {
                Ok(kind::LAST) => return Ok(message),
                Ok(_) => {}
                Err(cause) => {
                    let _ = self.0.socket.get_ref().shutdown(Shutdown::Both);
                    return Err(cause);
                }
            }
        }
    }
}
