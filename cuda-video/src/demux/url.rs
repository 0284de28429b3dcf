//! The address of a live stream, which keeps its password to itself.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::video::{tag, unknown_name};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scheme {
    Rtsp,
    Tcp,
    Udp,
    Http,
}

const SCHEMES: [(&str, Scheme); 4] =
    [("rtsp", Scheme::Rtsp), ("tcp", Scheme::Tcp), ("udp", Scheme::Udp), ("http", Scheme::Http)];

tag! {
    /// How RTSP's pictures travel.
    #[derive(Default)]
    Transport, "transport" {
        /// In RTSP's own connection, which loses no packets and passes firewalls.
        #[default]
        Tcp = "tcp",
        /// In datagrams, so that a lost one holds up no others. Only the decoder can see a loss, and in HEVC it
        /// often does not.
        Udp = "udp",
    }
}

/// The address of a live stream: `rtsp://` for RTSP, `tcp://` or `udp://` for MPEG-TS, or `http://` for Motion JPEG.
///
/// It never shows its password, in `Display`, `Debug` or an error. Cameras also take passwords as parameters, so
/// those are not shown either.
///
/// ```
/// # use cuda_video::decode::Url;
/// let url: Url = "rtsp://admin:secret@10.0.0.5/stream?key=1".parse()?;
/// assert_eq!(url.to_string(), "rtsp://10.0.0.5/stream…");
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Url {
    pub(super) scheme: Scheme,
    /// The scheme's name, in lower case.
    name: &'static str,
    /// What follows `://`.
    rest: String,
}

impl Url {
    /// Whether `text` starts as any URL does, with a scheme and `://`. It may still not parse.
    pub fn is_meant(text: &str) -> bool {
        let is_scheme = |it: &str| {
            it.len() > 1 && it.chars().all(|it| it.is_ascii_alphanumeric() || "+-".contains(it))
        };
        text.split_once("://").is_some_and(|(scheme, _)| is_scheme(scheme))
    }

    /// Fails unless this build can open a URL.
    pub(crate) fn require_support() -> Result<()> {
        match cfg!(feature = "ffmpeg") {
            true => Ok(()),
            false => Err(Error::unsupported("to open a URL, build with the `ffmpeg` feature")),
        }
    }

    /// Its host, or nothing if that is a multicast group.
    #[cfg(feature = "ffmpeg")]
    pub(super) fn unicast_host(&self) -> &str {
        let place = split_authority(&self.rest).0.rsplit('@').next().unwrap_or_default();
        let host = place.rsplit_once(':').map_or(place, |it| it.0).trim_matches(['[', ']']);
        if host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_multicast()) { "" } else { host }
    }

    /// The whole URL, with its password and parameters.
    #[cfg(feature = "ffmpeg")]
    pub(super) fn revealed(&self) -> String {
        format!("{}://{}", self.name, self.rest)
    }
}

/// A URL, and how it is to be opened.
#[derive(Clone)]
#[cfg_attr(not(feature = "ffmpeg"), expect(dead_code))]
pub(crate) struct Address {
    pub(crate) url: Url,
    pub(crate) transport: Transport,
    /// The time limit for opening, and then for each packet.
    pub(crate) timeout: Duration,
    /// Setting this flag ends any wait.
    pub(crate) is_cancelled: Arc<AtomicBool>,
}

/// Splits a URL's `rest` into its authority (user, host and port) and what follows.
fn split_authority(rest: &str) -> (&str, &str) {
    rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()))
}

impl FromStr for Url {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some((scheme, rest)) = text.split_once("://").filter(|_| Self::is_meant(text)) else {
            return Err(Error::invalid("a URL starts with its scheme, as in rtsp://"));
        };
        let known = SCHEMES.into_iter().find(|it| it.0.eq_ignore_ascii_case(scheme));
        let (name, scheme) = known
            .ok_or_else(|| unknown_name("URL scheme", scheme, SCHEMES.iter().map(|it| it.0)))?;
        let (authority, path) = split_authority(rest);
        // The host's own colons, in IPv6, are in brackets.
        let port = authority.rsplit(['@', ']']).next().and_then(|host| host.split_once(':'));
        let problem = if rest.contains(|it: char| it.is_whitespace() || it.is_control()) {
            "may not hold a space or a control character; write a space as %20"
        } else if path.contains('@') {
            // The password would be taken for a host and a path, and be sent there.
            "may not have @ after its host; in a password, write /, ? and # as %2F, %3F and %23, and elsewhere @ as %40"
        } else if matches!(scheme, Scheme::Tcp | Scheme::Udp) && authority.rfind('@') > Some(0) {
            // libavformat would ignore them, and put them in its log.
            "for MPEG-TS has no user or password"
        } else if authority.is_empty() || port.is_some_and(|(_, port)| port.parse::<u16>().is_err())
        {
            "needs a host, and any port must be a number up to 65535"
        } else {
            return Ok(Self { scheme, name, rest: rest.to_owned() });
        };
        Err(Error::invalid(format!("a URL {problem}")))
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (authority, path) = split_authority(&self.rest);
        let host = authority.rsplit('@').next().unwrap_or_default();
        let plain = path.split(['?', '#', '=', ';', ':']).next().unwrap_or_default();
        write!(f, "{}://{host}{plain}{}", self.name, if plain == path { "" } else { "…" })
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Url({self})")
    }
}
