//! Links between pages lead somewhere, and the README leads to every page.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::support::{Folder, checkout};

/// The destination of each link and picture on `page`, apart from those on the web.
fn local_links(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    Parser::new_ext(&text, Options::ENABLE_TABLES)
        .filter_map(|event| match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                Some(dest_url.to_string())
            }
            _ => None,
        })
        .filter(|link| !link.contains("://"))
        .collect()
}

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let is_kept = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
    let hyphenated = heading.to_lowercase().replace(' ', "-");
    hyphenated.chars().filter(|&c| is_kept(c)).collect()
}

fn anchors(page: &Path) -> Vec<String> {
    let mut anchors = Vec::new();
    let mut heading = String::new();
    for event in Parser::new(&fs::read_to_string(page).unwrap()) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(words) | Event::Code(words) => heading += &words,
            Event::End(TagEnd::Heading(_)) => anchors.push(anchor(&heading)),
            _ => {}
        }
    }
    anchors
}

fn leads_somewhere(page: &Path, link: &str) -> bool {
    let (file, heading) = link.split_once('#').unwrap_or((link, ""));
    let destination = if file.is_empty() {
        page.to_path_buf()
    } else {
        page.parent().unwrap().join(file)
    };
    destination.exists()
        && (heading.is_empty() || anchors(&destination).iter().any(|known| known == heading))
}

fn broken_links(page: &Path) -> Vec<String> {
    let mut links = local_links(page);
    links.retain(|link| !leads_somewhere(page, link));
    links
}

fn pages_under_docs() -> Vec<PathBuf> {
    let entries = checkout().join("docs").read_dir().unwrap();
    entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"))
        .collect()
}

#[test]
fn every_link_resolves() {
    let mut broken = Vec::new();
    for page in [pages_under_docs(), vec![checkout().join("README.md")]].concat() {
        for link in broken_links(&page) {
            broken.push(format!("{}: {link}", page.display()));
        }
    }
    assert!(broken.is_empty(), "these lead nowhere: {broken:#?}");
}

#[test]
fn a_missing_page_heading_or_picture_is_noticed() {
    let folder = Folder::empty();
    folder.write("other.md", "# C and C++\n\n## Writing `behaves_as`\n");
    folder.write(
        "page.md",
        "# Top\n\n\
         [a](#top) [b](other.md#c-and-c) [c](other.md#writing-behaves_as) [d](#bottom)\n\n\
         | [e](gone.md) | [f](other.md#top) |\n|---|---|\n\n\
         ![g](gone.png)\n",
    );
    assert_eq!(
        broken_links(&folder.path("page.md")),
        ["#bottom", "gone.md", "other.md#top", "gone.png"]
    );
}

#[test]
fn the_readme_links_to_every_page() {
    let links = local_links(&checkout().join("README.md"));
    let mut unlisted = pages_under_docs();
    unlisted.retain(|page| !links.iter().any(|link| checkout().join(link) == *page));
    assert!(unlisted.is_empty(), "the README lacks {unlisted:#?}");
}
