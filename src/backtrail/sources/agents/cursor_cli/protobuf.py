"""Just enough of the Protocol Buffers wire format to read messages that have no published schema."""

_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_LONGEST_VARINT = 10


class Message:
    """Fields by number. Reading stops at the first thing that is not well formed."""

    def __init__(self, data: bytes) -> None:
        self._fields: dict[int, list[bytes | int]] = {}
        position = 0
        try:
            while position < len(data):
                tag, position = _varint(data, position)
                value, position = _value(data, position, tag & 7)
                self._fields.setdefault(tag >> 3, []).append(value)
        except ValueError:
            pass

    def __contains__(self, number: int) -> bool:
        return number in self._fields

    def repeated(self, number: int) -> list[bytes]:
        return [value for value in self._fields.get(number, ()) if isinstance(value, bytes)]

    def content(self, number: int) -> bytes:
        return values[-1] if (values := self.repeated(number)) else b""

    def text(self, number: int) -> str:
        return self.content(number).decode("utf-8", "replace")

    def number(self, number: int) -> int | None:
        return next((v for v in reversed(self._fields.get(number, [])) if isinstance(v, int)), None)


def _value(data: bytes, position: int, wire_type: int) -> tuple[bytes | int, int]:
    if wire_type == _VARINT:
        return _varint(data, position)
    if wire_type == _LENGTH_DELIMITED:
        size, position = _varint(data, position)
    elif wire_type in _FIXED_SIZES:
        size = _FIXED_SIZES[wire_type]
    else:
        raise ValueError("unknown wire type")
    if position + size > len(data):
        raise ValueError("a value runs past the end")
    content = data[position : position + size]
    return content if wire_type == _LENGTH_DELIMITED else int.from_bytes(content, "little"), position + size


def _varint(data: bytes, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[position : position + _LONGEST_VARINT]):
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, position + index + 1
    raise ValueError("a number runs past the end")
