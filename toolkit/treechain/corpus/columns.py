"""Which column of a user's table plays which role."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from treechain.errors import InputError


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold()) or name.strip()


@dataclass(frozen=True)
class Roles:
    usual: Mapping[str, str]  # role: its other usual names, best first
    required: Sequence[str]
    named: Mapping[str, str | None] = field(default_factory=dict)  # the user's choices

    def __post_init__(self) -> None:
        for role, name in self.named.items():
            if role not in self.usual:
                raise InputError(f"no column has the role {role!r}: use {', '.join(self.usual)}")
            if not name and role in self.required:
                raise InputError(f"the {role} column cannot be left out")

    def candidates(self, header: Sequence[str]) -> dict[str, list[int]]:
        """For each role that some column could play, those columns, best first."""
        plain = [_plain(name) for name in header]
        taken = {_plain(name) for name in self.named.values() if name}
        found = {}
        for role, others in self.usual.items():
            if role in self.named:
                wanted = [_plain(name)] if (name := self.named[role]) else []
            else:
                names = [role] if role in plain and role not in taken else others.split()
                wanted = [name for name in map(_plain, names) if name not in taken]
            places = [at for name in wanted for at, cell in enumerate(plain) if cell == name]
            if places:
                found[role] = [at for at in places if header[at] == self.named.get(role)] or places
                taken.add(plain[found[role][0]])  # a lone Date is the time, and no more
        return found

    def fit(self, header: Sequence[str]) -> tuple[bool, int]:
        """How much a row looks like the header: has it all that is needed, and how many roles."""
        found = self.candidates(header)
        return all(role in found for role in self.required), len(found)

    def header_row(self, rows: Sequence[Sequence[str]]) -> int:
        """The first row that names the most roles; failing any, the widest near the top."""
        widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
        fits = [self.fit(row) for row in rows]
        for at, row in enumerate(rows):
            # Below a row as wide, one usual name is likelier a value, such as the label "question".
            lone_guess = fits[at][1] == 1 and not any(self.named.values())
            is_bare_role = [_plain(cell) for cell in row if cell] == list(self.required)
            if lone_guess and not is_bare_role and at and widths[at] <= widths[at - 1]:
                fits[at] = (False, 0)
        return fits.index(max(fits)) if max(fits)[1] else widths.index(max(widths[:4]))

    def assign(self, header: Sequence[str]) -> dict[str, int]:
        """The column of each role that has one."""
        found = self.candidates(header)
        for role in [*(role for role, name in self.named.items() if name), *self.required]:
            if role not in found:
                wanted = repr(self.named[role]) if role in self.named else role
                present = ", ".join(repr(name[:40]) for name in header[:20] if name) or "none"
                raise InputError(
                    f"found no {wanted} column (its columns: {present}): {how_to_name(role)}"
                )
        for role, (first, *others) in found.items():
            if others and (
                role in self.required or _plain(header[first]) == _plain(header[others[0]])
            ):
                raise InputError(
                    f"both {header[first]!r} and {header[others[0]]!r} could be the {role} "
                    f"column: rename one, or {how_to_name(role)}"
                )
        return {role: places[0] for role, places in found.items()}


def how_to_name(role: str) -> str:
    return f'name it with --column {role}=NAME (in Python, columns={{"{role}": NAME}})'
