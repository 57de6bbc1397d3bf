"""What one machine asks of another over SSH."""

from msgspec import Struct

from backtrail.store.bundles import Header, Integer, Key, Name


class Request(Struct, tag=True, array_like=True):
    pass


class Hello(Request):
    """Answered with the machine's id. With `read`, the other side first reads its agents' files."""

    read: bool


class Compare(Request):
    digests: list[Integer]


class GetHeader(Request):
    key: Key


class GetParts(Request):
    key: Key
    names: list[Integer]


class HoldParts(Request):
    """Parts for the `Put` that follows, which might not fit in one message."""

    parts: dict[Integer, bytes]


class Put(Request):
    header: Header


class Finish(Request):
    pass


class GetStatus(Request):
    pass


class Differences(Struct):
    """The buckets whose digests differ, and the version of every session in those."""

    buckets: list[int]
    versions: list[tuple[Key, Integer]]


MachineId = Name
AnyRequest = Hello | Compare | GetHeader | GetParts | HoldParts | Put | Finish | GetStatus
