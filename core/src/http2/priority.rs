//! The value of a `priority` field or a PRIORITY_UPDATE frame (RFC 9218).

use super::headers::Headers;
use crate::urgency::Urgency;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Priority {
    pub(super) urgency: Urgency,
    pub(super) incremental: bool,
}

impl Priority {
    /// Applies the members of a structured dictionary. Unknown and invalid ones are ignored (4).
    pub(super) fn updated_by(mut self, value: &[u8]) -> Self {
        for member in members(value) {
            let item = member.split(|byte| *byte == b';').next();
            match item.unwrap_or_default().trim_ascii() {
                b"i" | b"i=?1" => self.incremental = true,
                b"i=?0" => self.incremental = false,
                [b'u', b'=', digit] => {
                    self.urgency = Urgency::new(digit.wrapping_sub(b'0')).unwrap_or(self.urgency);
                }
                _ => {}
            }
        }
        self
    }

    pub(super) fn encode(self) -> [u8; 9] {
        let mut value = *b"u=0, i=?0";
        value[2] += self.urgency.level();
        value[8] += u8::from(self.incremental);
        value
    }

    /// The request with this priority in its `priority` field. Members of other names stay.
    pub(super) fn written_into(self, request: &Headers) -> Headers {
        let (mut updated, mut value) = (Headers::new(), self.encode().to_vec());
        for field in request.iter() {
            if field.name != b"priority" {
                updated.push_copy(field.name, field.value, field.sensitive);
                continue;
            }
            for member in members(field.value).map(<[u8]>::trim_ascii) {
                let name = member.split(|byte| matches!(byte, b'=' | b';')).next();
                if !matches!(name, Some(b"u" | b"i" | b"")) {
                    value.extend([b", ", member].concat());
                }
            }
        }
        updated.with("priority", value)
    }
}

/// Splits at the commas that are outside strings.
fn members(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    let (mut quoted, mut escaped) = (false, false);
    value.split(move |byte| {
        quoted ^= *byte == b'"' && !escaped;
        escaped = quoted && !escaped && *byte == b'\\';
        *byte == b',' && !quoted
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_valid_members_count() {
        for (value, level, incremental) in [
            ("", 3, false),
            ("u=0", 0, false),
            ("i, u=7;x=1", 7, true),
            ("u=8, i=1, U=1, u=-1", 3, false),
            ("u=1,u=5,i=?1,i=?0", 5, false),
            (r#"u=2, x="a\",u=6,i,", y"#, 2, false),
        ] {
            let parsed = Priority::default().updated_by(value.as_bytes());
            assert_eq!(
                (parsed.urgency.level(), parsed.incremental),
                (level, incremental),
                "{value}"
            );
            assert_eq!(Priority::default().updated_by(&parsed.encode()), parsed);
        }
    }
}
