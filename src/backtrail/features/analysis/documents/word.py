"""The paragraphs of a `.docx`, streamed, so that a small zip cannot unpack into all of memory."""

import io
import zipfile
import zlib
from xml.parsers import expat

from backtrail.errors import InputError

MAX_UNPACKED_BYTES = 128 << 20
_BODY = "word/document.xml"
_CHARACTERS = {"br": "\n", "cr": "\n", "tab": "\t", "noBreakHyphen": "-"}
# Tab stops, the second copy of a drawing, and text that a tracked change moved elsewhere.
_NOT_TEXT = frozenset({"pPr", "Fallback", "moveFrom"})


def read_paragraphs(content: bytes) -> list[str]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if _BODY not in archive.namelist():
                raise InputError("it is a zip archive but not a Word document. Export it as .docx or .txt.")
            if archive.getinfo(_BODY).file_size > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MB. Save it as .txt."
                )
            reader = _Reader()
            with archive.open(_BODY) as body:
                reader.parser.ParseFile(body)
            return reader.paragraphs
    except (zipfile.BadZipFile, zlib.error, expat.ExpatError, EOFError, RuntimeError, ValueError) as error:
        raise InputError(f"it is a damaged Word document ({error}). Download or export it again.") from None


class _Reader:
    def __init__(self) -> None:
        self.paragraphs: list[str] = []
        self._parts: list[str] = []
        self._skipping = 0
        self._in_text = False
        self.parser = expat.ParserCreate(namespace_separator=" ")
        self.parser.buffer_text = True
        self.parser.StartDoctypeDeclHandler = self._refuse
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.CharacterDataHandler = self._text

    @staticmethod
    def _refuse(*_: object) -> None:
        raise InputError("its XML has a DTD, which Word never writes. Export it again as .docx or .txt.")

    def _start(self, qualified: str, _attributes: dict[str, str]) -> None:
        name = qualified.rpartition(" ")[2]
        if self._skipping or name in _NOT_TEXT:
            self._skipping += 1
        elif name == "t":
            self._in_text = True
        elif name in _CHARACTERS:
            self._parts.append(_CHARACTERS[name])

    def _end(self, qualified: str) -> None:
        self._in_text = False
        if self._skipping:
            self._skipping -= 1
        elif qualified.endswith(" p"):
            self.paragraphs.append("".join(self._parts).replace("\r", ""))
            self._parts = []

    def _text(self, text: str) -> None:
        if self._in_text:
            self._parts.append(text)
