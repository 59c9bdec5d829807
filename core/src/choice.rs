//! Enums that users name in text.

/// Whether two names are equal apart from letter case and `_` for `-`.
pub(crate) fn same_name(a: &str, b: &str) -> bool {
    let fold = |byte: u8| if byte == b'_' { b'-' } else { byte.to_ascii_lowercase() };
    a.bytes().map(fold).eq(b.bytes().map(fold))
}

/// `TraceFormat` as `trace format`, for messages.
pub(crate) fn words(type_name: &str) -> String {
    let spaced =
        type_name.chars().flat_map(|c| c.is_uppercase().then_some(' ').into_iter().chain([c]));
    spaced.skip(1).collect::<String>().to_lowercase()
}

/// Declares a fieldless enum with its public names. It gets `ALL`, `name()`, `Display`, a schema,
/// and `FromStr` and `Deserialize` that ignore letter case and suggest the nearest name.
macro_rules! choice {
    ($(#[$meta:meta])* $vis:vis enum $name:ident {
        $($(#[$variant_meta:meta])* $variant:ident = $text:literal,)+
    }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, schemars::JsonSchema)]
        $(#[$meta])*
        $vis enum $name {
            $($(#[$variant_meta])* #[serde(rename = $text)] $variant,)+
        }

        impl $name {
            /// Every value, in the order declared.
            $vis const ALL: &'static [Self] = &[$(Self::$variant),+];

            /// The name that users write.
            $vis const fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                let named = |value: &&Self| $crate::choice::same_name(value.name(), text.trim());
                Self::ALL.iter().find(named).copied().ok_or_else(|| {
                    let kind = $crate::choice::words(stringify!($name));
                    $crate::Error::unknown(&kind, text, Self::ALL.iter().map(|value| value.name()))
                })
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(
                deserializer: D,
            ) -> std::result::Result<Self, D::Error> {
                let text = <String as serde::Deserialize>::deserialize(deserializer)?;
                text.parse().map_err($crate::Error::into_serde)
            }
        }
    };
}
pub(crate) use choice;
