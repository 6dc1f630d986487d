//! HTML, SVG and XML in which a user's text can only be text.

use std::borrow::Cow;
use std::fmt;

/// Text with tags. Only [`markup!`](crate::markup!) makes it, and that escapes all other parts.
#[derive(Clone, Debug, Default)]
pub struct Markup(String);

/// As `format!`, but each part is escaped unless it is markup already. Attributes need quotes.
#[macro_export]
macro_rules! markup {
    ($template:literal $(, $part:expr)* $(,)?) => {
        // `concat!` keeps the template from capturing a variable, which would not be escaped.
        $crate::Markup::of_template(format!(concat!($template) $(, $crate::Content::escaped(&$part))*))
    };
}

pub trait Content {
    fn escaped(&self) -> Cow<'_, str>;
}

impl Markup {
    #[doc(hidden)]
    pub fn of_template(text: String) -> Markup {
        Markup(text)
    }

    /// For a style sheet or a script of the program's own.
    pub fn built_in(text: &'static str) -> Markup {
        Markup(text.into())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Content for Markup {
    fn escaped(&self) -> Cow<'_, str> {
        Cow::Borrowed(&self.0)
    }
}

impl Content for str {
    fn escaped(&self) -> Cow<'_, str> {
        pnc_formats::escaped(self)
    }
}

impl Content for String {
    fn escaped(&self) -> Cow<'_, str> {
        self.as_str().escaped()
    }
}

impl Content for usize {
    fn escaped(&self) -> Cow<'_, str> {
        self.to_string().into()
    }
}

/// A coordinate.
impl Content for f64 {
    fn escaped(&self) -> Cow<'_, str> {
        ((self * 10.0).round() / 10.0).to_string().into()
    }
}

impl<T: Content> Content for Option<T> {
    fn escaped(&self) -> Cow<'_, str> {
        self.as_ref().map_or_else(Cow::default, T::escaped)
    }
}

impl<T: Content + ?Sized> Content for &T {
    fn escaped(&self) -> Cow<'_, str> {
        T::escaped(self)
    }
}

impl std::ops::AddAssign for Markup {
    fn add_assign(&mut self, more: Markup) {
        self.0 += &more.0;
    }
}

impl FromIterator<Markup> for Markup {
    fn from_iter<I: IntoIterator<Item = Markup>>(parts: I) -> Markup {
        Markup(parts.into_iter().map(|part| part.0).collect())
    }
}

impl fmt::Display for Markup {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// A whole web page. It loads nothing, but for what `allowed` adds to its security policy.
pub fn page(title: &str, allowed: &str, body: &Markup) -> String {
    let page = markup!(
        r#"<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:; {}">
<link rel="icon" href="data:,">
<title>{}</title>
<style>
{}</style>
{}
</html>
"#,
        allowed,
        title,
        Markup::built_in(include_str!("page.css")),
        body
    );
    page.0
}
