//! Further tabs of the report, written in Rust as static HTML. `styles/content.css` has the classes for them.

use crate::report::shared::visible;

/// A tab with an address of its own, which is made from its title.
pub struct Page {
    /// Plain text of a word or two.
    pub title: String,
    /// Plain text of one line, which the summary shows with a link to the tab.
    pub headline: String,
    /// Whether the tab and its headline are marked as a failure.
    pub has_failure: bool,
    /// Markup, in which every piece of the user's text has been through [`escape`].
    pub html: String,
}

/// Makes `text` safe between tags and in a quoted attribute, in HTML and in SVG.
pub fn escape(text: &str) -> String {
    quick_xml::escape::escape(visible(text)).into_owned()
}

/// A command or a piece of a file, to which `scripts/copying.js` adds a button that copies it.
pub fn copyable(text: &str) -> String {
    format!("<pre data-copyable>{}</pre>", escape(text))
}

/// A table of plain text, whose first row is its heading. It scrolls sideways if it must.
pub fn table(rows: &[Vec<String>]) -> String {
    let mut html = String::from(r#"<div class="scrolls"><table class="numbers">"#);
    for (position, row) in rows.iter().enumerate() {
        let tag = if position == 0 { "th" } else { "td" };
        html += "<tr>";
        for cell in row {
            html += &format!("<{tag}>{}</{tag}>", escape(cell));
        }
        html += "</tr>";
    }
    html + "</table></div>"
}

impl Page {
    pub(super) fn section(&self) -> String {
        format!(
            r#"<section class="page" hidden data-title="{}" data-headline="{}" data-has-failure="{}">{}</section>"#,
            escape(&self.title),
            escape(&self.headline),
            self.has_failure,
            self.html
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_leave_an_element_or_an_attribute() {
        assert_eq!(
            escape("<a b='c' d=\"e\">&\u{1b}"),
            "&lt;a b=&apos;c&apos; d=&quot;e&quot;&gt;&amp;\\u{1b}"
        );
    }
}
