//! Where another machine can get this version of driftcheck.

use std::path::Path;
use std::process::Command;

use driftcheck::internals::document::Source;
use driftcheck::internals::suite::toml_string;
use driftcheck_engine::drivers::toolchain::first_line;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Registry,
    Git { url: String, commit: Option<String> },
}

impl Origin {
    /// Reads `URL` or `URL#COMMIT`.
    pub fn from_argument(text: &str) -> Result<Self, String> {
        let (url, commit) = match text.split_once('#') {
            Some((url, commit)) => (url, Some(commit.to_string())),
            None => (text, None),
        };
        if !url.contains("://") || commit.as_deref() == Some("") {
            return Err("give a URL with its scheme, and `#COMMIT` after it to pin one".into());
        }
        let url = url.to_string();
        Ok(Self::Git { url, commit })
    }

    /// Where this command came from. `None` if that was only a folder on this machine.
    pub fn of_this_command() -> Option<Self> {
        Self::of_installation().or_else(|| Self::of_checkout(Path::new(env!("CARGO_MANIFEST_DIR"))))
    }

    /// A released command was told at its build. Otherwise, `cargo install` lists what it
    /// installed, and from where, beside its `bin` folder.
    pub fn of_installation() -> Option<Self> {
        if let Some(released) = option_env!("DRIFTCHECK_RELEASED_FROM") {
            return Self::from_argument(released).ok();
        }
        let command = std::env::current_exe().ok()?;
        let list = command.parent()?.with_file_name(".crates.toml");
        let source = Source::read(&list, list.display()).ok()?;
        let origin = source.parse(|top| {
            let packages = top.require("v1")?.entries()?;
            Ok(packages
                .iter()
                .find_map(|package| Self::of_package(package.key())))
        });
        origin.ok()?
    }

    /// Takes a line such as `driftcheck-cli 0.1.0 (git+URL?branch=main#COMMIT)`.
    fn of_package(id: &str) -> Option<Self> {
        let source = id.strip_prefix(&format!("driftcheck-cli {VERSION} ("))?;
        match source.strip_suffix(')')?.split_once('+')? {
            ("registry" | "sparse", _) => Some(Self::Registry),
            ("git", address) => {
                let (url, commit) = address.split_once('#')?;
                Self::of_remote(url.split('?').next()?, commit)
            }
            _ => None,
        }
    }

    fn of_checkout(source: &Path) -> Option<Self> {
        let git = |words: &[&str]| first_line(Command::new("git").current_dir(source).args(words));
        // An unpacked package may lie inside a repository that has nothing to do with it.
        git(&["ls-files", "Cargo.toml"])?;
        let url = git(&["config", "remote.origin.url"])?;
        Self::of_remote(&url, &git(&["rev-parse", "HEAD"])?)
    }

    /// CI has none of the user's keys, so this takes HTTPS in place of SSH. It drops any user's name
    /// and password, which must not be committed.
    fn of_remote(url: &str, commit: &str) -> Option<Self> {
        let (scheme, host, path) = match url.split_once("://") {
            Some((scheme, rest)) => {
                let (host, path) = rest.split_once('/')?;
                (scheme, host, path)
            }
            // Git reads `user@host:path` as SSH, and anything else as a folder.
            None => {
                let (host, path) = url
                    .split_once(':')
                    .filter(|halves| !halves.0.contains('/'))?;
                ("ssh", host, path)
            }
        };
        let host = host.rsplit('@').next()?;
        let url = match scheme {
            "file" => return None,
            "ssh" => format!("https://{}/{path}", host.split(':').next()?),
            _ => format!("{scheme}://{host}/{path}"),
        };
        let commit = Some(commit.to_string());
        Some(Self::Git { url, commit })
    }

    /// The library as a dependency in Cargo.toml.
    pub fn dependency(&self) -> String {
        library_from(&match self {
            Self::Registry => format!("version = \"={VERSION}\""),
            Self::Git { url, commit: None } => format!("git = {}", toml_string(url)),
            Self::Git {
                url,
                commit: Some(commit),
            } => {
                format!("git = {}, rev = {}", toml_string(url), toml_string(commit))
            }
        })
    }
}

/// A dependency on the library, given the keys that say where it is.
pub fn library_from(source: &str) -> String {
    format!("{{ {source}, default-features = false }}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(url: &str) -> Option<Origin> {
        Origin::from_argument(url).ok()
    }

    #[test]
    fn a_remote_loses_its_credentials_and_a_folder_is_no_origin() {
        for url in [
            "https://example.com/a/b.git",
            "https://me:secret@example.com/a/b.git",
            "ssh://git@example.com:22/a/b.git",
            "git@example.com:a/b.git",
        ] {
            let expected = at("https://example.com/a/b.git#1f");
            assert_eq!(Origin::of_remote(url, "1f"), expected, "{url}");
        }
        for url in ["/home/me/b.git", "../a:b", "file:///home/me/b.git"] {
            assert_eq!(Origin::of_remote(url, "1f"), None, "{url}");
        }
    }

    #[test]
    fn cargos_list_of_installed_packages_gives_the_origin() {
        let of = |source| Origin::of_package(&format!("driftcheck-cli {VERSION} ({source})"));
        assert_eq!(of("registry+https://example.com/i"), Some(Origin::Registry));
        assert_eq!(
            of("git+https://example.com/b?branch=main#1f"),
            at("https://example.com/b#1f")
        );
        assert_eq!(of("path+file:///home/me/b"), None);
        assert_eq!(Origin::of_package("other 1.0.0 (registry+a://b)"), None);
    }

    #[test]
    fn a_checkout_gives_its_remote_only_if_it_tracks_the_source() {
        let folder = tempfile::tempdir().unwrap();
        let git = |words: &str| {
            let mut git = Command::new("git");
            git.args(["-c", "user.name=a", "-c", "user.email=a@example.com"]);
            first_line(git.current_dir(&folder).args(words.split(' ')))
        };
        std::fs::write(folder.path().join("Cargo.toml"), "").unwrap();
        git("init");
        git("remote add origin https://example.com/b");
        git("commit --no-gpg-sign --allow-empty -m first");
        assert_eq!(Origin::of_checkout(folder.path()), None);

        git("add Cargo.toml");
        let commit = git("rev-parse HEAD").unwrap();
        let expected = at(&format!("https://example.com/b#{commit}"));
        assert_eq!(Origin::of_checkout(folder.path()), expected);
    }
}
