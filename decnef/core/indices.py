"""Which of a scan's volumes something holds."""

from collections.abc import Iterable, Iterator, MutableSet


class Indices(MutableSet[int]):
    """A bit a volume, where a `set` would take 60 bytes for the rest of the session."""

    def __init__(self, indices: Iterable[int] = ()) -> None:
        self._bits = 0
        for index in indices:
            self._bits |= 1 << index

    def __contains__(self, index: object) -> bool:
        return isinstance(index, int) and index >= 0 and bool(self._bits >> index & 1)

    def __iter__(self) -> Iterator[int]:
        return (index for index, bit in enumerate(f"{self._bits:b}"[::-1]) if bit == "1")

    def __len__(self) -> int:
        return self._bits.bit_count()

    def add(self, value: int) -> None:
        self._bits |= 1 << value

    def discard(self, value: int) -> None:
        self._bits &= ~(1 << value)

    def shifted(self, by: int) -> "Indices":
        moved = Indices()
        moved._bits = self._bits << by
        return moved
