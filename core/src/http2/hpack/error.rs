//! The rules that a header block can break.

/// Why a block cannot be decoded. Each one is a COMPRESSION_ERROR of the connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum DecodeError {
    #[error("the header block ends inside a field or a table size update (RFC 9113, 4.3)")]
    Truncated,
    #[error("an HPACK integer is longer than 32 bits (RFC 7541, 5.1)")]
    IntegerOverflow,
    #[error("an indexed field has HPACK index 0 (RFC 7541, 6.1)")]
    IndexZero,
    #[error("an HPACK index is past the end of the table (RFC 7541, 2.3.3)")]
    IndexPastEnd,
    #[error("a Huffman string contains the EOS symbol (RFC 7541, 5.2)")]
    HuffmanEos,
    #[error("a Huffman string has more than 7 bits of padding (RFC 7541, 5.2)")]
    HuffmanPaddingTooLong,
    #[error("the padding of a Huffman string is not all ones (RFC 7541, 5.2)")]
    HuffmanPaddingNotOnes,
    #[error("an HPACK table size update exceeds SETTINGS_HEADER_TABLE_SIZE (RFC 7541, 6.3)")]
    SizeUpdateOverLimit,
    #[error("an HPACK table size update follows a field (RFC 7541, 4.2)")]
    SizeUpdateAfterField,
    #[error(
        "the header block does not begin with the table size update that a cut of \
         SETTINGS_HEADER_TABLE_SIZE requires (RFC 7541, 4.2)"
    )]
    SizeUpdateMissing,
}
