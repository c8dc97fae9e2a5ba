//! The kinds of tokens and nodes. The tree is flat where it can be, because building it is most of a check's time.

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum SyntaxKind { $($(#[$doc])* $kind),* }

        const KINDS: &[SyntaxKind] = &[$(SyntaxKind::$kind),*];
    };
}

kinds! {
    /// Spaces and tabs.
    Blank,
    /// One line end and the indentation after it.
    Newline,
    Comment,
    Bom,

    LParen,
    RParen,
    LBracket,
    RBracket,
    LBrace,
    RBrace,
    Comma,
    Colon,
    Equals,
    Arrow,
    PropertiesKeyword,
    /// `%x`. It defines a value as a child of a `Block`, or of an `Op` before the `OpName`; elsewhere it uses one.
    Value,
    /// `^bb0`: a block's label, or as a child of an `Op` a successor.
    Label,
    OpName,
    Key,
    /// `!name<parameters>`
    Type,
    /// `#attr<name>`
    AttrName,
    String,
    /// With its suffix: `1:i64`.
    Number,
    Bool,
    Symbol,
    /// Only from [`crate::parse_coarse`]: names and types of a header with the signs between them, as one token.
    Phrase,
    /// The same for ops in a row that have no attributes or regions, with the line ends before and after them.
    PlainOps,
    /// Text that fits nowhere.
    Junk,

    Root,
    /// Results, name, operands, successors, `Properties`, `Dict`, result types and `Region`s, as direct children.
    Op,
    Properties,
    Dict,
    Entry,
    List,
    /// `#attr<name>("payload")`
    DialectAttr,
    Region,
    /// Label, arguments with their types, and `Op`s, as direct children.
    Block,
    /// The rest of a header from its first mistake on; empty if something is missing. Its `Op` or `Block` is broken.
    Error,
}

impl SyntaxKind {
    #[inline]
    pub fn is_trivia(self) -> bool {
        self <= SyntaxKind::Bom
    }
}

impl From<SyntaxKind> for rowan::SyntaxKind {
    #[inline]
    fn from(kind: SyntaxKind) -> Self {
        rowan::SyntaxKind(kind as u16)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Choir {}

impl rowan::Language for Choir {
    type Kind = SyntaxKind;

    #[inline]
    fn kind_from_raw(raw: rowan::SyntaxKind) -> SyntaxKind {
        KINDS[usize::from(raw.0)]
    }

    fn kind_to_raw(kind: SyntaxKind) -> rowan::SyntaxKind {
        kind.into()
    }
}

pub type SyntaxNode = rowan::SyntaxNode<Choir>;
pub type SyntaxToken = rowan::SyntaxToken<Choir>;
