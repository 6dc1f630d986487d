//! The code of each kind of diagnostic. `docs/diagnostics.md` explains every one.

macro_rules! codes {
    ($($variant:ident = $name:literal $gist:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Code { $($variant,)* }

        impl Code {
            pub const ALL: &[Code] = &[$(Code::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Code::$variant => $name,)* }
            }

            /// What to write under the text that a diagnostic points at, if it has no label of its own there.
            pub fn gist(self) -> &'static str {
                match self { $(Code::$variant => $gist,)* }
            }
        }
    };
}

codes! {
    Syntax = "E0001" "not expected",
    Misplaced = "E0002" "out of place",
    Unreadable = "E0003" "cannot be read",
    ImportCycle = "E0004" "this closes the cycle",
    Usage = "E0005" "not understood",
    Limit = "E0006" "past the limit",

    UnknownName = "E0101" "not found",
    Duplicate = "E0102" "declared again",
    Ambiguous = "E0103" "which one?",
    WrongKind = "E0104" "the wrong kind of thing",
    Private = "E0105" "not `pub`",
    Capitals = "E0106" "change its first letter",
    Circular = "E0107" "needs itself",

    Mismatch = "E0201" "the wrong type",
    Arguments = "E0202" "the arguments do not fit",
    NoSuchOperation = "E0203" "not defined for this type",
    BadType = "E0204" "not a type that can be used",
    NotConstant = "E0205" "not known at compile time",
    Evaluation = "E0206" "has no valid value",
    Rounding = "E0207" "rounded which way?",
    Interface = "E0208" "does not fit the interface",
    Table = "E0209" "in this table",

    Fusion = "E0301" "cannot be fused",
    MarkingClash = "E0302" "which marking is meant?",
    Expansion = "E0303" "cannot be expanded",
    Removal = "E0304" "at odds with `remove`",
    Endless = "E0305" "nests without end",
    Variation = "E0306" "gives nothing to run",
    Timing = "E0307" "not a valid time",
    Link = "E0308" "in this link",
    Recursion = "E0309" "this call closes the circle",
    NoValue = "E0310" "may have no value",
    Signal = "E0311" "in this signal",
    Cells = "E0312" "not over cells",

    BadNet = "E0501" "ill-formed",
    UnsupportedNet = "E0502" "not supported",
    BadFormula = "E0503" "in this formula",

    Unused = "W0001" "never used",
    Unconnected = "W0002" "never assembled",
    NetDetail = "W0003" "in this part of the net",
    NothingSelected = "W0004" "no match",
    Promise = "W0005" "the contracts do not fit",
}
