"""A blinded study's key: each place's group and target, in a form that a glance does not reveal."""

import hmac
import json
import secrets
from base64 import urlsafe_b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from decnef.core.errors import DecnefError
from decnef.core.files import read_text, require_new
from decnef.core.formats import CURRENT, check_format
from decnef.core.limits import MAX_TABLE_BYTES
from decnef.records import Group
from decnef.store.seal import Seal

T = TypeVar("T")
_random = secrets.SystemRandom()


@dataclass(frozen=True)
class StudyKey:
    """The first `lead_in` participants include a real one, ahead of any yoked one."""

    secret: str
    groups: dict[str, Group]  # in order of enrolment
    targets: dict[str, str] = field(default_factory=dict)  # if they are hidden too
    lead_in: int = 0

    @property
    def subjects(self) -> list[str]:
        return [name for name in self.groups if not is_vacant(name)]

    def group_of(self, subject: str) -> Group:
        if subject not in self.groups:
            names = ", ".join(self.subjects)
            remedy = f"It has: {names}." if names else "Give its study's folder as --study."
            raise DecnefError(f"The study key has no participant '{subject}'. {remedy}")
        return self.groups[subject]

    def filled(self, subjects: Sequence[str]) -> "StudyKey":
        """With the vacant places taken, in this order, by those whom it does not name."""
        newcomers = (name for name in subjects if name not in self.groups)
        names = dict(zip(filter(is_vacant, self.groups), newcomers, strict=False))
        return replace(
            self,
            groups={names.get(place, place): group for place, group in self.groups.items()},
            targets={names.get(place, place): target for place, target in self.targets.items()},
        )

    def partner_of(self, subject: str) -> str | None:
        """The nth yoked participant is paired with the nth real one, if that one came earlier."""
        before = list(self.groups.items())[: list(self.groups).index(subject)]
        real = [name for name, group in before if group == "real"]
        return real[sum(group == "yoked" for _, group in before) % len(real)] if real else None

    def seal_for(self, subject: str) -> Seal:
        """Unblinding one participant publishes only this secret, so the others stay sealed."""
        digest = hmac.digest(self.secret.encode(), subject.encode(), "sha256")
        return Seal(urlsafe_b64encode(digest).decode())


def vacancies(count: int) -> list[str]:
    """Names for places that wait for a participant."""
    return [f"\0{number}" for number in range(count)]


def is_vacant(name: str) -> bool:
    return name.startswith("\0")


def randomise(
    subjects: Sequence[str],
    groups: Sequence[Group],
    targets: Sequence[str] = (),
    pilots: Sequence[str] = (),
    spare: Sequence[str] = (),
) -> StudyKey:
    """Balanced over `subjects`. `pilots` come before them and are real; `spare` come after."""
    names = [*pilots, *subjects, *spare]
    if len(set(names)) < len(names):
        raise DecnefError("--subjects and --pilots name a participant twice. Give each ID once.")
    if "yoked" in groups and "real" not in groups:
        raise DecnefError("A yoked group needs scores to borrow. Add 'real' to --groups.")
    if targets and len({name.casefold() for name in targets}) < max(len(targets), 2):
        raise DecnefError("A hidden target needs two or more different names in --targets.")
    lead_in = 0 if "yoked" not in groups else 1 if pilots else len(set(groups)) - 1
    while True:
        order: list[Group] = ["real"] * len(pilots)
        order += _in_blocks(groups, len(subjects))
        early = [group for group in order[:lead_in] if group in ("real", "yoked")]
        if not (lead_in and order) or early[:1] == ["real"]:
            break
    assigned = dict(zip(names, order + _in_blocks(groups, len(spare)), strict=True))
    decks = {group: iter(_in_rounds(targets, len(names))) for group in ("real", *groups)}
    hidden = {name: next(decks[group]) for name, group in assigned.items()} if targets else {}
    return StudyKey(urlsafe_b64encode(secrets.token_bytes(32)).decode(), assigned, hidden, lead_in)


def _in_blocks(choices: Sequence[T], count: int) -> list[T]:
    """Blocks hold each choice once or twice, so that nobody can tell where one ends."""
    order: list[T] = []
    while len(order) < count:
        size = len(choices) * (_random.choice([1, 2]) if order else 2)
        block = _in_rounds(choices, min(size, count - len(order)))
        order += _random.sample(block, len(block))
    return order


def _in_rounds(choices: Sequence[T], count: int) -> list[T]:
    rounds = range(0, count, len(choices)) if choices else ()
    return [choice for _ in rounds for choice in _random.sample(choices, len(choices))][:count]


def save_key(key: StudyKey, path: Path) -> None:
    require_new(path)
    # Padded, so that the file's size says nothing of what was drawn.
    width = max(map(len, map(json.dumps, ["", *key.targets.values()]))) + len('["opposite", ]')
    places = [
        json.dumps([g, key.targets.get(name, "")]).ljust(width) for name, g in key.groups.items()
    ]
    plain = f"[{json.dumps(list(key.groups))}, [{','.join(places)}]]"
    document = {
        "format": CURRENT["study key"],
        "secret": key.secret,
        "lead_in": key.lead_in,
        "places": Seal(key.secret).close(plain.encode()).decode(),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600)
    path.write_text(json.dumps(document, indent=1), encoding="utf-8")


def load_key(path: Path) -> StudyKey:
    try:
        document = json.loads(read_text(path, MAX_TABLE_BYTES))
        check_format("study key", document["format"], path)
        if document["format"] == 1:
            return _format_1(document["secret"], document["groups"])
        names, places = json.loads(Seal(document["secret"]).open(document["places"].encode()))
        pairs = list(zip(names, places, strict=True))
        groups = {name: group for name, (group, _) in pairs}
        targets = {name: target for name, (_, target) in pairs if target}
        return StudyKey(document["secret"], groups, targets, int(document["lead_in"]))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise DecnefError(
            f"{path}: not a study key. Give the file that `decnef assign` wrote."
        ) from error


def _format_1(secret: str, sealed: str) -> StudyKey:
    """Its first block held each group once, with the real one ahead of the yoked."""
    groups = json.loads(Seal(secret).open(sealed.encode()))
    order = list(groups.values())
    lead_in = max(len(set(order)) - 1, order.index("real") + 1) if "yoked" in order else 0
    return StudyKey(secret, groups, lead_in=lead_in)
