//! Which bytes a field may have (RFC 9113, 8.2.1).

/// A token of RFC 9110, 5.6.2.
const TOKEN: u8 = 1;
/// A token with no capitals.
const NAME: u8 = 1 << 1;
pub(super) const SCHEME: u8 = 1 << 2;
pub(super) const AUTHORITY: u8 = 1 << 3;
pub(super) const PATH: u8 = 1 << 4;
const VALUE: u8 = 1 << 5;

/// For each byte, the kinds of text that it may be in.
static ALLOWED_IN: [u8; 256] = {
    let (mut table, mut index) = ([0; 256], 0);
    while index < table.len() {
        let byte = index as u8;
        let is_sign = matches!(byte, b'!' | b'#'..=b'\'' | b'*' | b'+' | b'-' | b'.' | b'^'..=b'`' | b'|' | b'~');
        let in_token = byte.is_ascii_alphanumeric() || is_sign;
        let in_scheme = byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
        let in_authority =
            byte.is_ascii_graphic() && !matches!(byte, b'@' | b'/' | b'?' | b'#' | b'\\');
        table[index] = (TOKEN * in_token as u8)
            | (NAME * (in_token && !byte.is_ascii_uppercase()) as u8)
            | (SCHEME * in_scheme as u8)
            | (AUTHORITY * in_authority as u8)
            | (PATH * !byte.is_ascii_whitespace() as u8)
            | (VALUE * (!byte.is_ascii_control() || byte == b'\t') as u8);
        index += 1;
    }
    table
};

#[inline]
pub(super) fn is_all(kind: u8, text: &[u8]) -> bool {
    text.iter()
        .fold(kind, |kinds, byte| kinds & ALLOWED_IN[usize::from(*byte)])
        != 0
}

pub(super) fn is_token(text: &[u8]) -> bool {
    !text.is_empty() && is_all(TOKEN, text)
}

/// Of a regular field.
#[inline]
pub(super) fn is_valid_name(name: &[u8]) -> bool {
    !name.is_empty() && is_all(NAME, name)
}

#[inline(always)]
pub(super) fn is_valid_value(value: &[u8]) -> bool {
    const LANE: usize = 16;
    // With no table and no early exit, a lane compiles to a few vector instructions.
    let is_control = |byte: &u8| (*byte < b' ' && *byte != b'\t') | (*byte == 0x7f);
    let has_control =
        |lane: &[u8; LANE]| lane.iter().fold(false, |any, byte| any | is_control(byte));
    let is_clean = match value.last_chunk() {
        Some(last) => !has_control(last) && !value.as_chunks().0.iter().any(has_control),
        None => is_all(VALUE, value),
    };
    // With no control character in it, only a blank can be at an edge.
    is_clean && !has_blank_edge(value)
}

/// The name of a pseudo-field is left to the rules of its message.
pub(super) fn is_valid_field(name: &[u8], value: &[u8]) -> bool {
    (name.starts_with(b":") || is_valid_name(name)) && is_valid_value(value)
}

/// A quick test for values that [`trim_blanks`] may change.
#[inline]
pub(super) fn has_blank_edge(value: &[u8]) -> bool {
    value
        .first()
        .min(value.last())
        .is_some_and(|byte| *byte <= b' ')
}

/// Unlike `trim_ascii` it leaves CR and LF, which have to stay errors.
#[cold]
pub(super) fn trim_blanks(mut value: &[u8]) -> &[u8] {
    while let [b' ' | b'\t', rest @ ..] | [rest @ .., b' ' | b'\t'] = value {
        value = rest;
    }
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_of_any_length_is_judged_by_each_of_its_bytes() {
        for len in 3..50 {
            for (place, byte) in
                (1..len - 1).flat_map(|place| (0..=255).map(move |byte| (place, byte)))
            {
                let mut value = alloc::vec![b'a'; len];
                value[place] = byte;
                assert_eq!(is_valid_value(&value), is_all(VALUE, &[byte]), "{value:?}");
            }
        }
    }
}
