//! Source text, positions in it, and the one diagnostic type that every renderer reads.

mod code;
mod decode;
mod diagnostic;
mod file;
mod text;

pub use code::Code;
pub use decode::{Decoded, not_utf8};
pub use diagnostic::{Diagnostic, Fix, Label, Severity, abridged, closest, counted, distinct};
pub use file::{read_file, read_text};
pub use text::{Located, SourceFile, Sources, Span, UnitId};

/// Declares a type for one kind of index, so that mixing two kinds does not compile.
#[macro_export]
macro_rules! index_type {
    ($(#[$doc:meta])* $visibility:vis $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $name(pub u32);

        #[allow(dead_code, reason = "not every kind of index needs every helper")]
        impl $name {
            #[inline]
            pub fn at(index: usize) -> Self {
                Self(u32::try_from(index).expect("sizes are limited to fit 32 bits"))
            }

            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }

            /// The first `count` indices.
            pub fn up_to(count: usize) -> impl DoubleEndedIterator<Item = Self> + Clone {
                (0..count).map(Self::at)
            }
        }
    };
}
