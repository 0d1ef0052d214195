//! Reads a Postgres URL as libpq does. Each option is honoured or refused by name.
//!
//! sqlx skips an option that it does not know, so a misspelt `sslmode` would mean plain text.

use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};

use crate::pomdp::nearest;

const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Options that sqlx honours as they are.
const PASSED_ON: [&str; 13] = [
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "application_name",
    "options",
    "statement-cache-capacity",
    "sslcert",
    "ssl-cert",
    "sslkey",
    "ssl-key",
];
/// Options that are read here.
const READ_HERE: [&str; 4] = ["sslmode", "sslrootcert", "ssl", "connect_timeout"];
/// Options of which only some values describe what Medusa does.
const FIXED: [(&str, &[&str]); 7] = [
    ("target_session_attrs", &["read-write", "primary", "any"]),
    ("channel_binding", &["prefer", "disable"]),
    ("gssencmode", &["prefer", "disable"]),
    ("sslnegotiation", &["postgres"]),
    ("ssl_min_protocol_version", &["TLSv1.2", "TLSv1.1", "TLSv1"]),
    ("client_encoding", &["UTF8", "UTF-8"]),
    ("load_balance_hosts", &["disable"]),
];
/// libpq's variables that bear on which server is trusted, and the options that they stand in for.
const VARIABLES: [(&str, &str); 12] = [
    ("PGSSLMODE", "sslmode"),
    ("PGSSLROOTCERT", "sslrootcert"),
    ("PGCONNECT_TIMEOUT", "connect_timeout"),
    ("PGTARGETSESSIONATTRS", "target_session_attrs"),
    ("PGCHANNELBINDING", "channel_binding"),
    ("PGGSSENCMODE", "gssencmode"),
    ("PGSSLMINPROTOCOLVERSION", "ssl_min_protocol_version"),
    ("PGREQUIRESSL", "requiressl"),
    ("PGREQUIREAUTH", "require_auth"),
    ("PGREQUIREPEER", "requirepeer"),
    ("PGSSLCRL", "sslcrl"),
    ("PGSSLCRLDIR", "sslcrldir"),
];

#[derive(Debug)]
pub struct Target {
    /// In the order in which to try them.
    pub hosts: Vec<PgConnectOptions>,
    /// For each host.
    pub connect_timeout: Duration,
}

#[derive(Default)]
struct Settings {
    /// The query string for sqlx.
    passed_on: String,
    ssl_mode: Option<PgSslMode>,
    root_certificate: Option<String>,
    connect_timeout: Option<Duration>,
}

