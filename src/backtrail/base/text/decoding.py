"""Bytes to text, however an editor saved them."""

import codecs

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SNIFF_BYTES = 2048


def decode_text(content: bytes) -> str:
    """Read UTF-8, UTF-16, UTF-32 or cp1252, with any line ending turned into `\\n`."""
    text = _decode(content).lstrip("\ufeff").rstrip("\x1a")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _decode(content: bytes) -> str:
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return content.decode(encoding, "replace")
    head = content[:_SNIFF_BYTES]
    for zeros, encoding in ((head[1::2], "utf-16-le"), (head[0::2], "utf-16-be")):
        if zeros.count(0) > len(head) // 4:
            return content.decode(encoding, "replace")
    text = content.decode("utf-8", "replace")
    damaged = text.count("\ufffd") - content.count("\ufffd".encode())
    if not damaged:
        return text
    # cp1252 almost never forms valid UTF-8 sequences, so finding some means damaged UTF-8.
    sound = len(text) - len(text.encode("ascii", "ignore")) - damaged
    return text if sound >= damaged else content.decode("cp1252", "replace")
