"""Reads a DICOM header by comparing it with an earlier one, and taking only what differs.

The files of a series share nearly all their header bytes. Every byte outside the differing values
is checked against the earlier file, so the result is the same as that of a full parse.
"""

from bisect import bisect_right
from collections import deque
from typing import NamedTuple

import numpy as np
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from decnef.scanner.dicom.outline import Attributes, Element, Outline

_KEPT_TEMPLATES = 3
_COMPARED_AT_ONCE = 4096


class _Step(NamedTuple):
    """Bytes that must be equal, from `start` in the template; then an element that may differ."""

    start: int
    same: memoryview
    element: Element | None


class Template:
    def __init__(self, outline: Outline, pixels: tuple[int, int]) -> None:
        self._syntax = outline.attributes.syntax
        self._scopes = outline.attributes.scopes
        self._elements = outline.elements
        self._ends = [element.end for element in outline.elements]
        header_bytes, self._pixel_bytes = pixels
        self._steps = [_Step(0, memoryview(outline.attributes.content[:header_bytes]), None)]

    def read(self, content: bytes) -> Attributes | None:
        """None if the file has another structure, or ends within its header."""
        scopes = [scope.copy() for scope in self._scopes]
        position = done = 0
        while done < len(self._steps):
            _, same, element = self._steps[done]
            if not content.startswith(same, position):
                if not self._split_step(done, content, position):
                    return None
                continue
            done += 1
            position += len(same)
            if element is not None:
                start = position + element.length_bytes
                position = start + int.from_bytes(content[position:start], "little")
                if element.name:
                    scopes[element.scope][element.name] = content[start:position]
        return Attributes(content, self._syntax, scopes, (position, self._pixel_bytes))

    def _split_step(self, step: int, content: bytes, position: int) -> bool:
        """Let the element at the first difference vary from now on, if it is within one."""
        start, same, following = self._steps[step]
        offset = _first_difference(same, memoryview(content)[position:])
        if offset is None:
            return False
        at = bisect_right(self._ends, start + offset)
        if at == len(self._elements):
            return False
        element = self._elements[at]
        length_field = element.start - element.length_bytes
        if start + offset < length_field:
            return False
        self._steps[step : step + 1] = [
            _Step(start, same[: length_field - start], element),
            _Step(element.end, same[element.end - start :], following),
        ]
        return True


def _first_difference(left: memoryview, right: memoryview) -> int | None:
    length = min(len(left), len(right))
    for start in range(0, length, _COMPARED_AT_ONCE):
        span = slice(start, min(length, start + _COMPARED_AT_ONCE))
        differs = np.frombuffer(left[span], np.uint8) != np.frombuffer(right[span], np.uint8)
        first = int(differs.argmax())
        if differs[first]:
            return start + first
    return None


class HeaderParser:
    """Parses a file in full only when it resembles none of the last few."""

    def __init__(self) -> None:
        self._templates: deque[Template] = deque(maxlen=_KEPT_TEMPLATES)

    def parse(self, content: bytes) -> Attributes:
        for template in self._templates:
            if found := template.read(content):
                return found
        outline = Outline(content)
        found = outline.attributes
        if found.pixels and found.syntax in (ExplicitVRLittleEndian, ImplicitVRLittleEndian):
            self._templates.appendleft(Template(outline, found.pixels))
        return found