/// `variable` looks a name up in the environment. No error quotes a value, since one may be a password.
pub fn parse(url: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Target, String> {
    if url.contains('#') {
        return Err("the URL has a #, which would hide all that follows it; write it as %23".into());
    }
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let options: Vec<_> = query.split('&').filter(|option| !option.is_empty()).map(decode).collect::<Result<_, _>>()?;
    let is_in_url = |wanted: &str| options.iter().any(|(name, _)| name == wanted);
    let mut settings = Settings::default();
    for (variable_name, name) in VARIABLES.into_iter().filter(|(_, name)| !is_in_url(name)) {
        if let Some(value) = variable(variable_name).filter(|value| !value.is_empty()) {
            settings.set(name, &value).map_err(|cause| format!("{variable_name}: {cause}"))?;
        }
    }
    options.iter().try_for_each(|(name, value)| settings.set(name, value))?;
    let (ssl_mode, root_certificate) = settings.tls(is_in_url("sslrootcert"), variable("HOME"))?;

    let rest = address.split_once("://").map_or(address, |(_, rest)| rest);
    let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
    let (login, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
    let for_host = |host: &str| {
        let url = format!("postgres://{login}{host}/{database}?{}", settings.passed_on);
        let mut options = url.parse::<PgConnectOptions>().map_err(|error| error.to_string())?;
        if options.get_application_name().is_none() {
            options = options.application_name("medusa");
        }
        options = match &root_certificate {
            Some(file) => options.ssl_root_cert(file),
            // No more than the system's own authorities, whatever PGSSLROOTCERT says.
            None => options.ssl_root_cert_from_pem(Vec::new()),
        };
        Ok(options.ssl_mode(ssl_mode).disable_statement_logging())
    };
    let hosts = hosts.split(',').map(for_host).collect::<Result<_, String>>()?;
    Ok(Target { hosts, connect_timeout: settings.connect_timeout.unwrap_or(DEFAULT_CONNECT_TIMEOUT) })
}

fn decode(option: &str) -> Result<(String, String), String> {
    // A + stands for a space, as sqlx has it.
    let text = |part: &str| Some(percent_decode_str(&part.replace('+', " ")).decode_utf8().ok()?.into_owned());
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.[]".contains(c));
    let pair =
        option.split_once('=').and_then(|(name, value)| text(name).filter(|name| is_name(name)).zip(text(value)));
    pair.ok_or_else(|| "each option in the URL must be NAME=VALUE; in a password, write ? as %3F and & as %26".into())
}

impl Settings {
    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        match name {
            "sslmode" | "ssl-mode" => {
                let modes = "disable, allow, prefer, require, verify-ca or verify-full";
                self.ssl_mode = Some(value.parse().map_err(|_| format!("sslmode must be {modes}"))?);
            }
            // JDBC's spelling, which libpq takes too. It never weakens a mode that is given.
            "ssl" if value == "true" => {
                let verifies = |mode: &PgSslMode| matches!(mode, PgSslMode::VerifyCa | PgSslMode::VerifyFull);
                self.ssl_mode = self.ssl_mode.filter(verifies).or(Some(PgSslMode::Require));
            }
            "ssl" => return Err("the option ssl can only be true; use sslmode".into()),
            "sslrootcert" | "ssl-root-cert" | "ssl-ca" => self.root_certificate = Some(value.into()),
            "connect_timeout" => {
                let seconds: u32 = value.parse().map_err(|_| "connect_timeout must be a whole number of seconds")?;
                self.connect_timeout = Some(Duration::from_secs(if seconds == 0 { u32::MAX } else { seconds }.into()));
            }
            "host" | "hostaddr" | "port" if value.contains(',') => {
                return Err(format!(
                    "the option {name} takes one value; list several as postgres://HOST:PORT,HOST:PORT/NAME"
                ));
            }
            _ if PASSED_ON.contains(&name) || name.starts_with("options[") && name.ends_with(']') => {
                self.passed_on += &format!("{name}={}&", utf8_percent_encode(value, NON_ALPHANUMERIC));
            }
            _ => return check_fixed(name, value),
        }
        Ok(())
    }

    /// The mode, and the file of authorities to trust.
    fn tls(&self, root_is_in_url: bool, home: Option<String>) -> Result<(PgSslMode, Option<String>), String> {
        use PgSslMode::{Allow, Prefer, Require, VerifyCa, VerifyFull};
        if self.root_certificate.as_deref() == Some("system") {
            return match self.ssl_mode {
                None | Some(VerifyFull) => Ok((VerifyFull, None)),
                Some(_) => Err("sslrootcert=system goes only with sslmode=verify-full".into()),
            };
        }
        let usual = || {
            home.map(|home| format!("{home}/.postgresql/root.crt")).filter(|file| std::path::Path::new(file).exists())
        };
        let file = self.root_certificate.clone().filter(|file| !file.is_empty()).or_else(usual);
        let mode = match self.ssl_mode {
            Some(Require) if file.is_some() => VerifyCa,
            None if root_is_in_url && file.is_some() => VerifyCa,
            // sqlx would never try TLS under `allow`.
            None | Some(Allow) => Prefer,
            Some(mode) => mode,
        };
        Ok((mode, file))
    }
}

fn check_fixed(name: &str, value: &str) -> Result<(), String> {
    match FIXED.iter().find(|fixed| fixed.0 == name) {
        Some((_, values)) if values.iter().any(|allowed| allowed.eq_ignore_ascii_case(value)) => Ok(()),
        Some(("channel_binding", _)) => {
            Err("channel_binding is not supported, so it cannot be required; use sslmode=verify-full in its place"
                .into())
        }
        Some((_, values)) => Err(format!("the option {name} can only be {}", values.join(" or "))),
        None => {
            let near = nearest(name, READ_HERE.into_iter().chain(PASSED_ON).chain(FIXED.map(|fixed| fixed.0)));
            let hint = near.map(|near| format!("; did you mean {near}?")).unwrap_or_default();
            Err(format!("the option {name} is not supported{hint}"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mode(query: &str, variables: &[(&str, &str)]) -> Result<String, String> {
        let variable = |name: &str| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into());
        let target = parse(&format!("postgres://ann:hunter2@db/medusa?{query}"), variable)?;
        Ok(format!("{:?}", target.hosts[0].get_ssl_mode()))
    }

    #[test]
    fn each_way_to_ask_for_tls_gets_it() {
        for (query, expected) in [
            ("", "Prefer"),
            ("sslmode=allow", "Prefer"),
            ("ssl=true", "Require"),
            ("sslmode=verify-full&ssl=true", "VerifyFull"),
            ("sslmode=require&sslrootcert=ca.crt", "VerifyCa"),
            ("sslrootcert=ca.crt", "VerifyCa"),
            ("sslrootcert=system", "VerifyFull"),
        ] {
            assert_eq!(mode(query, &[]).unwrap(), expected, "{query}");
        }
        assert_eq!(mode("sslmode=require", &[("PGSSLROOTCERT", "ca.crt")]).unwrap(), "VerifyCa");
        assert_eq!(mode("sslmode=disable", &[("PGSSLMODE", "bogus")]).unwrap(), "Disable");
    }

    #[test]
    fn what_cannot_be_honoured_is_refused_by_name() {
        for (query, variables, words) in [
            ("sslMode=verify-full", &[][..], "sslMode is not supported; did you mean sslmode?"),
            ("channel_binding=require", &[], "channel_binding"),
            ("target_session_attrs=standby", &[], "target_session_attrs can only be"),
            ("host=a,b", &[], "HOST:PORT,HOST:PORT"),
            ("password=hunter2#&sslmode=require", &[], "%23"),
            ("password=a&hunter2", &[], "NAME=VALUE"),
            ("", &[("PGSSLMODE", "verify_full")], "PGSSLMODE: sslmode must be"),
            ("", &[("PGCHANNELBINDING", "require")], "PGCHANNELBINDING"),
        ] {
            let cause = mode(query, variables).unwrap_err();
            assert!(cause.contains(words) && !cause.contains("hunter2"), "{cause}");
        }
    }

    #[test]
    fn several_hosts_share_the_rest_of_the_url() {
        let target =
            parse("postgresql://ann:a,b@one:5433,[::1]:5434/lab?application_name=a%26b&connect_timeout=1", |_| None)
                .unwrap();
        let ports: Vec<_> = target.hosts.iter().map(PgConnectOptions::get_port).collect();
        assert_eq!((ports, target.connect_timeout.as_secs()), (vec![5433, 5434], 1));
        let last = &target.hosts[1];
        assert_eq!(
            (last.get_username(), last.get_database(), last.get_application_name()),
            ("ann", Some("lab"), Some("a&b"))
        );
    }
}
